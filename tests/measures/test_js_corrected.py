import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import entr, logsumexp

import nnklcpp as nk
from nnklcpp._models.stacking import fit_stack


def information(laws, priors):
    """The truth, by Monte Carlo."""
    total = 0.0
    for label, (law, prior) in enumerate(zip(laws, priors, strict=True)):
        points = law.rvs(40_000 // len(laws), random_state=label)
        logs = np.array([each.logpdf(points) for each in laws])
        total += prior * np.mean(logs[label] - logsumexp(logs, axis=0, b=np.c_[priors]))
    return total


def banded(dim, r):
    return r ** np.abs(np.subtract.outer(np.arange(dim), np.arange(dim)))


@pytest.mark.parametrize(("n", "m"), [(500, 500), (150, 1500)])
def test_the_default_is_far_closer_than_plain_neighbours(n, m):
    laws = [stats.multivariate_normal(cov=banded(15, r)) for r in (0.5, 0)]
    truth, errors = information(laws, [0.5, 0.5]), []
    for seed in range(4):
        x, y = np.exp(laws[0].rvs(n, random_state=seed)), np.exp(laws[1].rvs(m, random_state=9))
        errors.append([nk.js_divergence(x, y, method=m).value - truth for m in ("auto", "nn")])
    default, plain = np.sqrt(np.mean(np.square(errors), axis=0))
    assert default < min(0.05, plain / 3)


def test_many_classes():
    means = np.random.default_rng(0).normal(size=(40, 6))
    labels = np.arange(1200) % 40
    x = means[labels] + np.random.default_rng(1).normal(size=(1200, 6))
    truth = information([stats.multivariate_normal(mean) for mean in means], np.full(40, 1 / 40))
    assert nk.mutual_information(x, labels).value == pytest.approx(truth, abs=0.1)
    shuffled = np.random.default_rng(2).permutation(labels)
    assert nk.mutual_information(x, shuffled).value == pytest.approx(0, abs=0.05)


def test_a_chessboard_that_no_smooth_model_sees():
    x = np.random.default_rng(0).random((8000, 2))
    chessboard = (6 * x).astype(int).sum(axis=1) % 2
    result = nk.mutual_information(x, chessboard)
    assert result.value == pytest.approx(np.log(2), abs=0.1)
    weights = result.diagnostics["experts"]
    assert weights["trees"] + weights["network"] > 3 * weights["smooth"]


@pytest.mark.filterwarnings("ignore::nnklcpp.UnreliableEstimateWarning")
@pytest.mark.parametrize("seed", range(12))
def test_no_term_tells_more_than_its_label(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([2, 3, 10, 80], size=rng.integers(2, 5))
    labels = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.standard_cauchy((len(labels), 1 + seed % 3)) + 10.0 ** (seed % 4) * labels[:, None]
    result = nk.mutual_information(x, labels)
    assert np.all(result.pointwise <= -np.log(sizes / sizes.sum())[labels] + 1e-12)
    assert result.value > -0.05


def test_units_and_order_are_ignored():
    rng = np.random.default_rng(0)
    x, y = rng.gamma(2, size=(200, 3)), rng.gamma(3, size=(300, 3))
    value, units = nk.js_divergence(x, y).value, np.array([1e-9, 1, 1e7])
    assert nk.js_divergence(x * units, y * units).value == pytest.approx(value, abs=1e-6)
    assert nk.js_divergence(y[::-1, ::-1], x[::-1, ::-1]).value == pytest.approx(value, abs=1e-6)


def test_a_mixed_table():
    rng = np.random.default_rng(0)
    laws = np.array([[0.5, 0.3, 0.2, 0], [0.1, 0.3, 0.3, 0.3]])
    x, y = (
        pd.DataFrame(rng.normal(size=(1500, 3))).assign(
            kind=pd.Categorical(rng.choice(list("abcd"), 1500, p=law))
        )
        for law in laws
    )
    truth = entr(laws.mean(axis=0)).sum() - entr(laws).sum() / 2
    assert nk.js_divergence(x, y).value == pytest.approx(truth, abs=0.025)


def test_few_rows_warn_unless_their_class_hardly_counts():
    x = np.random.default_rng(0).normal(size=(305, 10))
    with pytest.warns(nk.UnreliableEstimateWarning, match="y has only 5 rows for 10 columns"):
        nk.js_divergence(x[:300], x[300:])
    assert abs(nk.mutual_information(x, np.arange(305) // 150).value) < 0.05


def test_too_many_classes():
    x = np.random.default_rng(0).normal(size=(2200, 2))
    with pytest.raises(ValueError, match=r'1,100 classes.*method="nng"'):
        nk.mutual_information(x, (np.arange(2200) // 2).astype(str))


def test_the_stack_finds_the_constrained_optimum():
    rng = np.random.default_rng(0)
    labels, scores = rng.integers(3, size=300), rng.normal(size=(3, 3, 300))
    scores[:, labels, np.arange(300)] += np.c_[[1.0, -1.0, 0.3]]

    def loss(weights):
        logits = np.tensordot(weights, scores, 1)
        own = logits[labels, np.arange(300)]
        return np.sum(logsumexp(logits, axis=0) - own) + weights @ weights / 2

    expected = optimize.minimize(loss, np.ones(3), bounds=[(0, None)] * 3).x
    weights = fit_stack(scores, labels, np.full(300, 1 / 300), np.zeros(3))
    np.testing.assert_allclose(weights, expected, atol=1e-4)
    assert weights[1] == 0


def test_one_wild_row_hardly_moves_the_estimate():
    shifts = []
    for seed in range(4):
        x, y = np.random.default_rng(seed).normal(size=(2, 500, 5))
        y[:, 1] = 0.9 * y[:, 0] + 0.19**0.5 * y[:, 1]
        # Any far row of x along y's ridge lowers JS a little; its size must not add to that.
        wild, far = (np.vstack([x, np.full(5, value)]) for value in (1e9, 3.0))
        shifts.append(nk.js_divergence(wild, y).value - nk.js_divergence(far, y).value)
    assert abs(np.mean(shifts)) < 0.004


def test_learners_join_the_experts_of_several_classes():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 8))
    clean = (x[:, 0] * x[:, 1] > 0).astype(int) + (x[:, 2] > 0.3) * (x[:, 3] < 0)
    labels = np.where(rng.random(3000) < 0.7, clean, rng.integers(3, size=3000))
    truth = stats.entropy(np.bincount(labels)) - stats.entropy([0.8, 0.1, 0.1])
    result = nk.mutual_information(x, labels)
    assert result.diagnostics["experts"]["trees"] > 0.3
    assert result.value == pytest.approx(truth, abs=0.05)
