import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest

import nnklcpp as nk
from nnklcpp import _core
from nnklcpp._estimators import sample_models
from nnklcpp._estimators.methods import METHODS, read_settings
from nnklcpp._measures.measures import KL, MEASURES
from nnklcpp._tables.dependence import serial_dependence
from nnklcpp._tables.options import TableOptions
from nnklcpp._tables.raw import RowOptions
from nnklcpp._tasks.batch import bulk, reading


def normal_pair(seed, n=60, m=70, dim=3):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, dim)), rng.normal(0.3, 1.2, (m, dim))


def awkward_pairs():
    """Pairs on both sides of every test that guards the short cut."""
    x, y = normal_pair(0)
    frame = pd.DataFrame(x, columns=list("abc"))
    wide_x, wide_y = normal_pair(1, dim=5)
    return [
        (x, y),
        (y, x),
        (x, x),
        (x, np.vstack([y, x[:1]])),
        (x, np.vstack([y, y[:1]])),
        (x.round(1), y.round(1)),
        (x.astype(np.float32), y.astype(np.float32)),
        (x.astype(np.float32), np.vstack([x, y])),
        (x + 1e8, y + 1e8),
        (x * 1e150, y * 1e150),
        (x * 1e-150, y * 1e-150),
        (x * [1, 1e2, 1], y * [1, 1e2, 1]),
        (x * [1, 1e6, 1], y * [1, 1e6, 1]),
        (x * [1, 0, 1], y),
        (x * [1, 0, 1], y * [1, 0, 1]),
        (x @ [[1, 0, 1], [0, 1, 1], [0, 0, 0]], y @ [[1, 0, 1], [0, 1, 1], [0, 0, 0]]),
        (x, y + 30),
        (wide_x, wide_y + 4),
        (x[:6], y),
        (x[:, 0], y[:, 0].tolist()),
        (frame, pd.DataFrame(y, columns=list("cab"))),
        (frame, y),
        (frame.assign(c=pd.Categorical(x[:, 2] > 0)), frame.assign(c=pd.Categorical(x[:, 1] > 1))),
        normal_pair(2, 300, 40, 12),
    ]


def single_calls(function, pairs, **options):
    values, warned = [], {}
    for index, (x, y) in enumerate(pairs):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            values.append(function(x, y, **options).value)
        for kind in {warning.category for warning in caught}:
            warned.setdefault(kind, []).append(index)
    return values, warned


@pytest.mark.filterwarnings("ignore::nnklcpp.NNKLWarning")
@pytest.mark.parametrize(
    ("measure", "options"),
    [
        ("kl", {"method": "auto"}),
        ("kl", {"method": "nn", "k": 3}),
        ("kl", {"method": "nng"}),
        ("kl", {"method": "nng", "k": 2, "regularization": 0.1, "rng": 7}),
        ("kl", {"method": "nns", "df": 4}),
        ("js", {"method": "auto"}),
        ("js", {"method": "nng", "priors": "sizes"}),
    ],
)
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_values_and_warnings_are_those_of_single_calls(measure, options, n_jobs):
    pairs = awkward_pairs()
    single = nk.kl_divergence if measure == "kl" else nk.js_divergence
    values, warned = single_calls(single, pairs, **options)
    result = nk.kl_divergence_batch(iter(pairs), measure=measure, n_jobs=n_jobs, **options)
    np.testing.assert_allclose(result.values, values, rtol=0, atol=1e-9)
    assert {kind: at.tolist() for kind, at in result.warnings.items()} == warned


