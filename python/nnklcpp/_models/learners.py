"""Boosted trees and a small neural network, each fitted once a fold to tell two labels apart.

Trees see thresholds and rules, and the network sees curves along any direction. The core trains
them (cpp/models/learner.hpp); here it is decided how large they are, and when they stop.
"""

from dataclasses import dataclass

import numpy as np

from nnklcpp import _core
from nnklcpp._models.features import Scores
from nnklcpp._models.folds import FOLDS
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices

LEARNERS = ("trees", "network")
_MAX_ROUNDS, _PATIENCE = 80, 3


@dataclass(frozen=True, eq=False)
class Learner:
    """Each fold's model of the log density ratio. `name` is "trees" or "network"."""

    name: str
    models: list[Scores]

    def log_ratio(self, inputs: Scores, folds: Indices | None, threads: int) -> Floats:
        """By the model of the fold given for each row, or else the mean of all."""
        predict = _core.tree_logits if self.name == "trees" else _core.network_logits
        if folds is None:
            return np.array([predict(model, inputs, threads) for model in self.models]).mean(axis=0)
        values = np.empty(len(inputs))
        for fold, model in enumerate(self.models):
            values[folds == fold] = predict(model, inputs[folds == fold], threads)
        return values

    def cross_fitted(self, inputs: Scores, folds: Indices, threads: int) -> Floats:
        """At the rows that were fitted, as (2, rows): held out, and seen by the next fold."""
        return np.array([self.log_ratio(inputs, (folds + by) % FOLDS, threads) for by in (0, 1)])


def fit_learners(
    inputs: Scores, labels: Floats, weights: Floats, folds: Indices, settings: Settings
) -> list[Learner]:
    """Fit the log ratio of label 1 to label 0, from normal scores and `kish_weights`."""
    # Batches are drawn by position, so the positions must follow from the rows' values.
    order = np.square(inputs - 0.3183, dtype=np.float64).sum(axis=1).argsort(kind="stable")
    own, other = weights @ labels, weights @ (1 - labels)
    offsets, size = np.full(len(labels), np.log(own / other)), float(4 / (1 / own + 1 / other))
    rows = _core.LabelledRows(
        inputs[order], labels[order], weights[order], offsets, folds[order], FOLDS
    )
    return [Learner(name, _train(name, rows, size, settings)) for name in LEARNERS]


def _train(name: str, rows: _core.LabelledRows, size: float, settings: Settings) -> list[Scores]:
    """The models of least held-out loss. `size` counts equal samples that would tell as much."""
    learner: _core.Boosting | _core.Networks
    if name == "trees":
        leaves, bins = int(np.clip(size**0.5 / 6, 12, 48)), 2 * int(np.clip(size**0.5 / 2, 8, 128))
        learner, steps = _core.Boosting(rows, leaves, bins, rate=0.2, split_cost=3.0), 5
    else:
        learner = _core.Networks(rows, rate=0.01, decay=100 / size, input_decay=200 / size)
        steps = int(np.clip(size / 64, 60, 1000))
    # A gain that is a hundredth of the estimate's noise is not worth another round.
    best, models, idle, worthwhile = np.inf, learner.models(), 0, max(0.01 * size**0.5, 1)
    with progress_bar(None, f" rounds of {name}", shown=settings.progress) as advance:
        for _ in range(_MAX_ROUNDS):
            loss = learner.advance(steps, settings.threads)
            idle = 0 if loss < best - worthwhile else idle + 1
            if loss < best:
                best, models = loss, learner.models()
            advance(1)
            if idle == _PATIENCE:
                break
    return models
