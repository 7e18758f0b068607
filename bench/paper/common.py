"""What the paper's figures share: the methods' names and colours, a layout, and saving."""

import io
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from PIL import Image

# The paper's name for each method, and one colour for it in every figure.
METHODS = {
    "corrected": ("Corrected", "#009e73"),
    "nng": ("NNG", "#0072b2"),
    "nns": ("NNS", "#56b4e9"),
    "nn": ("NN", "#e69f00"),
    "gaussian": ("GP", "#8c564b"),
    "ratio": ("Ratio", "#cc79a7"),
    "frisk": ("fRisk", "#999999"),
    "kliep": ("KLIEP", "#d55e00"),
    "hybrid": ("Hybrid", "#000000"),
    "mimr": ("mIMR", "#cc79a7"),
    "tscore": ("t-score", "#999999"),
}


def line_style(method: str) -> dict[str, Any]:
    """Keywords for `plot` or `errorbar`."""
    label, colour = METHODS[method]
    return {"label": label, "color": colour, "linewidth": 1.4}


def new_figure(rows: int, columns: int, panel: tuple[float, float] = (3.4, 2.8)) -> Figure:
    """A grid of panels, each of the given size in inches; they are `figure.axes`."""
    figure = Figure(figsize=(panel[0] * columns, panel[1] * rows + 0.3), layout="constrained")
    for axes in figure.subplots(rows, columns, squeeze=False).flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def save_figure(figure: Figure, name: str, folder: Path) -> None:
    """Write `name`.png, with a small palette so that it is light enough for the docs."""
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png", dpi=100)
    folder.mkdir(parents=True, exist_ok=True)
    image = Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    image.save(folder / f"{name}.png", optimize=True)
    print(f"\nwrote {folder / name}.png")
