"""What text may be other than labels: measurements that were not parsed, or other spellings."""

import re
from collections.abc import Hashable, Iterable
from typing import Any

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = re.compile(
    rf"""
    (\d{{4}}[-/]\d\d?([-/]\d\d?)? | \d\d?[-/]\d\d?[-/]\d{{2,4}} | \d\d?\.\d\d?\.\d{{4}}) ([t ].*)?
    | (\w+,?\ )?(\d\d?[- ]{_MONTH} | {_MONTH}\ \d\d?),?[- ]\d{{2,4}}.*  # 31 Jan 2024
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MEASUREMENT = re.compile(
    r"""
    [-+\u2212]?[\d,.'\s]*[.,]\d+([eE][-+]?\d+)? | [-+]?\d+[eE][-+]\d+  # 1.5  1,5  1e-3
    | \d+:\d\d.* | \d+\ days?\ \d+:.*  # times and durations
    | (.*[;|\t])?-?[\d.]+[;|\t].* | .*[;,|\t]-?[\d.]+ | .*,-?[\d.]+,.*  # a line that was not split
    """,
    re.VERBOSE,
)
# Whole numbers, amounts with a unit, and lists of numbers. A few of them may well be labels.
_AMOUNT = re.compile(
    r"""
    [-+]?[$€£¥]?\ ?(0|[1-9]\d*|\d[\d,.]*[.,]\d+) (\ ?[%$€£¥] | \ [^\W\d]{1,7} | [a-z]{1,3})?
    | [-+\d.e]+(\ +[-+\d.e]+)+
    """,
    re.VERBOSE,
)
_VERSION = re.compile(r"\d{1,3}(\.\d{1,3}){2,3}")  # or a network address
_DIGIT = re.compile(r"\d")
_FEW_LABELS = 20
_EXAMINED = 100  # labels, and characters of each


def find_measurement(labels: list[str | bytes]) -> str | None:
    """An example, if half of a column's distinct texts look like numbers or dates."""
    texts = [_decoded(label)[:_EXAMINED].strip() for label in labels[:_EXAMINED]]
    patterns = [DATE, _MEASUREMENT, _AMOUNT] if len(labels) > _FEW_LABELS else [DATE, _MEASUREMENT]
    found = [
        text
        for text in filter(_DIGIT.search, texts)
        if any(pattern.fullmatch(text) for pattern in patterns) and not _VERSION.fullmatch(text)
    ]
    return found[0] if 2 * len(found) >= len(texts) else None


def respellings(labels: Iterable[Hashable]) -> list[tuple[Hashable, Hashable]]:
    """Pairs of distinct labels that differ only in letter case, spaces or type."""
    first: dict[str, Hashable] = {}
    pairs = []
    for label in labels:
        key = "".join(_decoded(label).casefold().split()).removesuffix(".0")
        if label is not None and first.setdefault(key, label) is not label:
            pairs.append((first[key], label))
    return pairs


def show_respellings(pairs: list[tuple[Hashable, Hashable]]) -> str:
    """The first few, for a message."""
    shown = ", ".join(f"{one!r} and {other!r}" for one, other in pairs[:3])
    return f"{shown} differ only in letter case, spaces or type"


def _decoded(label: Any) -> str:
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)
