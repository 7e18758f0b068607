"""A program written against release eabfabd. Never adapt it to a later interface.

Run under that release, it wrote the files in the folder of the same name.
"""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np

import nnklcpp as nk

STORED = Path(__file__).parent / "eabfabd"
PAPER_METHODS = ("nn", "nng", "gaussian", "wkv")


def samples():
    rng = np.random.default_rng(20)
    return rng.normal(size=(120, 3)), rng.gamma(4, 0.5, size=(90, 3)) - 1.5


def labelled():
    rows, labels = np.random.default_rng(21).normal(size=(150, 5)), np.arange(150) % 3
    rows[:, 2] += 2 * labels
    return rows, labels


def series():
    return np.random.default_rng(22).normal(np.repeat([0.0, 5.0], 80))


def paper_values():
    """What the paper's methods give on tie-free rows. These do not change between releases."""
    (x, y), values = samples(), {}
    for method in PAPER_METHODS:
        for k in (None, 3) if method.startswith("nn") else (None,):
            options, name = {"method": method, "k": k}, f"{method} k={k}"
            values[f"kl {name}"] = nk.kl_divergence(x, y, **options).pointwise
            values[f"batch {name}"] = nk.kl_divergence_batch([(x, y), (y, x)], **options).values
            values[f"scores {name}"] = nk.change_scores(
                series(), window=30, embed=2, step=20, **options
            ).scores
            if method != "wkv":
                values[f"information {name}"] = nk.mutual_information(*labelled(), **options).value
                for priors in ("equal", "sizes"):
                    result = nk.js_divergence(x, y, priors=priors, **options)
                    values[f"js {name} {priors}"] = result.value
    values["entropy"] = nk.entropy(x, method="nn", k=2).value
    values["metrics"] = nk.local_metrics(x, y)[:3]
    return {name: np.ravel(value)[:10].tolist() for name, value in values.items()}


def results():
    """One object of each class that users could pickle."""
    x, y = samples()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pairs = [(x, y), (x, y + 50), (x, y[:, :2])]
        batch = nk.kl_divergence_batch(pairs, on_error="collect")
    return {
        "DivergenceResult": nk.kl_divergence(x, y, confidence_level=0.9),
        "BatchResult": batch,
        "TwoSampleResult": nk.two_sample_test(x, y, n_resamples=19),
        "ColumnComparison": nk.compare_columns(x, y, n_resamples=19),
        "ChangeScores": nk.change_scores(series(), step=10),
        "ChangePoints": nk.detect_changes(series()),
        "SelectionResult": nk.select_features(*labelled(), 2),
        "JSFeatureSelector": nk.JSFeatureSelector(2).fit(*labelled()),
    }


def interface():
    """Each public callable's parameters: name, kind and default."""
    from inspect import signature

    modules = {"": nk, "plot.": nk.plot, "reference.": nk.reference}
    items = {p + name: getattr(m, name) for p, m in modules.items() for name in m.__all__}
    return {
        name: [[p.name, p.kind.name, repr(p.default)] for p in signature(item).parameters.values()]
        for name, item in items.items()
        if callable(item) and not name.endswith("Warning")
    }


def diagnostics_keys():
    x, y = samples()
    calls = {
        "kl": nk.kl_divergence(x, y, confidence_level=0.9, n_components=2),
        "nng": nk.kl_divergence(x, y, method="nng"),
        "js": nk.js_divergence(x, y),
        "information": nk.mutual_information(*labelled()),
        "entropy": nk.entropy(x),
        "density": nk.kl_to_density(x, lambda rows: -(rows**2 + np.log(2 * np.pi)).sum(1) / 2),
        "selection": nk.select_features(*labelled(), 2),
    }
    return {name: sorted(result.diagnostics) for name, result in calls.items()}


def plain_fields(stored):
    """The numbers and words that an object holds, as JSON would give them back."""
    fields = {name: value for name, value in vars(stored).items() if name != "result_"}
    fields |= {"warnings": {k.__name__: v for k, v in fields.get("warnings", {}).items()}}
    return json.loads(json.dumps(fields, default=lambda v: getattr(v, "tolist", v.__str__)()))


if __name__ == "__main__":
    objects = results()
    for name, stored in objects.items():
        (STORED / f"{name}.pickle").write_bytes(pickle.dumps(stored))
    facts = {
        "values": paper_values(),
        "interface": interface(),
        "diagnostics": diagnostics_keys(),
        "fields": {name: plain_fields(stored) for name, stored in objects.items()},
    }
    (STORED / "facts.json").write_text(json.dumps(facts))
