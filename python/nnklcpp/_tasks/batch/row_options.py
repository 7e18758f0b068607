"""`weights`, `counts` and `groups` in a batch, where each has an entry for every pair or sample."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

from nnklcpp._tables.convert import is_frame
from nnklcpp._tables.raw import RowOptions

_END = object()


def with_row_options(
    items: Iterable[Any], options: RowOptions, argument: str, *, is_keyed: bool = False
) -> Iterator[tuple[Any, RowOptions]]:
    """Each item with its entries. If items are (key, sample), an option may be a mapping."""
    streams = {}
    for option, value in options._asdict().items():
        if value is None or isinstance(value, str) or (is_keyed and isinstance(value, Mapping)):
            continue
        check_collection(value, option, f"one entry for each of the {argument}")
        if isinstance(items, Sized) and isinstance(value, Sized) and len(items) != len(value):
            raise _unequal_lengths(option, argument)
        streams[option] = iter(value)
    mappings = {
        name: value for name, value in options._asdict().items() if isinstance(value, Mapping)
    }

    for item in items:
        entries = {option: next(stream, _END) for option, stream in streams.items()}
        for option, entry in entries.items():
            if entry is _END:
                raise _unequal_lengths(option, argument)
        for option, mapping in mappings.items():
            key = item[0]
            if key not in mapping:
                raise ValueError(
                    f"{option} has no entry for {argument}[{key!r}]; pass one, or None"
                )
            entries[option] = mapping[key]
        yield item, options._replace(**entries) if entries else options
    for option, stream in streams.items():
        if next(stream, _END) is not _END:
            raise _unequal_lengths(option, argument)


def check_collection(items: Any, argument: str, content: str) -> None:
    """Refuse what can be iterated, but not over what `content` says."""
    if is_frame(items) or isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        raise TypeError(
            f"{argument} must be a list or an iterable of {content}; got {type(items).__name__}"
        )


def _unequal_lengths(option: str, argument: str) -> ValueError:
    return ValueError(f"{option} and {argument} differ in length; pass one entry for each, or None")
