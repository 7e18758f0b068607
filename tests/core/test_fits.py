"""The default method's transforms, mixtures and regression, against NumPy and closed forms."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from tests.core import fit_oracles as oracle

import nnklcpp as nk
from nnklcpp import _core
from nnklcpp._models import densities as density_module
from nnklcpp._models.densities import DensityOptions, fit_densities
from nnklcpp._models.design_effects import DesignEffects
from nnklcpp._models.folds import FOLDS, kish_weights, subsample
from nnklcpp._models.ratio import fit_ratio
from nnklcpp._models.warp import fit_whitening


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def shifted(rng, n, m, dim):
    """Gaussians whose log ratio is 0.5 - rows[:, 0]."""
    return [rng.normal(size=(n, dim)), rng.normal(np.eye(dim)[0], 1, (m, dim))]


def awkward(rng, count):
    """Skew to either side, heavy tails, and a wild value."""
    skewed = rng.lognormal(size=(count, 2)) * [1, -1]
    rows = np.column_stack([skewed, rng.standard_t(2, count), rng.normal(size=count)])
    rows[0, 3] = 1e9
    return rows


def smooth(samples, weights=None, ids=None, threads=1):
    return fit_ratio(samples, fit_densities(samples, ids, weights, threads), threads, ids)


@pytest.mark.parametrize("count", [7, 301, 5000])
def test_quantiles_are_the_sorted_columns(rng, count):
    values = rng.normal(size=(count, 4))
    rows = values * [1, 1e-60, 1e-4, 1] + [0, 0, 1e9, 0]
    rows[:, 3], rows[0, 0] = values[:, 3].round(), 1e12
    assert_array_equal(fit_densities([rows]).quantiles, np.sort(rows.T))


def test_scores_are_those_of_ranks_and_interpolate(rng):
    samples = [awkward(rng, 256).round(1), awkward(rng, 256).round(1)]
    fit = smooth(samples)
    ranks = stats.rankdata(np.vstack(samples), "min", axis=0)
    assert_allclose(fit.scores, stats.norm.ppf((ranks - 0.5) / 512), atol=1e-3)
    samples = shifted(rng, 256, 256, 1)
    rows, grid = np.linspace(-9, 9, 999), stats.norm.ppf((np.arange(512) + 0.5) / 512)
    expected = np.interp(rows, np.sort(np.vstack(samples)[:, 0]), grid)
    assert_allclose(smooth(samples).ratio.features.scores(rows[:, None])[:, 0], expected, atol=1e-3)


def test_the_transform_normalises_and_reports_its_jacobian(rng):
    densities = fit_densities([awkward(rng, 1000)])
    assert densities.diagnostics["warped"]
    assert_allclose(np.cov(densities.points[0].T, bias=True), np.eye(4), atol=1e-9)
    assert np.abs(stats.skew(densities.points[0])).max() < 0.5
    for row in [*awkward(rng, 5)[1:], np.array([-3.0, 3, 500, -50])]:  # the last is out of range
        ahead, behind = (densities.transform(row + h * np.eye(4))[0] for h in (1e-4, -1e-4))
        sign, expected = np.linalg.slogdet((ahead - behind) / 2e-4)
        assert sign == 1
        assert densities.transform(row[None])[1][0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("thinness", [1, 1e-8])
def test_whitening_keeps_the_digits_of_nearly_collinear_columns(rng, thinness):
    rows, weights = rng.normal(size=(300, 3)), rng.uniform(0.5, 1.5, 300)
    rows[:, 2] = rows[:, 0] + thinness * rows[:, 2]
    matrix, log_determinant = fit_whitening([rows], [weights])
    assert_allclose(np.cov((rows @ matrix).T, aweights=weights, bias=True), np.eye(3), atol=1e-6)
    assert log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1], abs=1e-6)


def test_normal_columns_do_not_pass_for_a_normal_sample(rng):
    rows = rng.normal(size=(1000, 3))
    assert fit_densities([rows]).diagnostics == {"warped": False, "components": 1}
    rows[:, 2] = np.abs(rows[:, 2]) * np.sign(rows[:, 0] * rows[:, 1])
    assert fit_densities([rows]).diagnostics["components"] > 1


@pytest.mark.parametrize(("count", "dim"), [(203, 1), (500, 9), (4500, 35)])
def test_one_gaussian_has_the_weighted_moments_of_the_other_folds(rng, count, dim):
    weights = rng.uniform(0.5, 1.5, count)
    densities = fit_densities([rng.normal(size=(count, dim))], weights=[weights])
    [points], [mixtures] = densities.points, densities.mixtures
    for fold in range(FOLDS):
        own = kish_weights(weights, count) * (densities.folds[0] != fold)
        scatter = np.cov(points.T, aweights=own, bias=True) * own.sum()
        factor = mixtures.factors[fold, 0]
        assert_allclose(mixtures.means[fold, 0], own @ points / own.sum(), atol=1e-9)
        assert_allclose(
            np.linalg.inv(factor.T @ factor), scatter / (own.sum() - dim - 2), atol=1e-9
        )


def test_mixtures_follow_em_in_numpy(rng, monkeypatch):
    monkeypatch.setattr(
        density_module, "density_options", lambda _: DensityOptions(max_components=2)
    )
    rows, weights = rng.normal(size=(701, 3)), rng.uniform(0.5, 1.5, 701)
    rows[:250, 1] += 5
    densities = fit_densities([rows], weights=[weights])
    [points], [mixtures], [folds] = densities.points, densities.mixtures, densities.folds
    regions = oracle.two_regions(points, kish_weights(weights, 701))
    for fold in range(FOLDS):
        shares = regions * (folds != fold)
        counts = shares.sum(axis=1)
        assert_allclose(mixtures.means[fold], shares @ points / counts[:, None], atol=1e-6)
        assert_allclose(np.exp(mixtures.log_weights[fold]), (counts + 0.5) / (counts.sum() + 1))
    unseen, _ = densities.transform(rows * 3)
    expected = np.array([oracle.log_density(mixtures, fold, unseen) for fold in range(FOLDS)])
    assert_allclose(mixtures.log_density(unseen, folds), expected[folds, np.arange(701)])
    assert_allclose(_core.log_densities([mixtures], unseen, None, 1)[0], expected.mean(axis=0))


def test_shared_records_share_a_fold(rng):
    ids = [np.arange(100), rng.permutation(np.arange(50, 150))]
    own, other = fit_densities(shifted(rng, 100, 100, 2), ids).folds
    assert_array_equal(other[ids[1] < 100], own[ids[1][ids[1] < 100]])
    assert_array_equal(np.bincount(own), [20] * FOLDS)


def test_a_weighted_subsample_keeps_the_law(rng):
    values = np.sort(rng.normal(size=20_000))
    rows, weights = subsample(np.arange(20_000), 1000, np.exp(values))
    assert len(rows) <= 1000
    assert np.average(values[rows], weights=weights) == pytest.approx(1, abs=0.02)


# The last is large enough for a warm start, and for a design matrix that is not kept.
@pytest.mark.parametrize(("count", "dim"), [(150, 3), (400, 14), (25_000, 2)])
def test_the_regression_matches_numpy(rng, count, dim):
    x, y = shifted(rng, count + 33, count, dim)
    x[:, 1] = np.where(x[:, 1] > 0, 1.5 * x[:, 1], x[:, 1])
    fit = smooth([x, y], [rng.uniform(0.5, 1.5, len(x)), None])
    matrix, families = oracle.design(fit.ratio.features, fit.scores, fit.model)
    assert_allclose(fit.logits, matrix @ fit.ratio.coefficients, atol=1e-4)
    coefficients = oracle.logistic(matrix, families, fit.labels, fit.weights)[0]
    assert np.abs(fit.logits - matrix @ coefficients).mean() < 0.01


@pytest.mark.parametrize("shared", [0, 40])
def test_held_out_values_are_those_of_fits_without_the_record(rng, shared):
    x, y = shifted(rng, 150, 150, 3)
    y[:shared], ids = x[:shared], [np.arange(150), np.r_[:shared, 150 : 300 - shared]]
    fit = smooth([x, y], ids=ids if shared else None)
    matrix, families = oracle.design(fit.ratio.features, fit.scores, fit.model)
    fitted, *prior = oracle.logistic(matrix, families, fit.labels, fit.weights)
    moves = []
    for row in range(0, 150, 5):
        kept = np.concatenate(ids) != row
        moves.append(
            matrix[row] @ (oracle.newton(matrix, fit.labels, kept, *prior, fitted, 3)[0] - fitted)
        )
    assert_allclose(-fit.log_ratios(refit_mixtures=False).gap[:150:5], moves, rtol=0.15, atol=2e-3)


def test_dependent_rows_get_regressions_that_have_not_seen_their_fold(rng):
    samples = shifted(rng, 400, 300, 3)
    effects = DesignEffects(np.array([2.0, 1.5]), np.ones(3))
    fit = fit_ratio(samples, fit_densities(samples), effects=effects)
    matrix, families = oracle.design(fit.ratio.features, fit.scores, fit.model)
    folds = fit.densities.stacked.folds
    without = []
    for fold in range(FOLDS):
        weights = fit.weights * (folds != fold)
        log_odds = np.log((weights @ fit.labels) / (weights @ (1 - fit.labels)))
        without.append(
            matrix @ oracle.logistic(matrix, families, fit.labels, weights)[0] - log_odds
        )
    assert np.abs(fit.by_folds.out_of_fold - np.choose(folds, without)).mean() < 0.01
    assert np.abs(fit.by_folds.in_sample - np.choose((folds + 1) % FOLDS, without)).mean() < 0.01
    assert np.abs(fit.by_folds.gap).mean() > 0.05


def test_screening_finds_the_pair_whose_correlation_changed(rng):
    x, y = shifted(rng, 500, 900, 30)
    x[:, 17] = 0.6 * x[:, 4] + 0.8 * x[:, 17]
    assert_array_equal(smooth([x, y]).ratio.features.pairs[:, 0], [4, 17])


def test_the_ratio_answers_at_unseen_rows_however_far(rng):
    ratio = pickle.loads(
        pickle.dumps(smooth([np.exp(z) for z in shifted(rng, 3000, 1000, 3)]).ratio)
    )
    rows = rng.normal(size=(500, 3))
    assert np.abs(ratio.log_ratio(np.exp(rows)) - (0.5 - rows[:, 0])).mean() < 0.15
    assert np.isfinite(ratio.log_ratio(rows * np.logspace(-300, 300, 500)[:, None])).all()
    assert ratio.log_ratio(rows[:0]).shape == (0,)


def test_weights_turn_one_law_into_another(rng):
    wide, y = rng.normal(0, 1.5, (6000, 3)), shifted(rng, 1, 2000, 3)[1]
    weights = np.exp(np.square(wide).sum(axis=1) * (1 / 4.5 - 1 / 2))
    rows = rng.normal(size=(500, 3))
    found = smooth([wide, y], [weights / weights.mean(), None]).ratio.log_ratio(rows)
    assert np.abs(found - (0.5 - rows[:, 0])).mean() < 0.15


def test_threads_change_no_digit(rng):
    samples = [awkward(rng, 6000), awkward(rng, 4000) * 1.2]
    one, three = smooth(samples), smooth(samples, threads=3)
    assert_array_equal(one.logits, three.logits)
    assert_array_equal(one.logit_variances, three.logit_variances)


@pytest.mark.parametrize("simd", _core.supported_simd()[:-1])
def test_instruction_sets_agree(rng, simd, tmp_path):
    samples = [awkward(rng, 611), awkward(rng, 400) * 1.2]
    samples[0][:300, 3] += 6
    np.savez(tmp_path / "samples.npz", *samples)
    code = """
