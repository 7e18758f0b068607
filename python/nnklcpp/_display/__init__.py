"""How results are shown: legible numbers, one self-contained HTML page, and Matplotlib."""
