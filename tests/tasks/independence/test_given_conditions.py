import numpy as np
import pandas as pd
import pytest
from bench.conditional_cases import NULLS, TASKS
from scipy import stats

import nnklcpp as nk


def assert_level_holds(pvalues):
    """At 10%, with a false alarm on one seed in a thousand."""
    rejections = np.sum(np.less_equal(pvalues, 0.1))
    assert stats.binomtest(rejections, len(pvalues), 0.1, alternative="greater").pvalue > 0.001


@pytest.mark.parametrize(("task", "dim"), [("strong_cause", 2), ("mixed", 8)])
def test_a_common_cause_is_no_link(task, dim):
    rng = np.random.default_rng(0)
    cases = (TASKS[task](rng, 300, dim, 0) for _ in range(20))
    assert_level_holds(
        [nk.independence_test(x, z, given=w, n_resamples=19).pvalue for x, z, w in cases]
    )


@pytest.mark.parametrize(
    "name", [name for name in NULLS if "flags" in name or "users" in name or "AR" in name]
)
def test_rare_grouped_and_dependent_rows_keep_the_level(name):
    rng = np.random.default_rng(0)
    cases = (NULLS[name](rng) for _ in range(20))
    assert_level_holds([nk.independence_test(**case, n_resamples=19).pvalue for case in cases])


def test_a_cause_too_tangled_to_fit_is_seldom_a_link():
    """The residuals correlate by about 0.5 here: nine standard errors, were that believed."""
    rng = np.random.default_rng(0)
    cases = (TASKS["network"](rng, 300, 8, 0) for _ in range(9))
    results = [nk.independence_test(x, z, given=w, n_resamples=99) for x, z, w in cases]
    assert np.median([result.components["monotone"] for result in results]) < 3.5


def test_a_linear_model_gives_the_p_value_of_the_partial_correlation():
    w, e, f = np.random.default_rng(0).normal(size=(3, 2000))
    x, z = w + e, w + f + 0.08 * e
    rest = [values - np.polyval(np.polyfit(w, values, 1), w) for values in (x, z)]
    size = abs(stats.pearsonr(*rest).statistic) * 2000**0.5
    expected = (size - stats.halfnorm.mean()) / stats.halfnorm.std()
    result = nk.independence_test(x, z, given=w)
    assert result.components["monotone"] == pytest.approx(expected, abs=0.8)


@pytest.mark.parametrize(
    ("link", "component"),
    [
        (lambda w, e, f: f + 0.5 * e, "monotone"),
        (lambda w, e, f: f * np.abs(e), "smooth"),
        (lambda w, e, f: f + e * w, "varying"),
    ],
)
def test_links_are_found_and_named(link, component):
    w, e, f = np.random.default_rng(0).normal(size=(3, 500))
    result = nk.independence_test(np.sin(w) + e, w**2 + link(w, e, f), given=w)
    assert result.pvalue == 0.001
    assert result.components[component] > 4


def test_a_common_effect_links_its_causes():
    x, z, noise = np.random.default_rng(0).normal(size=(3, 300))
    labels = np.array(["low", "mid", "high"])[np.digitize(x, [-0.5, 0.5])]
    assert nk.independence_test(labels, z, given=x + z + noise / 2).pvalue == 0.001


def test_counts_stand_for_their_rows():
    rng = np.random.default_rng(0)
    w = rng.integers(3, size=4000)
    x = rng.random(4000) < 0.3 + 0.1 * w
    z = rng.random(4000) < 0.3 + 0.1 * w + 0.08 * x
    rows = pd.DataFrame({"x": x, "z": z, "w": w})
    table = rows.value_counts().reset_index()
    plain = nk.independence_test(rows.x, rows.z, given=rows.w)
    counted = nk.independence_test(table.x, table.z, given=table.w, counts=table["count"])
    assert counted.components["monotone"] == pytest.approx(plain.components["monotone"], rel=0.2)


def test_an_aggregated_table_is_tested_as_by_mantel_and_haenszel():
    """Admissions to Berkeley in 1973 (Bickel et al. 1975), by department, sex and outcome."""
    men = [[512, 313], [353, 207], [120, 205], [138, 279], [53, 138], [22, 351]]
    women = [[89, 19], [17, 8], [202, 391], [131, 244], [94, 299], [24, 317]]
    counts = np.stack([men, women], axis=1)
    department, sex, outcome = np.indices(counts.shape).reshape(3, -1)
    assert nk.independence_test(sex, outcome, counts=counts.ravel()).pvalue == 0.001
    result = nk.independence_test(sex, outcome, given=department, counts=counts.ravel())
    expected = (1.52**0.5 - stats.halfnorm.mean()) / stats.halfnorm.std()  # their statistic
    assert result.components["monotone"] == pytest.approx(expected, abs=0.3)


def test_units_and_threads_change_nothing():
    x, z, w = TASKS["post_nonlinear"](np.random.default_rng(0), 200, 2, 1)
    expected = nk.independence_test(x, z, given=w, n_jobs=1)
    threaded = nk.independence_test(x, z, given=w, n_jobs=3)
    np.testing.assert_array_equal(threaded.null_distribution, expected.null_distribution)
    scaled = nk.independence_test(x * 1e150, z + 1000, given=w * [1e-150, 1])
    assert scaled.statistic == pytest.approx(expected.statistic, abs=0.01)


def test_degenerate_conditions():
    x, z = np.random.default_rng(0).normal(size=(2, 100))
    plain = nk.independence_test(x, z)
    assert nk.independence_test(x, z, given=np.empty((100, 0))).statistic == plain.statistic
    with pytest.warns(nk.DroppedColumnsWarning, match="given"):
        constant = nk.independence_test(x, z, given=np.ones(100))
    assert constant.components.keys() == plain.components.keys()
    assert nk.independence_test(2 * x, x + z, given=x).pvalue == 1
    with pytest.raises(ValueError, match="10 complete rows; pass at least 20"):
        nk.independence_test(x[:10], z[:10], given=x[10:20])
    with pytest.raises(ValueError, match="at most 1,024 pairs"):
        nk.independence_test(*np.random.default_rng(0).normal(size=(2, 100, 40)), given=x)
