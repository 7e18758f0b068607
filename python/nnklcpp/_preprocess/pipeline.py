"""The ways in: samples for an estimator, observations for a test, columns for an application."""

from dataclasses import replace
from typing import Any

import numpy as np

from nnklcpp import _core
from nnklcpp._preprocess.cells import core_seed
from nnklcpp._preprocess.columns import Reduced, reduce_columns
from nnklcpp._preprocess.encoder import Encoder
from nnklcpp._preprocess.mixed import Slices, shuffle_codes, spread_mixed
from nnklcpp._preprocess.prepared import Prepared
from nnklcpp._preprocess.projection import Projection
from nnklcpp._preprocess.records import Records, find_records, first_places
from nnklcpp._preprocess.sample import Sample
from nnklcpp._preprocess.scaling import check_range, rescale
from nnklcpp._preprocess.screen import scan_tables, split_like, tied_columns
from nnklcpp._preprocess.support import check_overlap
from nnklcpp._preprocess.ties import TIE_POLICIES, refuse_tied_columns, refuse_ties, warn_of_reading
from nnklcpp._preprocess.units import shared_units
from nnklcpp._runtime.options import check_choice, check_seed
from nnklcpp._runtime.types import Floats, Indices, Seed
from nnklcpp._tables.summary import Summary
from nnklcpp._tables.tables import Table, normalised

_MOST_COPIES = 0.1  # share of the rows, up to which cells can be counted as if there were none


def prepare(
    tables: list[Table],
    *,
    ties: str = "auto",
    rng: Seed = 0,
    min_rows: int = 2,
    keep_ties: bool = False,
    per_column: bool = False,
    check_support: bool = True,
    blind: bool = True,
    projection: Projection | None = None,
    threads: int = 1,
) -> Prepared:
    """Prepare one or more samples with the same columns.

    Parameters
    ----------
    tables
        The validated samples.
    ties, rng
        The user's options, which are checked here.
    min_rows
        The rows that the estimator needs in each sample. Merging never leaves fewer. A table that
        has fewer to begin with is for the caller to refuse.
    keep_ties
        Leave ties alone, for an estimator that takes no distances.
    per_column
        Let each column have its own scale, for an estimator that ignores units.
    check_support
        Whether to warn that the KL may be infinite; pointless for a bounded divergence.
    blind
        Lay out categories without looking at which sample a row is in, as permutation tests need.
    projection
        The one that the tables have been through, for the encoder and the diagnostics.
    """
    check_choice(ties, "ties", TIE_POLICIES)
    rng = check_seed(rng)
    reduced = reduce_columns(tables, per_column, threads)
    columns, scan = reduced.columns, reduced.scan
    facts: dict[str, Any] = {
        "omitted_rows": [table.n_input - len(table.rows) for table in tables],
        "dropped_columns": sorted(set(range(tables[0].rows.shape[1])) - set(columns.tolist())),
        "spread_columns": [],
        "merged_copies": [0] * len(tables),
        "shared_rows": 0,
        "atoms": 0,
    }
    if projection is not None:
        facts |= projection.diagnostics
    points = [table.rows for table in reduced.tables]
    encoder = Encoder(columns, reduced.shift, reduced.scale, projection=projection)
    is_tied = not keep_ties and (scan.tied or scan.first_identical is not None)
    if len(columns) and (is_tied or tables[0].is_mixed):
        if ties == "raise":
            refuse_ties(reduced.tables, columns, scan.first_identical)
        records = None
        if scan.first_identical is not None:
            records = find_records(reduced.tables, scan.first_identical, ties, max(min_rows, 2))
            warn_of_reading(reduced.tables, records, ties)
        spread, encoder = _spread(reduced, records, encoder, core_seed(rng), blind, threads)
        prepared = _assemble(tables, spread, records, encoder, facts)
    else:
        samples = [Sample(t.rows, t.weights, None, None, t.summary) for t in reduced.tables]
        prepared = Prepared(tables, samples, columns, encoder, facts, points[0][:0])
    if any(table.dependence is not None for table in tables):
        samples = list(map(Sample.with_units, prepared.samples, shared_units(tables)))
        prepared = replace(prepared, samples=samples)
    if check_support and len(tables) > 1 and all(len(t.rows) >= min_rows for t in tables):
        check_overlap(prepared, reduced)
    return prepared


def pool_observations(
    tables: list[Table], ties: str, min_rows: int
) -> tuple[Table, Indices, Indices]:
    """Find the copies among all rows without looking at their sample, as permutation tests need.

    Gives the stacked table with rounding noise merged, its informative columns, and for each row a
    number that only its copies share. The numbers count up from 0 in order of appearance.
    """
    check_choice(ties, "ties", TIE_POLICIES)
    tables = scan_tables(tables)[0]
    rows = np.concatenate([table.rows for table in tables])
    argument = " stacked on ".join(table.argument for table in tables)
    pooled = replace(tables[0].with_rows(rows), argument=argument)
    reduced = reduce_columns([pooled], per_column=True)
    first_identical = reduced.scan.first_identical
    if ties == "raise" and len(reduced.columns):
        refuse_ties(reduced.tables, reduced.columns, first_identical)
    if first_identical is None or not len(reduced.columns):
        return pooled, reduced.columns, np.arange(len(rows))
    records = find_records(reduced.tables, first_identical, ties, min_rows)
    warn_of_reading(tables, records, ties)
    return pooled, reduced.columns, records.observations(tables if ties == "auto" else [pooled])


