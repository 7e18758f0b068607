"""Change detection (section 3.2 of the paper).

`options`, `clock` and `series` prepare the input, and `defaults` fills in what is not given.

The default is in `segments`, which splits the series wherever `stretches` finds evidence. That asks
five tests (`features`, `lines`, `jumps`, `events` and `graph`), in each of the series' `views`.

The paper's way is in `scoring`, which compares pairs of windows, `windows`, which finds the peaks
of those scores, and `threshold`, which says how high they get by chance. The same five tests then
confirm and place the peaks.
"""

from nnklcpp._tasks.changes.api import change_scores, detect_changes
from nnklcpp._tasks.changes.results import ChangePoints, ChangeScores

__all__ = ["ChangePoints", "ChangeScores", "change_scores", "detect_changes"]
