"""Boosted trees and a small neural network, each fitted once a fold to tell two labels apart.

Trees see thresholds and rules, and the network sees curves along any direction. The core trains
them (cpp/models/learner.hpp); here it is decided how large they are, and when they stop.

They train in turns, a round at a time. The estimate will come from a weighted sum of them, so a
learner stops when its rounds no longer improve that sum out of fold, unless it is just gathering
speed. One that has fallen far behind the others thus stops early, though its own loss still falls.
"""

from dataclasses import dataclass
from math import ceil, inf, log

import numpy as np

from nnklcpp import _core
from nnklcpp._models.features import Scores
from nnklcpp._models.folds import FOLDS
from nnklcpp._runtime.parallel import progress_bar
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Floats, Indices

LEARNERS = ("trees", "network")
_MAX_ROUNDS = 80
_PATIENCE = 2  # rounds in a row without a worthwhile gain
# A gain of g in the log likelihood of n rows moves KL by about 8 g / n, and KL's standard error is
# about 3 / sqrt(n). So this many times sqrt(n) moves it by a tenth of that.
_WORTHWHILE_GAIN = 0.035
_PLATEAU_BATCHES = 90  # A network may need so many before its loss begins to fall.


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
            rows = np.flatnonzero(folds == fold)
            values[rows] = predict(model, inputs.take(rows, axis=0), threads)
        return values

    def cross_fitted(self, inputs: Scores, folds: Indices, threads: int) -> Floats:
        """At the rows that were fitted, as (2, rows): held out, and seen by the next fold."""
        return np.array([self.log_ratio(inputs, (folds + by) % FOLDS, threads) for by in (0, 1)])


class _RunningStack:
    """The best weighted sum of a baseline and the learners as they stand, and its loss."""

    def __init__(self, labels: Floats, weights: Floats, log_odds: float, baseline: Floats) -> None:
        self._labels = labels
        self._weights = weights
        self._log_odds = log_odds
        self._log_ratios = np.vstack([np.zeros((len(LEARNERS), len(labels))), baseline])
        self.loss = self.loss_of(baseline + log_odds)

    def loss_of(self, logits: Floats) -> float:
        return _core.log_loss(logits, self._labels, self._weights)

    def update(self, name: str, logits: Floats) -> float:
        """Take a learner's new out-of-fold logits, and give the fall in the loss."""
        self._log_ratios[LEARNERS.index(name)] = logits - self._log_odds
        previous_loss = self.loss
        _, _, self.loss = _core.fit_binary_stack(self._log_ratios, self._labels, self._weights)
        return previous_loss - self.loss


@dataclass
class _Training:
    """A learner under way, and its models of least out-of-fold loss so far."""

    name: str
    engine: _core.Boosting | _core.Networks
    steps_per_round: int
    rounds_left: int  # unless one of them is worthwhile
    best_models: list[Scores]
    best_loss: float = inf
    last_gain: float = inf  # in its own loss

    def run_round(self, stack: _RunningStack, worthwhile: float, threads: int) -> None:
        logits = self.engine.advance(self.steps_per_round, threads)
        self.rounds_left -= 1
        loss = stack.loss_of(logits)
        if loss >= self.best_loss:
            return
        gain = self.best_loss - loss
        is_leaving_plateau = gain > max(self.last_gain, worthwhile)
        self.last_gain = gain
        self.best_loss = loss
        self.best_models = self.engine.models()
        if stack.update(self.name, logits) > worthwhile or is_leaving_plateau:
            self.rounds_left = max(self.rounds_left, _PATIENCE)


def fit_learners(
    inputs: Scores,
    labels: Floats,
    weights: Floats,
    folds: Indices,
    settings: Settings,
    baseline: Floats | None = None,
) -> list[Learner]:
    """Fit the log ratio of label 1 to label 0, from normal scores and `kish_weights`.

    `baseline` is the out-of-fold log ratio of another model, which the learners will join.
    """
    order = _order_by_value(inputs)  # batches are drawn by position
    labels = labels[order]
    weights = weights[order]
    ones = weights @ labels
    zeros = weights @ (1 - labels)
    log_odds = log(ones / zeros)
    size = float(4 / (1 / ones + 1 / zeros))  # the rows of equal samples that would tell as much
    offsets = np.full(len(labels), log_odds)
    rows = _core.LabelledRows(inputs[order], labels, weights, offsets, folds[order], FOLDS)
    trainings = [_start_trees(rows, size), _start_network(rows, size)]

    baseline = np.zeros(len(labels)) if baseline is None else baseline[order]
    stack = _RunningStack(labels, weights, log_odds, baseline)
    worthwhile = max(_WORTHWHILE_GAIN * size**0.5, 1)
    with progress_bar(None, " rounds", shown=settings.progress) as advance:
        for _ in range(_MAX_ROUNDS):
            for training in trainings:
                if training.rounds_left:
                    training.run_round(stack, worthwhile, settings.threads)
                    advance(1)
    return [Learner(training.name, training.best_models) for training in trainings]


def _order_by_value(inputs: Scores) -> Indices:
    """By the distance from a point off the centre, so that mirror images do not tie."""
    return np.square(inputs - 0.3183, dtype=np.float64).sum(axis=1).argsort(kind="stable")


def _start_trees(rows: _core.LabelledRows, size: float) -> _Training:
    leaves = int(np.clip(size**0.5 / 6, 12, 48))
    bins = 2 * int(np.clip(size**0.5 / 2, 8, 128))
    trees = _core.Boosting(rows, leaves, bins, rate=0.2, split_cost=3.0)
    return _Training(
        "trees", trees, steps_per_round=5, rounds_left=_PATIENCE, best_models=trees.models()
    )


def _start_network(rows: _core.LabelledRows, size: float) -> _Training:
    networks = _core.Networks(rows, rate=0.02, decay=100 / size, input_decay=200 / size)
    batches = int(np.clip(size / 64, 45, 1000))  # about one pass over the rows
    rounds = _PATIENCE + ceil(_PLATEAU_BATCHES / batches)
    return _Training("network", networks, batches, rounds, networks.models())