def prepare_columns(
    table: Table, *, ties: str = "auto", rng: Seed = 0, per_column: bool = False
) -> Floats:
    """Rescale a series or a table of candidates and spread its ties, one column at a time.

    Every row and column keeps its place, and nothing warns. No column of the result repeats a
    value, so any choice of columns has distinct rows; a constant column becomes noise. The options
    are those of `prepare`, but rows are never merged.
    """
    check_choice(ties, "ties", TIE_POLICIES)
    rng = check_seed(rng)
    if ties == "raise" and (refused := tied_columns(table)):
        refuse_tied_columns(table, np.array(refused))
    [table], scan = scan_tables([shuffle_codes(table, rng)])
    check_range([table], scan.extreme)
    [table], shift, scale = rescale([table], per_column=per_column, ends=(scan.low, scan.high))
    if not scan.repeating:
        return table.rows
    # Noise in a constant column must not drown the columns that do vary.
    extents = (scan.high - shift) * scale - (scan.low - shift) * scale
    lone_width = min(extents[extents > 0].tolist(), default=1.0)
    return _core.spread_ties(table.rows.copy(), scan.repeating, core_seed(rng), True, lone_width)[0]


def _spread(
    reduced: Reduced,
    records: Records | None,
    encoder: Encoder,
    seed: int,
    blind: bool,
    threads: int,
) -> tuple[Floats, Encoder]:
    """Distinct, continuous coordinates for each record, and the encoder that gives such."""
    given = reduced.given
    if given[0].is_mixed:
        pooled = np.concatenate([encoder.rescaled(table) for table in given])
    else:
        pooled = np.concatenate([table.rows for table in reduced.tables])
    record_of = np.arange(len(pooled)) if records is None else records.record_of
    has_chance_ties = records is not None and len(records.source) > len(records.is_crowded)
    if records is not None and len(records.source) < len(pooled):
        pooled = pooled.take(records.source, axis=0)
    columns = encoder.columns.tolist()
    levels = {at: given[0].levels[j] for at, j in enumerate(columns) if j in given[0].levels}
    numeric = [at for at in reduced.scan.repeating if at not in levels]
    pooled, cells, seed = _core.spread_ties(pooled, numeric, seed, has_chance_ties, 1.0, threads)
    slices: dict[int, Slices] = {}
    in_pattern: list[int] = []
    if given[0].is_mixed:
        by_sample = [] if blind else split_like(record_of, given)
        members = [np.flatnonzero(np.bincount(own)) for own in by_sample]
        generator = np.random.default_rng(seed)
        pooled, slices, in_pattern = spread_mixed(pooled, levels, members, generator)
    return pooled, replace(encoder, cells=cells, slices=slices, in_pattern=in_pattern)


def _assemble(
    tables: list[Table],
    spread: Floats,
    records: Records | None,
    encoder: Encoder,
    facts: dict[str, Any],
) -> Prepared:
    """Hand the records out to the samples and the atoms, and note what was done."""
    columns = encoder.columns
    places = sorted({*encoder.cells, *encoder.slices} - {len(columns)})
    facts["spread_columns"] = columns[places].tolist()
    if encoder.in_pattern:
        columns = np.append(columns, tables[0].rows.shape[1])
    cells = None if records is None else split_like(records.group_of, tables)
    is_forced = records is not None and records.is_forced
    if records is None or len(spread) == len(records.record_of):
        parts = zip(split_like(spread, tables), tables, strict=True)
        samples = [Sample(own, table.weights, None, None, Summary(own)) for own, table in parts]
        return Prepared(
            tables, samples, columns, encoder, facts, spread[:0], False, cells, is_forced
        )
    samples, atoms = [], np.flatnonzero(records.is_atom)
    for at, record_of in enumerate(split_like(records.record_of, tables)):
        is_point = ~records.is_atom[record_of]
        is_first = first_places(record_of)[record_of] == np.arange(len(record_of))
        units = record_of[is_point & is_first]
        point_of = np.empty(len(spread), dtype=np.int64)
        point_of[np.concatenate([units, atoms])] = np.arange(len(units) + len(atoms))
        inverse = point_of[record_of]
        points = spread.take(units, axis=0)
        weights = np.bincount(inverse, tables[at].weights)[: len(units)].astype(np.float64)
        samples.append(Sample(points, normalised(weights), units, inverse, Summary(points)))
        facts["merged_copies"][at] = int(np.count_nonzero(is_point)) - len(units)
    facts["atoms"] = len(atoms)
    facts["shared_rows"] = sum(len(own.points) for own in samples) + len(atoms) - len(spread)
    if sum(facts["merged_copies"]) > _MOST_COPIES * len(records.record_of):
        cells = None
    return Prepared(
        tables, samples, columns, encoder, facts, spread[atoms], records.nested, cells, is_forced
    )