@pytest.mark.filterwarnings("ignore::nnklcpp.NNKLWarning")
@pytest.mark.parametrize("method", METHODS)
def test_every_method_works(method):
    pairs = [normal_pair(0), normal_pair(1, 40, 90, 2)]
    result = nk.kl_divergence_batch(pairs, method=method)
    values, _ = single_calls(nk.kl_divergence, pairs, method=method)
    np.testing.assert_allclose(result.values, values, rtol=0, atol=1e-9)
    assert result.method == method


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_clean_pairs_take_the_short_cut(dtype):
    reader = reading.SampleReader(TableOptions())
    pairs = [[s.astype(dtype) for s in normal_pair(n, n, 80, n % 7 + 1)] for n in range(50, 70)]
    values = bulk.bulk_numbers(
        [reader.read_pair(p) for p in pairs], KL, read_settings(method="nng"), TableOptions()
    )[:, 0]
    expected = [nk.reference.kl_divergence(x, y).value for x, y in pairs]
    np.testing.assert_allclose(values, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("measure", ["kl", "js"])
@pytest.mark.parametrize("method", ["auto", "nng"])
def test_rounded_pairs_take_it_too_and_equal_their_single_calls(measure, method):
    pairs = [[np.exp(s).round(1) for s in normal_pair(n, 150, 120, 5)] for n in range(12)]
    read = list(map(reading.SampleReader(TableOptions()).read_pair, pairs))
    values = bulk.bulk_numbers(
        read, MEASURES[measure], read_settings(method=method), TableOptions()
    )[:, 0]
    expected = [nk.divergence(*pair, measure=measure, method=method).value for pair in pairs]
    taken = ~np.isnan(values)
    assert taken.sum() >= 8 or (measure, method) == ("js", "nng")  # which has no loop in the core
    np.testing.assert_allclose(values[taken], np.array(expected)[taken], rtol=0, atol=1e-9)


@pytest.mark.parametrize("measure", ["kl", "js", "hellinger", "tv"])
@pytest.mark.parametrize("weighted", [(False, False), (True, False), (True, True)])
def test_weights_and_bounded_measures_stay_on_the_short_cut(measure, weighted):
    rng = np.random.default_rng(0)
    pairs = [[np.exp(s).round(1) for s in normal_pair(seed, 150, 120, 5)] for seed in range(6)]
    weights = [
        [
            rng.uniform(0.3, 2, len(rows)) if has else None
            for rows, has in zip(pair, weighted, strict=True)
        ]
        for pair in pairs
    ]
    reader = reading.SampleReader(TableOptions())
    read = [reader.read_pair(pair, RowOptions(w)) for pair, w in zip(pairs, weights, strict=True)]
    values = bulk.bulk_numbers(
        read, MEASURES[measure], read_settings(method="auto"), TableOptions()
    )[:, 0]
    expected = [
        nk.divergence(*pair, measure=measure, weights=w).value
        for pair, w in zip(pairs, weights, strict=True)
    ]
    taken = ~np.isnan(values)
    assert taken.sum() >= 4
    np.testing.assert_allclose(values[taken], np.array(expected)[taken], rtol=0, atol=1e-9)


def test_curved_pairs_leave_the_short_cut_and_equal_their_single_calls():
    x, y = np.random.default_rng(0).normal(size=(2, 600, 4)) * [[[1, 0.1] * 2], [[1, 0.2] * 2]]
    for rows in (x, y):
        rows[:, 1::2] += rows[:, ::2] ** 2
    [value] = nk.kl_divergence_batch([(np.asfortranarray(x), y)]).values
    assert value == pytest.approx(nk.kl_divergence(x, y).value, abs=1e-9)


@pytest.mark.parametrize("measure", ["kl", "js"])
def test_pairs_that_need_learners_go_on_from_the_short_cut_s_fit(measure):
    x, y = np.random.default_rng(0).normal(size=(2, 400, 3))
    x[:, 2] = np.abs(x[:, 2]) * np.sign(x[:, 0] * x[:, 1])
    single = nk.divergence(x, y, measure=measure)
    assert single.diagnostics["experts"]["smooth"] < 1
    read = [reading.SampleReader(TableOptions()).read_pair((x, y))]
    numbers = bulk.bulk_numbers(
        read, MEASURES[measure], read_settings(method="auto"), TableOptions()
    )
    assert numbers[0, 0] == pytest.approx(single.value, abs=1e-9)


def test_chunking_changes_nothing(monkeypatch):
    pairs = [normal_pair(seed % 9, 30 + seed) for seed in range(20)]
    whole = nk.kl_divergence_batch(pairs, method="nng").values
    monkeypatch.setattr(reading, "_MAX_PAIRS", 3)
    np.testing.assert_array_equal(nk.kl_divergence_batch(pairs, method="nng").values, whole)


@pytest.mark.parametrize("method", ["nng", "nns"])
def test_a_generator_may_reuse_its_buffers(method):
    x, y = normal_pair(0)

    def rewritten():
        for seed in range(5):
            x[1:-1] = normal_pair(seed)[0][1:-1]  # the first and last rows stay
            yield x, y

    expected = [nk.kl_divergence(*pair, method=method).value for pair in rewritten()]
    values = nk.kl_divergence_batch(rewritten(), method=method).values
    np.testing.assert_allclose(values, expected, rtol=0, atol=1e-9)
    assert len(set(values)) == 5


@pytest.mark.parametrize("rows", [150, 3200])  # with the short cut, and without
@pytest.mark.parametrize("measure", ["kl", "js"])
def test_a_recurring_sample_keeps_nothing_of_the_default_s_last_fit(measure, rows):
    reference = normal_pair(99, m=rows)[1]
    segments = [normal_pair(seed, 100)[0] * (1 + seed / 10) for seed in range(3)]
    pairs = [(s, reference.copy()) for s in segments] + [(reference, segments[0])]
    expected = [nk.divergence(*pair, measure=measure).value for pair in pairs]
    values = nk.kl_divergence_batch(pairs, measure=measure, n_jobs=2).values
    np.testing.assert_allclose(values, expected, rtol=0, atol=1e-9)


def test_a_recurring_sample_is_fitted_and_indexed_once(monkeypatch):
    fitted, indexed = [], []
    fit_student, build = sample_models.fit_student, _core.Index

    def counting(function, sizes):
        return lambda rows, *args, **kw: sizes.append(len(rows)) or function(rows, *args, **kw)

    monkeypatch.setattr(sample_models, "fit_student", counting(fit_student, fitted))
    monkeypatch.setattr(_core, "Index", counting(build, indexed))
    monkeypatch.setattr(reading, "_MAX_PAIRS", 2)
    reference = normal_pair(99, m=123)[1]
    pairs = ((normal_pair(seed)[0], reference.copy()) for seed in range(7))
    nk.kl_divergence_batch(pairs, method="nns", df=5, n_jobs=2)
    assert sorted(fitted) == sorted(indexed) == [60] * 7 + [123]


@pytest.mark.parametrize(
    "seed", [lambda: np.random.default_rng(3), lambda: np.random.SeedSequence(3)]
)
def test_each_pair_restarts_from_the_seed(seed):
    x, y = (sample.round(1) for sample in normal_pair(0))
    values = nk.kl_divergence_batch([(x, y)] * 3, method="nn", rng=seed()).values
    assert values.tolist() == [nk.kl_divergence(x, y, method="nn", rng=seed()).value] * 3


def with_bad_pairs():
    x, y = normal_pair(0)
    return [(x, y), (x, y[:, :2]), (x * np.nan, y), (y, x), "xy", (x[:1], y), (x, y, x)]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_collecting_errors_keeps_the_other_pairs(n_jobs):
    pairs = with_bad_pairs()
    result = nk.kl_divergence_batch(pairs, method="nng", on_error="collect", n_jobs=n_jobs)
    assert (
        list(result.errors) == np.flatnonzero(np.isnan(result.values)).tolist() == [1, 2, 4, 5, 6]
    )
    assert "x has 3 columns but y has 2" in str(result.errors[1])
    assert isinstance(result.errors[4], TypeError)
    assert result.values[3] == pytest.approx(nk.kl_divergence(*pairs[3], method="nng").value)
    copy = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(np.asarray(copy), result.values)
    assert "errors=5" in repr(copy)


def test_by_default_the_first_bad_pair_raises(monkeypatch):
    monkeypatch.setattr(reading, "_MAX_PAIRS", 4)
    pairs = [normal_pair(0)] * 5 + with_bad_pairs()
    with pytest.raises(ValueError, match=r"pair 6: x has 3 columns.*collect"):
        nk.kl_divergence_batch(pairs, method="nng")


def test_warnings_are_summarised():
    x, y = (sample * [1, 0, 1] for sample in normal_pair(0))
    with pytest.warns(nk.DroppedColumnsWarning, match="30 of 31 pairs.*pair 1: dropped") as caught:
        nk.kl_divergence_batch([normal_pair(1)] + [(x, y)] * 30, method="nn")
    assert [warning.filename for warning in caught] == [__file__]


def test_intervals_come_with_the_values():
    pair, options = normal_pair(0), {"method": "nng", "confidence_level": 0.9}
    result = nk.kl_divergence_batch([pair], **options)
    assert tuple(result.intervals[0]) == nk.kl_divergence(*pair, **options).interval


def test_an_empty_batch_is_empty():
    assert nk.kl_divergence_batch([]).values.shape == (0,)
    assert nk.pairwise_divergence([]).shape == (0, 0)


def test_memory_does_not_follow_the_length_of_the_stream():
    def peak(count):
        rng = np.random.default_rng(0)
        tracemalloc.start()
        nk.kl_divergence_batch((rng.normal(size=(2, 200, 12)) for _ in range(count)), method="nn")
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2400) < 1.2 * peak(800)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "mmd"}, '"kl", "js"'),
        ({"on_error": "ignore"}, '"raise", "collect"'),
        ({"priors": "sizes"}, "does not apply"),
        ({"client": "cluster"}, "dask.distributed.Client"),
        ({"pairs": 3}, "iterable of"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nk.kl_divergence_batch(**{"pairs": []} | options)


@pytest.mark.parametrize("method", ["auto", "nng"])
def test_pairwise_holds_every_single_call(method):
    samples = [*normal_pair(0, 200, 150), *normal_pair(1, 120, 180)]
    kl = nk.pairwise_divergence(samples, method=method)
    js = nk.pairwise_divergence(iter(samples), measure="js", method=method)
    assert not kl.diagonal().any() and not js.diagonal().any()
    for i, j in zip(*np.triu_indices(4, 1), strict=True):
        x, y = samples[i], samples[j]
        assert kl[i, j] == pytest.approx(nk.kl_divergence(x, y, method=method).value, abs=1e-9)
        assert kl[j, i] == pytest.approx(nk.kl_divergence(y, x, method=method).value, abs=1e-9)
        assert js[i, j] == js[j, i]
        assert js[i, j] == pytest.approx(nk.js_divergence(x, y, method=method).value, abs=1e-9)


def test_pairwise_names_a_bad_sample():
    x, y = normal_pair(0)
    groups = {"north": x, "south": y, "east": x[:1]}
    with pytest.raises(ValueError, match=r"pair \('north', 'east'\): samples\['east'\] has 1"):
        nk.pairwise_divergence(groups, method="nng")
    with pytest.warns(nk.NNKLWarning, match="4 of 6 pairs failed"):
        matrix = nk.pairwise_divergence(groups, method="nng", on_error="collect")
    assert np.isnan(matrix).sum() == 4 and np.isfinite(matrix[:2, :2]).all()


@pytest.mark.parametrize("method", ["nn", "nng"])
def test_edited_records_get_the_single_call_s_warning(method):
    x, y = normal_pair(0, 100, 100, 4)
    edited = x.copy()
    edited[:, 0] += 0.01 * y[:, 0]
    with pytest.warns(nk.UnreliableEstimateWarning, match="same records"):
        result = nk.kl_divergence_batch([(x, y), (x, edited)], method=method)
    assert result.warnings[nk.UnreliableEstimateWarning].tolist() == [1]


def test_pairs_that_run_side_by_side_keep_their_values_and_errors():
    pairs = list(np.random.default_rng(0).normal(size=(4, 2, 400, 8)))
    pairs.insert(2, (pairs[0][0], pairs[0][1][:, :7]))
    result = nk.kl_divergence_batch(pairs, n_jobs=2, on_error="collect")
    assert list(result.errors) == [2]
    singles = [nk.kl_divergence(*pair).value for pair in pairs[:2] + pairs[3:]]
    np.testing.assert_allclose(np.delete(result.values, 2), singles, rtol=0, atol=1e-9)


def test_pairwise_takes_a_groupby():
    rows, keys = np.random.default_rng(0).normal(size=(150, 2)), np.arange(150) % 3
    expected = nk.pairwise_divergence([rows[keys == key] for key in range(3)], method="nn")
    found = nk.pairwise_divergence(pd.DataFrame(rows).groupby(keys), method="nn")
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_groupby_leaves_its_key_out(library):
    rng = np.random.default_rng(0)
    frame = pytest.importorskip(library).DataFrame(
        {"day": np.arange(900) % 3, "a": rng.normal(size=900), "b": rng.normal(size=900)}
    )
    groups = frame.groupby("day") if library == "pandas" else frame.group_by("day")
    assert np.abs(nk.pairwise_divergence(groups, measure="js")).max() < 0.03


def test_one_table_is_not_a_list_of_samples():
    with pytest.raises(TypeError, match=r"one table of shape \(1000000, 8\)"):
        nk.pairwise_divergence(np.broadcast_to(np.arange(8.0), (10**6, 8)))
    rows = np.random.default_rng(0).normal(size=(3, 200))
    np.testing.assert_array_equal(nk.pairwise_divergence(rows), nk.pairwise_divergence(list(rows)))


def test_a_recurring_reference_is_examined_for_dependence_once(monkeypatch):
    rng = np.random.default_rng(0)
    reference = rng.normal(size=(400, 2)).repeat(4, axis=0) + rng.normal(0, 0.3, (1600, 2))
    pairs = [(rng.normal(size=(100, 2)), reference) for _ in range(3)]
    expected = [nk.kl_divergence(x, y).value for x, y in pairs]
    sizes = []

    def examine(rows, *options):
        sizes.append(len(rows))
        return serial_dependence(rows, *options)

    monkeypatch.setattr("nnklcpp._tables.reading.serial_dependence", examine)
    np.testing.assert_allclose(nk.kl_divergence_batch(pairs, n_jobs=1), expected, rtol=1e-12)
    assert sizes.count(len(reference)) == 1
