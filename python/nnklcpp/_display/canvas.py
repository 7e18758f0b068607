"""What the pictures share: Matplotlib on first use, and labels that stay text."""

from types import ModuleType
from typing import Any


def pyplot() -> ModuleType:
    """`matplotlib.pyplot`, or an error that names the extra."""
    try:
        import matplotlib.pyplot as plt
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            'plots need Matplotlib; install the plot extra: pip install "nnklcpp[plot]"',
            name="matplotlib",
        ) from error
    return plt


def axes_or_new(ax: Any, **figure_options: Any) -> Any:
    """The user's axes, or those of a new figure."""
    return pyplot().subplots(layout="constrained", **figure_options)[1] if ax is None else ax


def as_text(label: object) -> str:
    """A user's name for something, which Matplotlib must not read as mathematics."""
    return str(label).replace("$", r"\$")