import numpy as np
from nnklcpp._models.densities import fit_densities
from nnklcpp._models.ratio import fit_ratio
samples = list(np.load("samples.npz").values())
np.save("found.npy", fit_ratio(samples, fit_densities(samples)).log_ratios().out_of_fold)
"""
    environment = os.environ | {"NNKLCPP_SIMD": simd}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    expected = smooth(samples).log_ratios().out_of_fold
    assert_allclose(np.load(tmp_path / "found.npy"), expected, atol=1e-3)


@pytest.mark.parametrize(("method", "dim"), [("auto", 1), ("auto", 4), ("nn", 2)])
@pytest.mark.parametrize("kind", ["tilted", "noisy"])
def test_entropy_honours_weights(rng, method, dim, kind):
    scale = 1.5 if kind == "tilted" else 1
    rows = rng.exponential(scale, (4000, dim))
    weights = np.exp(-rows.sum(axis=1) / 3) if kind == "tilted" else rng.lognormal(size=4000)
    assert nk.entropy(rows, weights=weights, method=method).value == pytest.approx(dim, abs=0.12)


def test_bad_arguments_are_refused(rng):
    x, y = shifted(rng, 20, 20, 2)
    fit = smooth([x, y])
    densities, features = fit.densities, fit.ratio.features
    for call in (
        lambda: fit_densities([x, y[:, :1]]),
        lambda: fit_densities([x, y * np.inf]),
        lambda: fit_densities([x], weights=[np.ones(3)]),
        lambda: fit_densities([x], [np.arange(20) - 1]),
        lambda: fit_ratio([x, y[1:]], densities),
        lambda: densities.mixtures[0].log_density(x, np.full(20, FOLDS)),
        lambda: fit.ratio.log_ratio(x[:, :1]),
        lambda: subsample(np.arange(9), 5, np.ones(8)),
        lambda: _core.predict_logits(features, np.ones(3), fit.scores, fit.model),
    ):
        with pytest.raises(ValueError, match=r"shape|range|finite"):
            call()
