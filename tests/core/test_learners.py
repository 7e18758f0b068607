"""The core's trees, networks and check of residuals, against the same steps in NumPy."""

from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import expit

from nnklcpp import _core
from nnklcpp._estimators.methods import read_settings
from nnklcpp._models.learners import fit_learners


def problem(count=300, dim=4):
    """Scores, labels, weights, offsets and two folds."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(count, dim)).astype(np.float32)
    labels = 1.0 * (rng.random(count) < expit(2 * scores[:, 1] + scores[:, 0] * scores[:, -1]))
    weights = rng.uniform(0.5, 1.5, count)
    return scores, labels, weights, np.full(count, 0.25), np.arange(count) % 2


def start(kind, data):
    rows = _core.LabelledRows(*data, 2)
    if kind == "trees":
        return _core.Boosting(rows, 6, 16, 0.3, 1.0), _core.tree_logits
    return _core.Networks(rows, 0.01, 0.1, 0.1), _core.network_logits


def network(model, scores):
    dim = scores.shape[1]
    for first, last in ((0, dim), (dim + 1, dim + 33)):
        sums = scores @ model[first:last] + model[last]
        scores = (sums + np.sqrt(sums**2 + 0.25)) / 2 - 0.25
    return scores @ model[-2] + model[-1, 0]


def test_a_tree_takes_the_best_split_and_a_newton_step():
    scores, labels, weights, offsets, folds = data = problem()
    boosting = _core.Boosting(_core.LabelledRows(*data, 2), 2, 8, 0.5, 0.0)
    boosting.advance(1)
    p, training = expit(offsets), folds != 0
    gradients, hessians = training * weights * [labels - p, p * (1 - p)]
    u = 0.88 * (np.arange(1, 8) / 4 - 1)
    sides = [1 * (column >= edge) for column in scores.T for edge in 2 * u / np.sqrt(1 - u**2)]

    def steps(side):
        return np.bincount(side, gradients, 2) / (np.bincount(side, hessians, 2) + 4)

    best = max(sides, key=lambda side: steps(side)[side] @ gradients)
    found = _core.tree_logits(boosting.models()[0], scores)
    assert_allclose(found, 0.5 * steps(best)[best], rtol=1e-5)


def test_splits_that_earn_too_little_are_pruned():
    boosting = _core.Boosting(_core.LabelledRows(*problem(), 2), 8, 16, 0.5, 1e3)
    boosting.advance(3)
    assert [len(model) for model in boosting.models()] == [3, 3]


@pytest.mark.parametrize("kind", ["trees", "network"])
def test_the_logits_are_those_of_the_held_out_rows_on_any_threads(kind):
    scores, labels, weights, offsets, folds = data = problem()
    (learner, predict), threaded = start(kind, data), start(kind, data)[0]
    logits = learner.advance(20)
    assert_array_equal(threaded.advance(20, 2), logits)
    expected = offsets + np.choose(folds, [predict(model, scores) for model in learner.models()])
    assert_allclose(logits, expected, atol=1e-5)
    loss = _core.log_loss(logits, labels, weights)
    assert loss == pytest.approx(weights @ np.logaddexp(0, (1 - 2 * labels) * logits))
    assert loss < 0.9 * weights.sum() * np.log(2)


@pytest.mark.parametrize("kind", ["trees", "network"])
def test_a_fold_never_sees_its_own_labels(kind):
    data, spoiled = problem(), problem()
    spoiled[1][::2] = 0
    learners = [start(kind, each)[0] for each in (data, spoiled)]
    for learner in learners:
        learner.advance(5)
    (own, other), (same, changed) = (learner.models() for learner in learners)
    assert_array_equal(own, same)
    assert not np.array_equal(other, changed)


@pytest.mark.parametrize(("count", "dim"), [(1, 1), (65, 3), (200, 11)])
def test_a_network_gives_its_formula(count, dim):
    model = np.random.default_rng(1).normal(0, 0.3, (dim + 36, 32)).astype(np.float32)
    scores = problem(count, max(dim, 2))[0][:, :dim]
    assert_allclose(_core.network_logits(model, scores), network(model, scores), atol=1e-4)


def test_a_network_steps_along_its_gradient():
    """With 64 training rows a batch is all of them, so two steps of Adam can be followed."""
    scores, labels, weights, offsets, _ = data = problem(128, 2)
    learner, rate = _core.Networks(_core.LabelledRows(*data, 2), 0.01, 0.0, 0.0), 0.01
    model, momentum, square = learner.models()[0].astype(float), 0, 0

    def likelihood(model):
        logits = offsets + network(model, scores)
        return -(weights * np.logaddexp(0, (1 - 2 * labels) * logits))[1::2].sum()

    # Adam runs on the inputs after a damped whitening, and as usual on the other layers.
    turn = np.eye(len(model))
    moments = scores.T.astype(float) @ scores / len(scores)
    turn[:2, :2] = np.linalg.inv(np.linalg.cholesky(moments + 0.2 * np.eye(2)))
    average = model
    for step in (1, 2):
        nudges = 1e-5 * np.eye(model.size).reshape(-1, *model.shape)
        slope = [(likelihood(model + each) - likelihood(model - each)) / 2e-5 for each in nudges]
        slope = turn @ np.reshape(slope, model.shape)
        momentum, square = 0.7 * momentum + 0.3 * slope, 0.99 * square + 0.01 * slope**2
        model = model + rate * turn.T @ (momentum / np.sqrt(square + 1e-8))
        learner.advance(1)
        average = average + 5 / (4 + step) * (model - average)
        assert_allclose(learner.models()[0], average, atol=1e-4)


@pytest.mark.parametrize("count", [7, 300, 1001])
def test_the_stack_is_the_penalised_optimum_without_negative_weights(count):
    scores, labels, weights, _, _ = problem(count)
    good = 2 * scores[:, 1].astype(float)
    experts = np.array([good, good + 0.1 * scores[:, 2], -good, scores[:, 0] * scores[:, -1]])
    log_odds = np.log((weights @ labels) / (weights @ (1 - labels)))

    def loss(fit):
        logits = log_odds + fit[:-1] @ experts + fit[-1]
        return weights @ np.logaddexp(0, (1 - 2 * labels) * logits)

    bounds = [(0, None)] * 4 + [(None, None)]
    best = minimize(lambda fit: loss(fit) + fit @ fit / 2, np.zeros(5), bounds=bounds, tol=1e-13).x
    shares, intercept, found = _core.fit_binary_stack(experts, labels, weights)
    assert_allclose([*shares, intercept], best, atol=1e-3)
    assert found == pytest.approx(loss(np.array([*shares, intercept])))


def test_a_learner_that_adds_nothing_to_the_baseline_stops_at_once():
    scores, labels, weights, _, _ = problem(3000)
    truth = 2 * scores[:, 1] + scores[:, 0] * scores[:, -1]
    data = scores, labels, weights, np.arange(3000) % 5, read_settings(method="auto")

    def count_trees(baseline):
        trees, _ = fit_learners(*data, baseline)
        return np.count_nonzero(trees.models[0][:, 3])

    assert count_trees(truth) <= 10 < count_trees(None)


def test_the_agreement_of_many_rows_matches_a_tree_search():
    scores, labels, weights, logits, _ = problem(8000)
    p = expit(logits)
    residuals = weights * (labels - p)
    variances = weights**2 * p * (1 - p)
    queries = np.arange(2683) * 8000 // 2683
    near = KDTree(scores).query(scores[queries], 11)[1][:, 1:]
    falling = np.arange(1, 11) ** -0.5
    variance = (1 + 0.6 * 2683 / 8000) * variances[queries] @ variances[near] @ falling**2 + 1
    expected = residuals[queries] @ residuals[near] @ falling / np.sqrt(variance)
    assert _core.check_residuals(scores, labels, weights, logits, 2)[0] == pytest.approx(expected)
    *_, neighbours = _core.check_residuals(scores, labels, weights, -logits)
    assert _core.residual_agreement(neighbours, labels, weights, logits) == pytest.approx(expected)


def test_the_signs_of_missed_structure_match_brute_force():
    scores, labels, weights, logits, _ = problem(150)
    p = expit(logits)
    residuals, variances = weights * (labels - p), weights**2 * p * (1 - p)
    near, falling = cdist(scores, scores).argsort(axis=1)[::3, 1:11], np.arange(1, 11) ** -0.5
    agreement = residuals[::3] @ residuals[near] @ falling
    agreement /= np.sqrt(1.2 * variances[::3] @ variances[near] @ falling**2 + 1)

    def chi_square(cells):
        return np.sum(np.bincount(cells, residuals) ** 2 / (np.bincount(cells, variances) + 2))

    quadrants = max(
        chi_square(2 * (a >= low) + (b >= high))
        for a, b in combinations(scores.T, 2)
        for low, high in product(np.arange(-4, 5) / 2.5, repeat=2)
    )
    triples = [residuals @ np.sign(a * b * c) for a, b, c in combinations(scores.T, 3)]
    expected = agreement, quadrants, np.square(triples).max() / (variances.sum() + 2)
    assert_allclose(_core.check_residuals(scores, labels, weights, logits)[:3], expected, rtol=1e-5)


def test_a_true_regression_seldom_fails_the_check():
    rng, failures = np.random.default_rng(0), 0
    for scores in rng.normal(size=(100, 400, 5)):
        labels = rng.random(400) < expit(scores[:, 0])
        failures += _core.check_residuals(scores, labels, np.ones(400), scores[:, 0])[3]
    assert failures <= 15


def test_bad_arguments_are_refused():
    scores, labels, weights, offsets, folds = data = problem(10)
    leaf = [-1, 0, 0, 0]
    for call in (
        lambda: _core.Networks(_core.LabelledRows(scores[1:], *data[1:], 2), 0.1, 0, 0),
        lambda: _core.Boosting(_core.LabelledRows(*data, 2), 4, 300, 0.1, 0),
        lambda: _core.tree_logits([[9, 0, 1, 3], leaf, leaf], scores),
        lambda: _core.tree_logits([[0, 0, 2, 3], leaf, leaf], scores),
        lambda: _core.tree_logits([[0, 0, np.nan, 3], leaf, leaf], scores),
        lambda: _core.network_logits(np.zeros((39, 32)), scores),
        lambda: _core.check_residuals(scores, labels, weights, offsets[1:]),
        lambda: _core.check_residuals(scores * np.nan, labels, weights, folds),
    ):
        with pytest.raises(ValueError, match=r"shape|bins|trees|finite"):
            call()
