"""What the tests of a stretch of a series have in common.

Each test gives every split a likelihood ratio against no change. Their mean has an expectation of
about 1 if nothing changes, so one over it is a p-value (Markov's inequality), and no correction for
the number of splits or features is needed. Its logarithm is called the evidence.
"""

from dataclasses import dataclass

import numpy as np

from nnklcpp._runtime.types import Floats, Indices

# A change nearer to an end than this share of a stretch is left to a shorter stretch.
TRIM = 1 / 20
_PROFILE_POINTS = 256
_MAX_EVIDENCE = 700  # so that no p-value underflows to 0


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
    def best_of(cls, places: Indices, fits: Floats, evidence: float) -> "Split":
        """From the log likelihood of a change at each place."""
        best = int(fits.argmax())
        kept = np.union1d(np.linspace(0, len(fits) - 1, _PROFILE_POINTS).astype(int), [best])
        return cls(int(places[best]), float(evidence), places[kept], fits[best] - fits[kept])


def log_mean_exp(values: Floats, axis: int | None = None) -> Floats:
    """SciPy's `logsumexp` would take longer than a short stretch's test."""
    top = values.max(axis, keepdims=True)
    result: Floats = top + np.log(np.exp(values - top).mean(axis, keepdims=True))
    return result.squeeze(axis)
