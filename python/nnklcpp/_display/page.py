"""One self-contained HTML page, put together from blocks.

Every block escapes the text that it is given, so a user's label is never markup. Charts are plain
HTML and CSS: they need no Matplotlib, their labels wrap, and the browser supplies the fonts.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path

from nnklcpp._display.wording import percent


class Html(str):
    """Text that is markup already."""


# All rules lie under .nk, so that a report leaves the rest of a notebook alone.
_STYLE = """
.nk{font:15px/1.45 system-ui,sans-serif;color:#1c2430;background:#fff;max-width:62rem;
margin:0 auto;padding:1rem;overflow-wrap:anywhere;text-align:start}
.nk h1{font-size:1.5em;margin:0 0 .6em}
.nk h2{font-size:1.15em;margin:1.6em 0 .4em}
.nk p,.nk ul{margin:.4em 0}
.nk .verdict{padding:.7em 1em;border-left:5px solid #2b7a4b;background:#eef7f1}
.nk .verdict.alarm{border-color:#c4501b;background:#fdf2ea}
.nk .note{color:#566070;font-size:.9em}
.nk table{border-collapse:collapse;width:100%;font-size:1em;table-layout:auto}
.nk th,.nk td{text-align:start;vertical-align:top;padding:.35em .9em .35em 0;
border-bottom:1px solid #dde2e8}
.nk th{color:#566070;font-weight:600;white-space:nowrap}
.nk td.short{white-space:nowrap}
.nk .figures{display:grid;gap:1.2em 2em;margin-top:1em;
grid-template-columns:repeat(auto-fill,minmax(min(18rem,100%),1fr))}
.nk figure{margin:0}
.nk figcaption{font-weight:600}
.nk .bars{display:grid;grid-template-columns:fit-content(55%) 1fr;gap:.3em .6em;
align-items:center;font-size:.85em}
.nk .bars>div{white-space:nowrap;font-size:.85em;line-height:1.1}
.nk i{display:inline-block;height:.75em;margin-right:.3em;background:#d9622b;
print-color-adjust:exact}
.nk i.series1{background:#8b9bb0}
.nk .legend i{width:.75em}
.nk .legend span{margin-right:1em}
.nk .map{display:grid;gap:1px;font-size:.85em;overflow-x:auto;print-color-adjust:exact}
.nk .map>span{padding-right:.6em}
.nk .map>.tick{white-space:nowrap;overflow:hidden;text-overflow:ellipsis;color:#566070;
border-left:1px solid #8b9bb0;padding:0 .3em}
@media(max-width:40rem){
.nk thead{display:none}
.nk tr{display:block;padding:.5em 0;border-bottom:1px solid #dde2e8}
.nk td{display:block;border:0;padding:0}
.nk td:first-child{font-weight:600}
.nk td.short:not(:first-child)::before{content:attr(data-name) ": ";color:#566070}
}
"""
_SHORT_CELL = 16  # characters that are kept on one line
_LONGEST_BAR = 78  # percent of the width, which leaves room for the bar's figure
_TICKS = 4  # labels under a map, which still fit on a phone


def heading(text: str) -> Html:
    return _tag("h2", text)


def paragraph(text: str) -> Html:
    return _tag("p", text)


def note(text: str) -> Html:
    """A paragraph in small print."""
    return _tag("p", text, class_="note")


def bullets(items: Iterable[str]) -> Html:
    return _tag("ul", *(_tag("li", item) for item in items))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    """A table, whose rows turn into cards on a narrow screen."""

    def cell(name: str, text: str) -> Html:
        return _tag("td", text, data_name=name, class_="short" * (len(text) <= _SHORT_CELL))

    head = _tag("thead", _tag("tr", *(_tag("th", name) for name in header)))
    body = _tag("tbody", *(_tag("tr", *map(cell, header, row)) for row in rows))
    return _tag("table", head, body)


def bars(labels: Sequence[str], series: Mapping[str, Sequence[float]]) -> Html:
    """A bar for each label's share in one or two series: the new one, then the reference."""
    largest = max((share for shares in series.values() for share in shares), default=0) or 1

    def bar(position: int, share: float) -> Html:
        width = f"width:{_LONGEST_BAR * max(share, 0) / largest:.1f}%"
        return _tag("div", _tag("i", class_=f"series{position}", style=width), percent(share))

    cells = []
    for text, *shares in zip(labels, *series.values(), strict=True):
        cells.append(_tag("span", text))
        cells.append(_tag("div", *(bar(position, share) for position, share in enumerate(shares))))
    keys = (
        _tag("span", _tag("i", class_=f"series{position}"), name)
        for position, name in enumerate(series)
    )
    return _tag("div", _tag("p", *keys, class_="note legend"), _tag("div", *cells, class_="bars"))


def heat_map(
    row_labels: Sequence[str], column_labels: Sequence[str], scores: Iterable[Iterable[float]]
) -> Html:
    """A grid of scores: greys up to the limit of 1, and oranges above it."""
    cells = []
    for row_label, row in zip(row_labels, scores, strict=True):
        cells.append(_tag("span", row_label))
        for column_label, score in zip(column_labels, row, strict=True):
            hint = f"{row_label}, {column_label}: {score:.2f}"
            cells.append(_tag("div", style=f"background:{_colour(score)}", title=hint))
    cells.append(_tag("span"))
    count = len(column_labels)
    step = max(-(-count // _TICKS), 1)
    for first in range(0, count, step):
        span = f"grid-column:span {min(step, count - first)}"
        cells.append(_tag("span", column_labels[first], class_="tick", style=span))
    columns = f"grid-template-columns:fit-content(30%) repeat({count},minmax(2px,1fr))"
    return _tag("div", *cells, class_="map", style=columns)


def figure(title: str, *blocks: Html) -> Html:
    return _tag("figure", _tag("figcaption", title), *blocks)


def figures(items: Iterable[Html]) -> Html:
    """Figures side by side, as many as the screen has room for."""
    return _tag("div", *items, class_="figures")


def report(title: str, verdict: str, blocks: Iterable[Html], *, is_alarm: bool) -> Html:
    """A whole report with its style, as a notebook shows it."""
    summary = _tag("p", verdict, class_="verdict alarm" if is_alarm else "verdict")
    return _tag(
        "div", _tag("style", Html(_STYLE)), _tag("h1", title), summary, *blocks, class_="nk"
    )


def write_page(path: str | os.PathLike[str] | None, title: str, body: Html) -> str:
    """The page around a `report`. It is written to `path` too, if there is one."""
    if not isinstance(path, str | os.PathLike | None):
        raise TypeError(f"path must be the name of the file to write, or None; got {path!r:.60}")
    text = (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>{escape(title)}</title></head><body>{body}</body></html>\n"
    )
    if path is not None:
        Path(path).write_text(text, "utf-8", "backslashreplace")
    return text


def _colour(score: float) -> str:
    if score > 1:
        return f"hsl(19,80%,{max(66 - 8 * (score - 1), 38):.0f}%)"
    return f"hsl(214,20%,{97 - 20 * (score if score > 0 else 0) ** 2:.0f}%)"


def _tag(name: str, *children: str, **attributes: str) -> Html:
    """An element. Underscores in an attribute's name are hyphens, but for one at its end."""
    opening = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
        if value
    )
    content = "".join(child if isinstance(child, Html) else escape(child) for child in children)
    return Html(f"<{name}{opening}>{content}</{name}>")
