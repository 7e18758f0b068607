"""On any array, every public function gives a finite result or a clear error.

On an awkward array that has an answer, only the result will do.

Warnings are errors in this suite, so a stray one from NumPy fails too. NNKLCPP_EXAMPLES asks for a
longer search, from a fresh seed.
"""

import json
import os
import traceback
import warnings
from inspect import isfunction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nnklcpp as nk

LONGER = int(os.environ.get("NNKLCPP_EXAMPLES", 0))
hostile = settings(
    max_examples=LONGER or 40,
    derandomize=not LONGER,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    report_multiple_bugs=False,
)
EXTREMES = [0.0, 5e-324, 1e-300, 1e-20, 1e12, -1e30, 1e160, 1.7e308, -1.7e308, np.inf, np.nan]


def spoil(rows, fault, column, value):
    """Apply one fault in place."""
    values = rows[:, column]
    match fault:
        case "round":
            rows[:] = rows.round()
        case "binary":
            values[:] = values > 0
        case "constant":
            values[:] = value
        case "one cell":
            values[-1:] = value
        case "half a column":
            values[::2] = value
        case "half the rows":
            rows[::2] = value
        case "copies":
            rows[1::2] = rows[:-1:2]
        case "one row":
            rows[:] = rows[:1]
        case "collinear":
            values[:] = 3 * rows[:, 0]
        case "nearly collinear":
            values[:] = rows[:, 0] + 1e-9 * values
        case "scale a column":
            values *= value
        case "scale":
            rows *= value
        case "shift":
            rows += value
        case "heavy tails":
            rows[:] = np.sign(rows) * np.expm1(rows**2 * 9)
        case "tight cluster":
            rows[::2] = 1 + 1e-15 * rows[::2]
        case "float32":
            rows[:] = rows.astype(np.float32)


FAULTS = [
    "round",
    "binary",
    "constant",
    "one cell",
    "half a column",
    "half the rows",
    "copies",
    "one row",
    "collinear",
    "nearly collinear",
    "scale a column",
    "scale",
    "shift",
    "heavy tails",
    "tight cluster",
    "float32",
]


@st.composite
def pairs(draw):
    """A recipe for two samples. It prints shorter than they do."""
    dim = draw(st.sampled_from([1, 2, 3, 5, 12]))
    sizes = draw(st.tuples(*[st.sampled_from([90, 40, 13, 8, 6, 3, 2, 1])] * 2))
    fault = st.tuples(
        st.sampled_from(["x", "y", "xy"]),
        st.sampled_from(FAULTS),
        st.integers(0, dim - 1),
        st.sampled_from(EXTREMES),
    )
    shared = draw(st.sampled_from([0, 0, 0, 1, 30, 90]))
    return draw(st.integers(0, 9)), sizes, dim, draw(st.lists(fault, max_size=3)), shared


def make(recipe):
    seed, sizes, dim, faults, shared = recipe
    rng = np.random.default_rng(seed)
    samples = {name: rng.normal(size=(n, dim)) for name, n in zip("xy", sizes, strict=True)}
    with np.errstate(all="ignore"):
        for names, *fault in faults:
            for name in names:
                spoil(samples[name], *fault)
    x, y = samples.values()
    shared = min(shared, *sizes)
    y[:shared] = x[:shared]
    x.flags.writeable = y.flags.writeable = False
    return x, y


