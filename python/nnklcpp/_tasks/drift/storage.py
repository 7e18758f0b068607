"""A fitted monitor, and its file: a ZIP archive of NumPy arrays, one of which is JSON."""

import json
import os
import uuid
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nnklcpp._tasks.drift.events import Margin, Profile
from nnklcpp._tasks.drift.limits import Limits
from nnklcpp._tasks.drift.novelty import Novelty
from nnklcpp._tasks.drift.schema import Schema, plain

_FORMAT = "nnklcpp.DriftMonitor"
# The limits hold for one list of events, so any change to the events needs a new version.
_VERSION = 1


class Fitted(NamedTuple):
    """All that a monitor has learnt."""

    schema: Schema
    profile: Profile
    novelty: Novelty
    limits: Limits


def write(path: Path, fitted: Fitted, options: dict[str, Any]) -> None:
    """Replace the file in one step, so that a reader sees the old one or the new one."""
    schema, profile, novelty, limits = fitted
    header = {"format": _FORMAT, "version": _VERSION, "options": options, **schema._asdict()}
    arrays = {**profile._asdict(), **novelty._asdict(), **limits._asdict()}
    margins = arrays.pop("margins")
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    arrays["values"] = np.concatenate([margin.values for margin in margins])
    arrays["counts"] = np.concatenate([margin.counts for margin in margins])
    arrays["ends"] = np.cumsum([len(margin.values) for margin in margins])
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            np.savez_compressed(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read(path: Path) -> tuple[Fitted, dict[str, Any]]:
    """The fit and the options."""
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                header = json.loads(arrays["header"].tobytes())
                if header["format"] != _FORMAT:
                    raise KeyError("format")
                if header["version"] == _VERSION:
                    return _assemble(header, arrays), dict(header["options"])
        except Exception as error:  # damage surfaces as a dozen types, from zipfile to tokenize
            raise ValueError(
                f"{str(path)!r} is cut off, damaged or not a saved DriftMonitor ({error!r:.100}); "
                "copy it again in binary mode, or fit and save the monitor anew"
            ) from error
    raise ValueError(
        f"{str(path)!r} has version {header['version']!r} of the format, but this nnklcpp reads "
        f"version {_VERSION}; upgrade nnklcpp to read a newer file, or fit the monitor anew"
    )


def _assemble(header: dict[str, Any], arrays: Any) -> Fitted:
    given, skipped, names = (header[key] and [*plain(header[key])] for key in Schema._fields[:3])
    schema = Schema(
        given, skipped, names, header["kinds"], [[*plain(own)] for own in header["labels"]]
    )
    values, counts = (np.split(arrays[key], arrays["ends"][:-1]) for key in ("values", "counts"))
    margins = [Margin(*parts) for parts in zip(schema.kinds, values, counts, strict=True)]
    return Fitted(
        schema,
        Profile(margins, *(arrays[key] for key in Profile._fields[1:])),
        Novelty(*(arrays[key] for key in Novelty._fields)),
        Limits(*(arrays[key] for key in Limits._fields)),
    )
