"""The default: a regression proposes, and neighbours overrule it when they have the evidence.

With few rows the largest of thousands of neighbour estimates is mostly noise, while a regression
is steady but blind to interactions. Both are asked at each step. The neighbours' favourite is taken
if its lead over the model's is large beside its standard error. As rows grow that margin vanishes,
and the choice is the neighbours'.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.types import Floats
from nnklcpp._tables.convert import row_blocks
from nnklcpp._tasks.selection.models import CurveModel, RidgeModel
from nnklcpp._tasks.selection.search import Choices, ForwardSearch
from nnklcpp._tasks.selection.votes import Votes, to_tiles

# Votes cost the square of the rows. The model sees them all.
MAX_VOTING_ROWS = 5000
_MAX_VOTERS = 30  # more would steady the estimate, but blur it and cost time
_TERMS_AT_ONCE = 1 << 18


def by_hybrid(search: ForwardSearch) -> Choices:
    """It works on normal scores, so no increasing map of a column changes the choice."""
    search.merge_copies()
    data, settings = search.data, search.settings
    rows, codes, chosen_by = normal_scores(data.table.rows), data.codes, list[str]()
    model: RidgeModel | CurveModel
    if data.target is None:
        model = RidgeModel(rows, data)
    else:
        model = CurveModel(rows, normal_scores(data.target[:, None])[:, 0])
    if len(rows) > MAX_VOTING_ROWS:
        drawn = make_generator(settings.rng).choice(len(rows), MAX_VOTING_ROWS, replace=False)
        rows, codes = rows[drawn], codes[drawn]
    if (k := settings.k) is None or k >= len(rows):  # copies may have gone
        k = min(round(math.sqrt(len(rows) / 2)), _MAX_VOTERS)
    search.settings = replace(settings, k=k)
    search.diagnostics |= {"voting_rows": len(rows), "chosen_by": chosen_by}
    votes, tiles = Votes(codes, k, settings.threads), to_tiles(rows.astype(np.float32))
    row_seconds = 1e-7 * len(rows) + 2e-10 * tiles.size * (k + 4)
    most = max(settings.threads, _TERMS_AT_ONCE // tiles[:, 0].size)
    while True:
        base, totals = rows.take(search.chosen, axis=1), np.zeros(tiles[:, 0].size)
        for part in search.chunks(len(rows), row_seconds, most):
            for terms in votes.terms(base, tiles, part):
                totals += terms  # row by row, so that the cuts do not change the rounding
        gains = model.gains()
        best, proposed = search.best(totals), search.best(gains)
        if best != proposed:
            pair = to_tiles(rows[:, [best, proposed]].astype(np.float32))
            lead = votes.terms(base, pair, slice(0, len(rows)))[:, :2] @ [1, -1]
            # The neighbours' favourite is the luckiest of many, so the margin grows with them.
            # A curve's gain is a squared z-score, which their lead must match as well.
            margin = max(
                math.log(len(search.offered)), 0 if data.target is None else gains[proposed]
            )
            if lead.mean() <= math.sqrt(margin / len(lead)) * lead.std():
                best = proposed
        chosen_by.append("model" if best == proposed else "neighbours")
        yield best, max(float(totals[best]) / len(rows), model.add(best))


def normal_scores(rows: Floats) -> Floats:
    """Each column's mid-ranks as Gaussian quantiles, standardised."""
    from scipy.stats import rankdata

    scores = np.empty_like(rows)
    for block in row_blocks(rows.T):
        part = ndtri((rankdata(rows[:, block], axis=0) - 0.5) / len(rows))
        deviations = part.std(axis=0)
        scores[:, block] = (part - part.mean(axis=0)) / np.where(deviations > 0, deviations, 1)
    return scores
