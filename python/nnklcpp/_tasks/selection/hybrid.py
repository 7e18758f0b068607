"""The default: a regression proposes, and neighbours overrule it when they have the evidence.

With few rows the largest of thousands of neighbour estimates is mostly noise, while a regression
is steady but blind to interactions. Both are asked at each step. The neighbours' favourite is taken
if its lead over the model's is large beside its standard error. As rows grow that margin vanishes,
and the choice is the neighbours'.
"""

import math
from dataclasses import replace

import numpy as np

from nnklcpp._runtime.options import make_generator
from nnklcpp._runtime.parallel import chunks
from nnklcpp._runtime.types import Floats, Indices, Singles
from nnklcpp._tables.convert import row_blocks
from nnklcpp._tasks.selection.criterion import Criterion
from nnklcpp._tasks.selection.ridge import QuadraticModel
from nnklcpp._tasks.selection.votes import Votes, to_tiles

# The ridge penalty is this times log(columns) / rows, which sizes the largest chance correlation.
_PENALTY = 20.0
# Votes cost the square of the rows. The model sees them all.
MAX_VOTING_ROWS = 5000
_TERMS_AT_ONCE = 1 << 18


def default_k(n_rows: int) -> int:
    """More voters steady the estimate, but blur it and cost time."""
    return min(round(math.sqrt(n_rows / 2)), 30)


class Hybrid(Criterion):
    """It works on normal scores, so no increasing map of a column changes the choice."""

    def prepare(self) -> None:
        self.merge_copies()
        rows, codes = normal_scores(self.data.table.rows), self.data.codes
        penalty = _PENALTY * math.log(1 + rows.shape[1]) / len(rows)
        self._model = QuadraticModel(rows, self.data, penalty)
        if len(rows) > MAX_VOTING_ROWS:
            drawn = make_generator(self.settings.rng).choice(
                len(rows), MAX_VOTING_ROWS, replace=False
            )
            rows, codes = rows[drawn], codes[drawn]
        self._rows, self._tiles = rows, to_tiles(rows.astype(np.float32))
        if self.settings.k is None or self.settings.k >= len(rows):  # copies may have gone
            self.settings = replace(self.settings, k=default_k(len(rows)))
        self._votes = Votes(codes, self.settings.neighbours, self.settings.threads)
        self.diagnostics |= {"voting_rows": len(rows), "chosen_by": []}

    def choose(self, chosen: list[int], offered: Indices) -> tuple[int, float]:
        base = self._rows.take(chosen, axis=1)
        values = self._information(base)
        proposed = best = int(offered[self._model.gains()[offered].argmax()])
        rival = int(offered[values[offered].argmax()])
        if rival != proposed and self._leads(base, rival, proposed, len(offered)):
            best = rival
        self._model.add(best)
        self.diagnostics["chosen_by"].append("model" if best == proposed else "neighbours")
        return best, float(values[best])

    def _information(self, base: Floats) -> Floats:
        n_rows, width = len(base), self._tiles[:, 0].size
        total, most = np.zeros(width), max(self.settings.threads, _TERMS_AT_ONCE // width)
        for chunk in self.chunks(n_rows, self._row_seconds(self._tiles)):
            for start in range(chunk.start, chunk.stop, most):
                part = slice(start, min(start + most, chunk.stop))
                for terms in self._votes.terms(base, self._tiles, part):
                    total += terms  # row by row, so that the cuts do not change the rounding
        return total / n_rows

    def _leads(self, base: Floats, rival: int, proposed: int, n_offered: int) -> bool:
        tiles = to_tiles(self._rows[:, [rival, proposed]].astype(np.float32))
        parts = chunks(len(base), self.settings.threads, self._row_seconds(tiles))
        terms = np.vstack([self._votes.terms(base, tiles, part) for part in parts])
        lead = terms[:, 0] - terms[:, 1]
        # The rival is the luckiest of many, so the margin grows with their number.
        return lead.mean() > math.sqrt(math.log(n_offered) / len(lead)) * lead.std()

    def _row_seconds(self, tiles: Singles) -> float:
        return 1e-7 * len(self._rows) + 2e-10 * tiles.size * (self.settings.neighbours + 4)


def normal_scores(rows: Floats) -> Floats:
    """Each column's mid-ranks as Gaussian quantiles, standardised."""
    from scipy.special import ndtri
    from scipy.stats import rankdata

    scores = np.empty_like(rows)
    for block in row_blocks(rows.T):
        part = ndtri((rankdata(rows[:, block], axis=0) - 0.5) / len(rows))
        deviations = part.std(axis=0)
        scores[:, block] = (part - part.mean(axis=0)) / np.where(deviations > 0, deviations, 1)
    return scores