def answer(call):
    """What `call` gives, which must be finite numbers."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", nk.NNKLWarning)
        numbers = call()
    assert np.size(numbers) and np.isfinite(numbers).all()
    return numbers


def check(call):
    """`call` gives numbers, or raises an error that this package wrote."""
    try:
        answer(call)
    except (ValueError, TypeError) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        is_ours = Path(nk.__file__).parent in Path(last.filename).parents
        if not (is_ours and last.line.startswith("raise ")):
            raise


def stacked(x, y):
    return np.vstack([x, y]), np.repeat([0, 1], [len(x), len(y)])


POLICIES = st.sampled_from(["raise", "omit", "category"])
PAPER = ["nn", "nng", "nns", "nngm", "gaussian"]
KL_METHODS = ["auto", *PAPER, "wkv", "ratio", "frisk", "kliep"]


@pytest.mark.parametrize("method", KL_METHODS)
@hostile
@given(pairs(), POLICIES)
def test_kl_divergence(method, recipe, policy):
    check(lambda: nk.kl_divergence(*make(recipe), method=method, nan_policy=policy).value)


@pytest.mark.parametrize("method", ["auto", *PAPER])
@hostile
@given(pairs(), POLICIES)
def test_js_divergence(method, recipe, policy):
    check(lambda: nk.js_divergence(*make(recipe), method=method, nan_policy=policy).value)


def comparison(x, y):
    result = nk.compare_columns(x, y, n_resamples=19)
    parts = result.marginal, result.unique, result.pvalues, result.x_scores, result.y_scores
    return np.concatenate(parts)


def permutation_test(x, y):
    result = nk.two_sample_test(x, y, n_resamples=19)
    assert 0 < result.pvalue <= 1
    return np.append(result.null_distribution, result.statistic)


def change_points(x, y):
    result = nk.detect_changes(np.vstack([x, y]))
    return np.append(result.scores, result.change_points)


def selection(method):
    return lambda x, y: nk.select_features(*stacked(x, y), min(2, x.shape[1]), method=method).scores


def paired(x, y):
    """Two variables with the same rows, as the measures of dependence take them."""
    n = min(len(x), len(y))
    return x[:n], y[:n, :2]


def conditional_information(x, y):
    x, z = paired(x, y)
    return nk.mutual_information(x[:, :1], z, given=x[:, -1]).value


def conditional_independence(x, y):
    x, z = paired(x, y)
    result = nk.independence_test(x, z, given=x[::-1], n_resamples=19)
    return np.append(result.null_distribution, result.statistic)


def independence(x, y):
    result = nk.independence_test(*paired(x, y), n_resamples=19)
    assert 0 < result.pvalue <= 1
    return np.append(result.null_distribution, result.statistic)


def weights_of(*samples):
    return tuple(1.0 + np.arange(len(rows)) % 3 for rows in samples)


def divergence(measure, low=-np.inf, high=np.inf, **options):
    def call(x, y):
        value = nk.divergence(x, y, measure=measure, **options).value
        assert low <= value <= high
        return value

    return call


def importance(x, y):
    result = nk.importance_weights(x, y)
    assert result.weights.min() >= 0 and result.weights.mean() == pytest.approx(1)
    return np.append(result.weights, result.effective_size)


def monitoring(x, y):
    report = nk.DriftMonitor().fit(y).compare(x)
    json.dumps(report.to_dict(), allow_nan=False)
    return float(report.drifted)


def regression_selection(x, y):
    x, z = paired(x, y)
    return nk.select_features(x, z[:, 0], 1).scores


def selector(x, y):
    rows, labels = stacked(x, y)
    # As its conventions ask, scikit-learn looks for NaN and infinity first, by summing the array.
    rows = np.nan_to_num(rows).clip(-1e300, 1e300)
    return nk.JSFeatureSelector(1).fit(rows, labels).get_support()


def explanation(x, y):
    found = nk.explain(x, y)
    json.dumps(found.to_dict(), allow_nan=False)
    return [found.divergence.value, *found.columns.values()]


CALLS = {
    "explain": explanation,
    "information_scores": lambda x, y: nk.information_scores(
        paired(x, y)[0], paired(x, y)[1][:, 0]
    ),
    "pairwise_information": lambda x, y: np.triu(nk.pairwise_information(x[:, :4]), 1),
    "transfer_entropy_test": lambda x, y: (
        nk.transfer_entropy_test(*paired(x, y), n_resamples=19).pvalue
    ),
    "weights": lambda x, y: nk.kl_divergence(x, y, weights=weights_of(x, y)).value,
    "weights in JS": lambda x, y: nk.js_divergence(x, y, weights=weights_of(x, y)).value,
    "block": lambda x, y: nk.kl_divergence(x, y, block=3).value,
    "ties counted": lambda x, y: nk.kl_divergence(x, y, ties="count").value,
    "ties merged": lambda x, y: nk.kl_divergence(x, y, ties="merge").value,
    "default interval": lambda x, y: nk.kl_divergence(x, y, confidence_level=0.9).interval,
    "n_components auto": lambda x, y: nk.kl_divergence(x, y, n_components="auto").value,
    "jeffreys": divergence("jeffreys"),
    "hellinger": divergence("hellinger", 0, 1),
    "tv": divergence("tv", 0, 1),
    "renyi": divergence("renyi", order=2),
    "mutual_information of numbers": lambda x, y: nk.mutual_information(*paired(x, y)).value,
    "mutual_information given": conditional_information,
    "transfer_entropy": lambda x, y: nk.transfer_entropy(*paired(x, y)).value,
    "independence_test": independence,
    "independence_test, given": conditional_independence,
    "DensityRatio": lambda x, y: nk.DensityRatio().fit(x, y).log_ratio(np.vstack([x, -y])),
    "importance_weights": importance,
    "DriftMonitor": monitoring,
    "select_features for a number": regression_selection,
    "interval": lambda x, y: nk.kl_divergence(x, y, method="nng", confidence_level=0.9).interval,
    "n_components": lambda x, y: nk.kl_divergence(x, y, n_components=1).value,
    "mutual_information": lambda x, y: nk.mutual_information(*stacked(x, y)).pointwise,
    "local_metrics": nk.local_metrics,
    "two_sample_test": permutation_test,
    "compare_columns": comparison,
    "entropy": lambda x, y: nk.entropy(x).pointwise,
    "kl_to_density": lambda x, y: nk.kl_to_density(x, lambda z: -np.arcsinh(z).max(axis=1)).value,
    "pairwise_divergence": lambda x, y: nk.pairwise_divergence([x, y], method="nng"),
    "change_scores": lambda x, y: nk.change_scores(np.vstack([x, y]), method="nng", step=5).scores,
    "detect_changes": change_points,
    "select_features": selection("auto"),
    "JSFeatureSelector": selector,
    "select_features by nng": selection("nng"),
}


def test_no_public_function_is_left_out():
    source = Path(__file__).read_text("utf-8")
    items = {name: getattr(nk, name) for name in nk.__all__}
    names = {name for name, item in items.items() if isfunction(item) or hasattr(item, "fit")}
    assert {name for name in names if f"nk.{name}" not in source} == {"show_config"}


@pytest.mark.parametrize("name", CALLS)
@hostile
@given(pairs())
def test_the_other_functions(name, recipe):
    check(lambda: CALLS[name](*make(recipe)))


# Each of these leaves both samples with a law that any of the functions can work on.
ANSWERABLE = {
    "nothing": [],
    "rounded": [("xy", "round", 0, 0.0)],
    "a flag": [("xy", "binary", 0, 0.0)],
    "a constant": [("xy", "constant", 1, 1e12)],
    "many zeros": [("xy", "half a column", 0, 0.0)],
    "an outlier": [("x", "one cell", 0, -12.0)],
    "copies": [("xy", "copies", 0, 0.0)],
    "tiny": [("xy", "scale", 0, 1e-20)],
    "huge": [("xy", "scale", 0, -1e30)],
    "far from zero": [("xy", "shift", 0, 1e9)],
    "float32": [("xy", "float32", 0, 0.0)],
}
every_answerable_fault = pytest.mark.parametrize("faults", ANSWERABLE.values(), ids=ANSWERABLE)


@pytest.mark.parametrize("name", CALLS)
@every_answerable_fault
def test_what_has_an_answer_gets_one(name, faults):
    answer(lambda: CALLS[name](*make((0, (90, 90), 3, faults, 0))))


@pytest.mark.parametrize(
    ("function", "method"),
    [(nk.kl_divergence, method) for method in KL_METHODS]
    + [(nk.js_divergence, method) for method in ["auto", *PAPER]],
)
@every_answerable_fault
def test_every_method_still_sees_a_shift(function, method, faults):
    def estimate(shift):
        x, y = make((0, (90, 90), 3, [("y", "shift", 0, shift), *faults], 0))
        return answer(lambda: function(x, y, method=method).value)

    assert estimate(1.5) > estimate(0.0) + 0.1


@pytest.mark.parametrize("method", ["auto", "nn", "nng"])
@hostile
@given(pairs())
def test_a_batch_gives_what_the_single_call_does(method, recipe):
    x, y = make(recipe)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", nk.NNKLWarning)
        batch = nk.kl_divergence_batch([(x, y)], method=method, on_error="collect")
        if batch.errors:
            with pytest.raises(type(batch.errors[0])):
                nk.kl_divergence(x, y, method=method)
        else:
            single = nk.kl_divergence(x, y, method=method).value
            assert batch.values[0] == pytest.approx(single, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("law", ["normal", "lognormal", "uniform", "exponential"])
@pytest.mark.parametrize("shape", [(60, 1), (300, 2), (1000, 4)], ids=str)
def test_the_fits_that_only_larger_samples_reach(law, shape):
    """CI also runs this on the lowest versions, where NumPy and SciPy warn of other things."""
    x, y = getattr(np.random.default_rng(0), law)(size=(2, *shape))
    answer(lambda: nk.entropy(x).value)
    assert answer(lambda: nk.kl_divergence(x, 1.5 * y - 0.5).value) > 0
    assert answer(lambda: nk.js_divergence(x, y + 1).value) > 0
