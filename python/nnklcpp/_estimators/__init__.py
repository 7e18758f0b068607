"""Layer 4: the methods, each of which turns prepared samples into one term a row."""
