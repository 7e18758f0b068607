"""What the tests of a stretch of a series take, and what they give.

Each test gives every split a likelihood ratio against no change. Their mean has an expectation of
about 1 if nothing changes, so one over it is a p-value (Markov's inequality), and no correction for
the number of splits or features is needed. Its logarithm is called the evidence. See Vovk and Wang,
"E-values: calibration, combination and applications", Annals of Statistics, 2021.
"""

from dataclasses import dataclass

import numpy as np

from nnklcpp._runtime.types import Floats, Indices, Mask

# A change nearer to an end than this share of a stretch is left to a shorter stretch.
TRIM = 1 / 20
_PROFILE_POINTS = 256  # enough to draw the evidence around a split
_MAX_EVIDENCE = 700  # so that no p-value underflows to 0


@dataclass(frozen=True, eq=False)
class Stretch:
    """Consecutive rows of a series. Time runs along the last axis of each array.

    Attributes
    ----------
    values
        (channels, rows), without ties.
    despiked
        The same without outliers, scaled to a variance of 1 over the whole series.
    recorded
        The values as the user gave them, with their ties, scaled to a range of about 1.
    is_jump
        (channels, rows): where a channel seems to jump to another level.
    onsets
        (kinds of event, rows): 1 where a rare event begins.
    times
        (rows,), strictly ascending: the axis along which a trend is a straight line.
    """

    values: Floats
    despiked: Floats
    recorded: Floats
    is_jump: Mask
    onsets: Floats
    times: Floats

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice) -> "Stretch":
        return Stretch(
            self.values[:, rows],
            self.despiked[:, rows],
            self.recorded[:, rows],
            self.is_jump[:, rows],
            self.onsets[:, rows],
            self.times[rows],
        )


@dataclass(frozen=True, eq=False)
class Split:
    """The best place for one change in a stretch.

    Attributes
    ----------
    position, evidence
        The first row after the change, and the evidence for it in nats.
    places, shortfalls
        Other positions, and how many nats less likely each is.
    wanders
        Whether the noise had more memory than the test allows for.
    """

    position: int
    evidence: float
    places: Indices
    shortfalls: Floats
    wanders: bool = False

    @property
    def pvalue(self) -> float:
        return float(np.exp(-np.clip(self.evidence, 0, _MAX_EVIDENCE)))

    @classmethod
    def best_of(cls, places: Indices, log_likelihoods: Floats, evidence: float) -> "Split":
        """From the log likelihood of a change at each place."""
        best = int(log_likelihoods.argmax())
        kept = np.zeros(len(places), dtype=bool)
        kept[:: 1 + len(places) // _PROFILE_POINTS] = kept[[best, -1]] = True
        shortfalls = log_likelihoods[best] - log_likelihoods[kept]
        return cls(int(places[best]), float(evidence), places[kept], shortfalls)


def by_evidence(split: Split) -> float:
    """The key by which splits are compared."""
    return split.evidence


def log_mean_exp(values: Floats, axis: int | None = None) -> Floats:
    """SciPy's `logsumexp` would take longer than a short stretch's test."""
    top = values.max(axis, keepdims=True)
    result: Floats = top + np.log(np.exp(values - top).mean(axis, keepdims=True))
    return result.squeeze(axis)
