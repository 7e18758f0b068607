"""What `explain` returns, and how it is printed, drawn and written."""

import os
import textwrap
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from nnklcpp._display import page, wording
from nnklcpp._measures.results import DivergenceResult
from nnklcpp._runtime.archive import plain
from nnklcpp._runtime.public import public
from nnklcpp._subgroups.subgroup import Heading, Subgroup, subgroup_table
from nnklcpp._tasks.explain.copies import Copies
from nnklcpp._tasks.explain.distributions import Distributions
from nnklcpp._tasks.explain.drawing import draw_explanation
from nnklcpp._tasks.explain.effect import Effect

_TITLE = "How the new table differs from the reference"
_LINE_WIDTH = 100
_FRAME_COLUMNS = ["rule", "change", "column", "x_share", "y_share", "pvalue"]


@public
@dataclass(frozen=True, eq=False)
class Explanation:
    """Where two tables differ. It prints as a short report, and shows as a page in a notebook.

    Attributes
    ----------
    divergence : DivergenceResult
        The Jensen-Shannon divergence of all columns but the target, in nats.
    columns : dict
        Each column's share of that, the largest first. The shares add up to the divergence, and a
        column that merely follows another has next to none.
    ties : list of tuple
        Columns that split a share evenly, because the data cannot tell which of them changed.
    subgroups : list of Subgroup
        The significant ones, the strongest first; at most 10.
    effect : Effect or None
        The change in the mean of the target, if there is one.
    copies : Copies or None
        How many rows the tables share, repeat or nearly copy. None for rows with `counts`, and
        for a source of which only a sample was held.
    x_size, y_size : int
        The number of observations in each table.
    alpha : float
        The level at which subgroups were reported.
    """

    divergence: DivergenceResult
    columns: dict[Hashable, float]
    ties: list[tuple[Hashable, ...]]
    subgroups: list[Subgroup]
    effect: Effect | None
    copies: Copies | None
    x_size: int
    y_size: int
    alpha: float
    _differs: bool = field(default=False, repr=False)  # in the target or in the other columns
    _leading: list[Distributions] = field(default_factory=list, repr=False)

    @property
    def verdict(self) -> str:
        """The answer in a sentence or two."""
        sizes = f"{self.x_size:,} new rows against {self.y_size:,}"
        facts = f"JS divergence {self.divergence.value:z.4f} nats; {sizes}"
        if self._differs:
            text = f"The tables differ ({facts})."
        else:
            text = f"No subgroup or column stands out at alpha = {self.alpha:g} ({facts})."
            if self._leading:
                text += " The rows depend on each other, so the changes below may be chance."
        if self.copies is not None and self.copies.is_copied:
            share = (self.copies.shared + self.copies.near) / self.copies.x_rows
            text += f" {wording.percent(share)} of the new rows copy the reference's, or nearly."
        return text

    def to_frame(self) -> Any:
        """The subgroups as a pandas data frame, one in each row."""
        import pandas as pd

        rows = [[getattr(subgroup, name) for name in _FRAME_COLUMNS] for subgroup in self.subgroups]
        return pd.DataFrame(rows, columns=_FRAME_COLUMNS)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON, with no entry for each row and no value that only a few rows share."""
        return {
            "verdict": self.verdict,
            "divergence": float(self.divergence),
            "x_size": self.x_size,
            "y_size": self.y_size,
            "alpha": self.alpha,
            "subgroups": [subgroup.to_dict() for subgroup in self.subgroups],
            "columns": {str(name): share for name, share in self.columns.items()},
            "ties": [[plain(name) for name in tie] for tie in self.ties],
            "effect": None if self.effect is None else self.effect.to_dict(),
            "copies": None if self.copies is None else self.copies.to_dict(),
        }

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report as one page that needs no other file. With `path`, it is written there too."""
        return page.write_page(path, _TITLE, self._repr_html_())

    def plot(self, *, top: int = 8, axes: Any = None) -> Any:
        """Draw the subgroups, the columns' shares and the leading column's two distributions.

        Parameters
        ----------
        top : int
            The most subgroups, and the most columns, to show.
        axes : three matplotlib.axes.Axes, optional
            Where to draw them. The default is a new figure.

        Returns
        -------
        ndarray of matplotlib.axes.Axes
        """
        return draw_explanation(self.subgroups, self.columns, self._leading, top, axes)

    def __repr__(self) -> str:
        lines = textwrap.wrap(self.verdict, _LINE_WIDTH)
        if self.effect is not None:
            lines += textwrap.wrap(str(self.effect), _LINE_WIDTH)
        if self.subgroups:
            lines += ["", "Subgroups"]
            lines += [f"{rank:3}. {subgroup}" for rank, subgroup in enumerate(self.subgroups, 1)]
        if self._leading:
            width = max(len(column.title) for column in self._leading)
            lines += ["", "Columns, by their share of the divergence"]
            lines += [f"{self._share(c):>6}  {c.title:{width}}  {c.change}" for c in self._leading]
            lines += [f"  {sentence}" for sentence in self._tie_sentences()]
        if self.copies is not None:
            lines += ["", *textwrap.wrap(str(self.copies), _LINE_WIDTH)]
        return "\n".join(lines)

    def _repr_html_(self) -> page.Html:
        blocks = []
        if self.effect is not None:
            blocks += [page.heading("Does it matter?"), page.paragraph(str(self.effect))]
        if self.subgroups:
            blocks += [
                page.heading("Subgroups"),
                subgroup_table(self.subgroups),
                page.note("The p-values allow for all the rules that were searched."),
            ]
        if self._leading:
            blocks += [page.heading("Columns"), *map(page.paragraph, self._tie_sentences())]
            blocks.append(page.figures(map(self._figure, self._leading)))
        if self.copies is not None:
            blocks += [page.heading("Copied rows"), page.paragraph(str(self.copies))]
        is_copied = self.copies is not None and self.copies.is_copied
        is_alarm = self._differs or is_copied
        return page.report(_TITLE, self.verdict, blocks, is_alarm=is_alarm)

    def _figure(self, column: Distributions) -> page.Html:
        return page.figure(
            f"{column.title}: {self._share(column)} of the divergence",
            page.paragraph(column.change),
            page.bars(column.labels, {"new": column.x_shares, "reference": column.y_shares}),
        )

    def _share(self, column: Distributions) -> str:
        return wording.percent(abs(self.columns[column.name] / (self.divergence.value or 1)))

    def _tie_sentences(self) -> list[str]:
        shown = {column.name for column in self._leading}
        return [
            "The data cannot tell these apart, so they split a share: "
            + ", ".join(Heading(name).title for name in tie)
            for tie in self.ties
            if shown.intersection(tie)
        ]
