"""Change detection (section 3.2 of the paper).

`series` prepares the input. The paper's way is in `scoring`, which compares pairs of windows,
`windows`, which finds the peaks of those scores, and `threshold`, which says how high they get by
chance. The default is in `segments`, which splits the series wherever a test of `breaks` or `graph`
finds evidence. It also confirms and places the peaks of the windows.
"""

from nnklcpp._tasks.changes.api import change_scores, detect_changes
from nnklcpp._tasks.changes.results import ChangePoints, ChangeScores

__all__ = ["ChangePoints", "ChangeScores", "change_scores", "detect_changes"]
