"""Parquet files, folders and globs, and Arrow datasets."""

import glob
import os
import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from nnklcpp._tables.sources.frames import CHUNK_ROWS
from nnklcpp._tables.sources.source import Source
from nnklcpp._tables.sources.streams import data_columns, to_table


@dataclass(eq=False)
class DatasetSource(Source):
    """An Arrow dataset, read one file at a time so that nothing is read far ahead."""

    dataset: Any

    def known_length(self) -> int | None:
        return int(self.dataset.count_rows())

    def _frames(self, columns: list[Hashable]) -> Iterator[Any]:
        options = {"columns": columns, "batch_size": CHUNK_ROWS, "batch_readahead": 1}
        try:
            fragments = list(self.dataset.get_fragments())
        except ValueError:  # A filtered dataset does not list them.
            with _naming_faults(self.argument, "a file"):
                yield from map(to_table, self.dataset.to_batches(fragment_readahead=1, **options))
            return
        for fragment in fragments:
            with _naming_faults(self.argument, getattr(fragment, "path", "a part")):
                for part in _row_groups(fragment):
                    yield from map(to_table, part.to_batches(self.dataset.schema, **options))


def open_dataset(dataset: Any, argument: str) -> DatasetSource:
    return DatasetSource(argument, data_columns(dataset.schema), dataset)


def open_parquet(path: str | os.PathLike[str], argument: str) -> DatasetSource:
    """A file, a folder or a glob. Files may differ in columns, and in types that can be united."""
    try:
        import pyarrow as pa
        import pyarrow.dataset as ds
    except ImportError as error:
        raise ImportError(
            f'{argument} is a path, which needs pyarrow (the extra "parquet")'
        ) from error

    folder, files = _find_files(Path(path).expanduser())
    if not files:
        raise ValueError(
            f"{argument} is read as the path of Parquet files, but {os.fspath(path)!r} matches "
            "none that has content; pass a file, a folder or a glob"
        )
    options = {"format": "parquet", "partitioning": "hive", "partition_base_dir": str(folder)}
    with _naming_faults(argument, files[0]):
        dataset = ds.dataset(files, **options)
    schemas = []
    for fragment in dataset.get_fragments():
        with _naming_faults(argument, fragment.path):
            schemas.append(fragment.physical_schema)
    stored = {name for schema in schemas for name in schema.names}
    schemas.append(pa.schema(field for field in dataset.schema if field.name not in stored))
    try:
        schema = pa.unify_schemas(_with_like_dictionaries(schemas), promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise TypeError(
            f"the files of {argument} disagree on a column's type ({error}); rewrite them alike"
        ) from None
    return open_dataset(ds.dataset(files, schema=schema, **options), argument)


def _find_files(path: Path) -> tuple[Path, list[str]]:
    """The folder below which names like "year=2024" are columns, and the files in natural order."""
    if path.is_file():
        return path.parent, [str(path)] if path.stat().st_size else []
    if path.is_dir():
        folder, matches = path, [path]
    else:
        folder = Path(*takewhile(lambda part: not glob.has_magic(part), path.parts))
        matches = [Path(match) for match in glob.glob(str(path), recursive=True)]
    files = {
        file for match in matches for file in (match.rglob("*") if match.is_dir() else [match])
    }
    # Writers keep their markers and unfinished work under names that begin so.
    shown = [
        str(file)
        for file in files
        if not any(part.startswith(("_", ".")) for part in file.relative_to(folder).parts)
        and file.is_file()
        and file.stat().st_size
    ]
    return folder, sorted(shown, key=_natural_order)


def _natural_order(name: str) -> list[Any]:
    """So that part 10 follows part 9."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"(\d+)", name))]


def _with_like_dictionaries(schemas: list[Any]) -> list[Any]:
    """Arrow unites no dictionary with plain values, so a column that is both is read as plain."""
    import pyarrow as pa

    plain = {
        field.name
        for schema in schemas
        for field in schema
        if not (pa.types.is_dictionary(field.type) or pa.types.is_null(field.type))
    }

    def converted(field: Any) -> Any:
        if not pa.types.is_dictionary(field.type):
            return field
        values = field.type.value_type
        return field.with_type(values if field.name in plain else pa.dictionary("int32", values))

    return [pa.schema(map(converted, schema), schema.metadata) for schema in schemas]


def _row_groups(fragment: Any) -> list[Any]:
    """Arrow would fetch a whole Parquet file at once."""
    return fragment.split_by_row_group() if hasattr(fragment, "split_by_row_group") else [fragment]


@contextmanager
def _naming_faults(argument: str, file: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(
            f"{argument} cannot be read: {file} is cut off, damaged or no Parquet file ({error}); "
            "mend or remove it"
        ) from None
