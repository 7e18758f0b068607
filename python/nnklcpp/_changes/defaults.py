"""What is chosen for a series when the user does not. docs/changes.md has the measurements."""

from dataclasses import replace

from nnklcpp._models.gaussian import has_few_rows
from nnklcpp._settings import Settings

AUTO_METHOD = "nng"
_AUTO_K = 8
# A metric's cost grows with the cube of the columns, and a window pins its models down ever less.
_MAX_AUTO_METRIC_COLUMNS = 20
_MIN_WINDOW, _MAX_WINDOW = 10, 1000
_MAX_COLUMNS = 10
_ROWS_PER_COLUMN = 14
_STEPS_PER_WINDOW = 12


def default_window(length: int) -> int:
    """Longer series afford both finer comparisons and more changes, so each gets the root."""
    return max(min(round(3 * length**0.5), length // 8, _MAX_WINDOW), _MIN_WINDOW)


def default_embed(window: int, channels: int) -> int:
    """Enough observations to show the dynamics, in no more columns than a window can fill."""
    columns = min(_MAX_COLUMNS, max(2, window // _ROWS_PER_COLUMN))
    return -(-columns // max(channels, 1))


def default_step(window: int) -> int:
    """A change raises the scores for two windows, so a coarse search misses none."""
    return max(1, window // _STEPS_PER_WINDOW)


def auto_settings(settings: Settings, k: int | None, window: int, dim: int) -> Settings:
    """What "auto" means for windows of this size; `k` is the user's."""
    is_wide = dim > _MAX_AUTO_METRIC_COLUMNS or has_few_rows(window, dim)
    return replace(
        settings,
        method="nn" if is_wide else AUTO_METHOD,
        k=max(1, min(_AUTO_K, window // 4)) if k is None else settings.k,
    )
