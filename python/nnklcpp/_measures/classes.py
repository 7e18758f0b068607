"""The information between rows and their class labels: the divergence of the classes."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from nnklcpp._measures.driver import Measure, estimate
from nnklcpp._measures.measures import JS
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._runtime.settings import Settings
from nnklcpp._runtime.types import Indices
from nnklcpp._tables.labels import check_classes, pool_rare_classes
from nnklcpp._tables.tables import Table


def class_information(
    x: Table, labels: Table, settings: Settings, measure: Measure = JS
) -> DivergenceResult:
    """Of a table and its column of labels. Labels that occur once count as one class."""
    check_classes(labels)
    codes, members = pool_rare_classes(labels.rows[:, 0], labels.counts, fewest=2)
    names = [tuple(labels.levels[0][int(code)] for code in pooled) for pooled in members]
    classes = [name[0] if len(name) == 1 else name for name in names]
    return estimate_information(x, codes, classes, settings, measure)


def estimate_information(
    table: Table,
    codes: Indices,
    classes: list[Hashable],
    settings: Settings,
    measure: Measure = JS,
) -> DivergenceResult:
    """The divergence of the classes of validated rows, with one code for each row."""
    tables = [table.subset(codes == code, f"class {name!r}") for code, name in enumerate(classes)]
    priors = np.bincount(codes, table.weights) / len(codes)
    measure = replace(measure, coefficients=lambda tables: priors, classes_of=table)
    result = estimate(measure, tables, settings)
    facts = {"classes": classes, "omitted_rows": [table.n_input - len(codes)]}
    return replace(result, diagnostics=result.diagnostics | facts)
