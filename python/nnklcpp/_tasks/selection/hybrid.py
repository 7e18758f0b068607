"""The default: a regression proposes, and neighbours overrule it when they have the evidence.

With few rows the largest of thousands of neighbour estimates is mostly noise, while a regression
is steady but blind to interactions. Both are asked at each step. The neighbours' favourite is taken
if its lead over the model's is large beside its standard error. As rows grow that margin vanishes,
and the choice is the neighbours'.

Where rows depend on each other, any column that is steady within a group seems to predict the
target. So no row votes within its own group, and the regression's gains are charged for the luck
that so few groups allow.
"""

import math

import numpy as np

from nnklcpp._models.folds import FOLDS
from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.types import Floats, Indices
from nnklcpp._tables.ranks import normal_scores
from nnklcpp._tasks.selection.candidates import Candidates
from nnklcpp._tasks.selection.categories import Category
from nnklcpp._tasks.selection.models import CurveModel, RidgeModel, standardised_scores
from nnklcpp._tasks.selection.search import Choices, ForwardSearch
from nnklcpp._tasks.selection.votes import Votes, to_tiles

# Votes cost the square of the rows. The model sees them all.
MAX_VOTING_ROWS = 5000
_MAX_VOTERS = 30  # more would steady the estimate, but blur it and cost time
_TERMS_AT_ONCE = 1 << 18  # bounds the memory


def by_hybrid(search: ForwardSearch) -> Choices:
    """It works on normal scores, so no increasing map of a column changes the choice."""
    search.merge_copies()
    generator = make_generator(search.settings.rng)
    rows, model = _scores_and_model(search.candidates, generator)
    codes = search.candidates.codes
    units = search.candidates.units
    if len(rows) > MAX_VOTING_ROWS:
        drawn = generator.choice(len(rows), MAX_VOTING_ROWS, replace=False)
        rows = rows[drawn]
        codes = codes[drawn]
        units = None if units is None else units[drawn]
    if search.k is None or search.k >= len(rows):  # Copies may have gone.
        search.k = min(round(math.sqrt(len(rows) / 2)), _MAX_VOTERS)
    votes = Votes(codes, search.k, search.settings.threads, units)
    chosen_by: list[str] = []
    search.diagnostics |= {"voting_rows": len(rows), "chosen_by": chosen_by}

    tiles = to_tiles(rows.astype(np.float32))
    row_seconds = 1e-7 * len(rows) + 2e-10 * tiles.size * (search.k + 4)
    rows_at_once = max(search.settings.threads, _TERMS_AT_ONCE // tiles[:, 0].size)
    score = 0.0
    while True:
        known = rows.take(search.chosen, axis=1)
        totals = np.zeros(tiles[:, 0].size)
        for part in search.chunks(len(rows), row_seconds, rows_at_once):
            for terms in votes.terms(known, tiles, part):
                totals += terms  # row by row, so that the cuts do not change the rounding
        gains = model.gains()
        proposed = search.best(gains)
        best = search.best(totals)
        if best != proposed:
            pair = to_tiles(rows[:, [best, proposed]].astype(np.float32))
            leads = votes.terms(known, pair, slice(0, len(rows)))[:, :2] @ [1, -1]
            # The neighbours' favourite is the luckiest of many, so the margin grows with them.
            margin = max(math.log(len(search.offered)), model.margin(gains[proposed]))
            if leads.sum() <= math.sqrt(margin) * _standard_error_of_sum(leads, units):
                best = proposed
        chosen_by.append("model" if best == proposed else "neighbours")
        # Votes blur as columns are added, but more columns cannot tell less.
        score = max(score, float(totals[best]) / len(rows), model.add(best))
        yield best, score


def _scores_and_model(
    candidates: Candidates, generator: np.random.Generator
) -> tuple[Floats, RidgeModel | CurveModel]:
    """Every column as standardised normal scores, and the regression on them."""
    table = candidates.table
    rows = standardised_scores(table.rows)
    target = None
    if candidates.target is not None:
        target = normal_scores(candidates.target)
        target = (target - target.mean()) / target.std()
    categories = {}
    if table.levels:
        units = np.arange(len(rows)) if candidates.units is None else candidates.units
        folds = generator.permutation(units.max() + 1) % FOLDS
        categories = {j: Category(table.rows[:, j], units, folds) for j in table.levels}
    for column, category in categories.items():
        values = category.encoded(
            candidates.standardised_indicators() if target is None else [target]
        )
        if values is not None:
            rows[:, [column]] = standardised_scores(values[:, None])
    if target is None:
        return rows, RidgeModel(rows, candidates)
    return rows, CurveModel(rows, target, candidates, categories)


def _standard_error_of_sum(values: Floats, units: Indices | None) -> float:
    errors = values - values.mean()
    return float(np.linalg.norm(errors if units is None else np.bincount(units, errors)))
