"""Everything that lets the pickles and files of earlier releases open.

A pickle names the classes of the objects in it, private ones too. `keep_released_names` puts a
stand-in, which only holds the fields, wherever such a class has since been moved or removed. The
public object that holds them then passes its state through an ``upgrade_`` function of this module
in its ``__setstate__``, which builds today's objects from those fields.

A released dataclass may also change its fields in place, since unpickling just fills its
``__dict__``. A released NamedTuple is rebuilt by position, so other fields need a new name.
"""

import sys
from collections import namedtuple
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

from nnklcpp._models.ensemble import LogRatio, Stack
from nnklcpp._models.ratio import SmoothRatio

# Pickles of release 0.1.0 look for the public classes in these modules.
_MODULES_OF_PUBLIC_CLASSES = (
    "_batch",
    "_batch.tally",
    "_changes",
    "_changes.results",
    "_columns",
    "_columns.result",
    "_results",
    "_selection",
    "_selection.result",
    "_selection.selector",
    "_two_sample",
    "_two_sample.api",
    "_warnings",
)

# The private classes in pickles of release 0.2.0: dataclasses, and NamedTuples with their fields.
RELEASED_DATACLASSES = (
    "_estimators.corrected.RatioFit",
    "_estimators.corrected.Stack",
    "_models.densities.Densities",
    "_models.learners.Learner",
    "_models.ratio.SmoothRatio",
    "_preprocess.encoder.Encoder",
    "_preprocess.projection.Projection",
    "_tables.tables.Table",
    "_tasks.density_ratio.model.RatioModel",
    "_tasks.drift.events.Margin",
)
RELEASED_TUPLES = {
    "_models.densities.Stacked": "points sizes weights folds",
    "_models.features.Features": "quantiles orders pairs",
    "_models.mixtures.Mixtures": "log_weights means factors",
    "_models.warp.Transform": "columns matrix log_determinant",
    "_preprocess.filling.Copula": "ordered precision",
    "_preprocess.mixed.Slices": "labels start width unit",
    "_preprocess.projection.Components": "median typical mean axes explained",
    "_tasks.drift.events.Profile": "margins companions pairs tables",
    "_tasks.drift.limits.Limits": "usual reference_size tolerance critical largest_size",
    "_tasks.drift.novelty.Novelty": "centre scale points limits",
    "_tasks.drift.schema.Schema": "given skipped names kinds labels",
    "_tasks.drift.storage.Fitted": "schema profile novelty limits",
}


def keep_released_names() -> None:
    """Let pickle find a class under every name that a release has written."""
    for name in _MODULES_OF_PUBLIC_CLASSES:
        sys.modules[f"nnklcpp.{name}"] = sys.modules["nnklcpp"]
    for path in (*RELEASED_DATACLASSES, *RELEASED_TUPLES):
        module_name, _, name = f"nnklcpp.{path}".rpartition(".")
        module = _present_or_empty(module_name)
        if not hasattr(module, name):
            setattr(module, name, _stand_in(name, RELEASED_TUPLES.get(path)))


def _present_or_empty(module_name: str) -> ModuleType:
    try:
        return import_module(module_name)
    except ModuleNotFoundError:
        return sys.modules.setdefault(module_name, ModuleType(module_name))


def _stand_in(name: str, tuple_fields: str | None) -> type:
    return type(name, (), {}) if tuple_fields is None else namedtuple(name, tuple_fields)


def upgrade_density_ratio(state: dict[str, Any]) -> dict[str, Any]:
    """The state of a `DensityRatio` of release 0.2.0, without its training rows."""
    if not any(hasattr(model.fit, "held_out") for model in state.get("_models", [])):
        return state
    models = [replace(model, fit=model.fit and _log_ratio(model.fit)) for model in state["_models"]]
    return state | {"_models": models}


def _log_ratio(fit: Any) -> LogRatio:
    old = fit.smooth
    smooth = SmoothRatio(
        old.densities.transform, old.densities.mixtures, old.features, old.coefficients, old.offset
    )
    return LogRatio(smooth, fit.stack and Stack(**vars(fit.stack)))
