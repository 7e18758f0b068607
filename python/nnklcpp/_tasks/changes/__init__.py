"""Change detection (section 3.2 of the paper).

`series` embeds the input, `scoring` compares pairs of windows, `peaks` finds candidates in the
scores, and `threshold` says how high they get by chance. `detection` joins these, and `locate`
finds the exact place of each change.
"""

from nnklcpp._tasks.changes.api import change_scores, detect_changes
from nnklcpp._tasks.changes.results import ChangePoints, ChangeScores

__all__ = ["ChangePoints", "ChangeScores", "change_scores", "detect_changes"]
