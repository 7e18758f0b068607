"""The file format of saved fits: a ZIP archive of ``.npy`` arrays, one of which is a JSON header.

A fit is a tree of records (dataclasses or NamedTuples), lists, tuples, dicts, arrays and plain
values. The header holds the tree, with the name of an archive member in place of each array. The
file names no class and holds no pickle: loading follows the annotations of the record that the
caller expects, and refuses whatever does not fit them. A record with a ``check`` method is then
asked whether its fields fit each other, for which there is `require`.
"""

import dataclasses
import json
import math
import os
import stat
import uuid
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    BinaryIO,
    TypeAlias,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
from numpy.typing import NDArray

Fit = TypeVar("Fit")
FilePath: TypeAlias = str | os.PathLike[str]
Header: TypeAlias = dict[str, Any]
Arrays: TypeAlias = Mapping[str, Any]

# Numbers must be finite, but for a field of a type such as ``Annotated[Floats, NON_FINITE]``.
NON_FINITE = "may hold infinities and NaN"
_OWNER_ONLY = 0o600


def save_fit(path: FilePath, fit: Any, *, kind: str, version: int) -> None:
    """Write a fit of the public class named `kind`. A reader sees the old file or the new one."""
    arrays: dict[str, Any] = {}
    header = {"format": f"nnklcpp.{kind}", "version": version, "fit": _encode(fit, "fit", arrays)}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with _replacing(path) as file:
        np.savez_compressed(file, **arrays)


def load_fit(
    path: FilePath,
    record: type[Fit],
    *,
    kind: str,
    version: int,
    older: Mapping[int, Callable[[Header, Arrays], Fit]] | None = None,
) -> Fit:
    """Read what `save_fit` wrote. `older` has a reader for each earlier version of the file."""
    readers = dict(older or {})
    readers[version] = lambda header, arrays: _decode(header["fit"], record, arrays)
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                header = json.loads(arrays["header"].tobytes())
                require(header["format"] == f"nnklcpp.{kind}", f"it holds a {header['format']}")
                if header["version"] in readers:
                    return readers[header["version"]](header, arrays)
        except Exception as error:  # damage surfaces as a dozen types, from zipfile to tokenize
            raise ValueError(
                f"{os.fspath(path)!r} is cut off, damaged or not a saved {kind} ({error!r:.120}); "
                "copy it again in binary mode, or fit and save anew"
            ) from error
    raise ValueError(
        f"{os.fspath(path)!r} has version {header['version']!r} of the format, but this nnklcpp "
        f"reads up to version {version}; upgrade nnklcpp to read a newer file, or fit anew"
    )


def require(condition: Any, fault: str) -> None:
    """Refuse the file that is being loaded unless `condition` holds."""
    if not condition:
        raise ValueError(fault)


def require_shape(array: Any, shape: tuple[int | None, ...], name: str) -> None:
    """Refuse the file unless an array has this shape, in which None stands for any length."""
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    require(fits, f"{name} has the shape {array.shape}, not {shape}")


def require_indices(indices: Any, count: int, name: str) -> None:
    """Refuse the file unless all `indices` are positions among `count` things."""
    indices = np.asarray(indices)
    require(((indices >= 0) & (indices < count)).all(), f"{name} are not all in range({count})")


def plain(label: Any) -> Any:
    """A name or label as a file can hold it: None, text, a finite number, or a tuple of those."""
    if isinstance(label, tuple | list):
        return tuple(map(plain, label))
    if isinstance(label, np.number | np.bool_ | np.str_):
        label = label.item()
    is_finite_float = isinstance(label, float) and math.isfinite(label)
    return label if is_finite_float or isinstance(label, str | int | NoneType) else str(label)


@contextmanager
def _replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` in one step, once it is complete and on disk."""
    target = Path(path).resolve()  # so that a symbolic link is followed, not replaced
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with open(draft, "xb", opener=lambda at, flags: os.open(at, flags, _OWNER_ONLY)) as file:
            yield file
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
        _sync_folder(target.parent)
    except OSError as error:  # the user knows nothing of the draft
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if draft.exists():
            draft.unlink()


def _sync_folder(folder: Path) -> None:
    """A rename outlives a power cut only once its folder is synced; see fsync(2)."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _field_names(record: type) -> Sequence[str] | None:
    """None if the class is neither a dataclass nor a NamedTuple."""
    if dataclasses.is_dataclass(record):
        return [field.name for field in dataclasses.fields(record)]
    return getattr(record, "_fields", None)


def _encode(value: Any, place: str, arrays: dict[str, Any]) -> Any:
    """The value as JSON. Its arrays are put in `arrays`, named by their place in the tree."""
    names = _field_names(type(value))
    if names is not None:
        return {name: _encode(getattr(value, name), f"{place}.{name}", arrays) for name in names}
    if isinstance(value, np.ndarray):
        arrays[place] = value
        return place
    if isinstance(value, dict):
        return _encode(list(value.items()), place, arrays)  # JSON's keys could only be text
    if isinstance(value, list | tuple):
        return [_encode(item, f"{place}.{at}", arrays) for at, item in enumerate(value)]
    if isinstance(value, Enum):
        return value.name
    return value.item() if isinstance(value, np.generic) else value


def _decode(node: Any, hint: Any, arrays: Arrays, finite: bool = True) -> Any:
    """The value of type `hint` that `_encode` turned into `node`."""
    origin = get_origin(hint)
    parameters = get_args(hint)
    if hint in (Any, Hashable):
        return plain(node)
    if origin is Annotated:
        return _decode(node, parameters[0], arrays, finite=NON_FINITE not in parameters)
    if origin in (Union, UnionType):
        if node is None and NoneType in parameters:
            return None
        options = [option for option in parameters if option is not NoneType]
        return _decode(node, type(node) if type(node) in options else options[0], arrays, finite)
    if origin is np.ndarray or origin is NDArray:  # The newest NumPy does not expand its alias.
        dtype = get_args(parameters[1])[0] if origin is np.ndarray else parameters[0]
        return _decode_array(arrays[node], dtype, node, finite)
    if origin is not None:
        require(isinstance(node, list), f"{node!r} is no list")
        return _decode_collection(node, origin, parameters, arrays, finite)
    if _field_names(hint) is not None:
        return _decode_record(node, hint, arrays)
    if issubclass(hint, Enum):
        return hint[node]
    if hint is float and type(node) in (int, float):
        require(not finite or math.isfinite(node), f"a number is {node}")
        return float(node)
    require(type(node) is hint, f"{node!r} is no {hint.__name__}")
    return node


def _decode_array(array: Any, dtype: type, name: str, finite: bool) -> Any:
    require(np.issubdtype(array.dtype, dtype), f"{name} holds {array.dtype}")
    require(not finite or np.isfinite(array).all(), f"{name} is not finite")
    return array


def _decode_collection(
    items: list[Any], origin: type, parameters: tuple[Any, ...], arrays: Arrays, finite: bool
) -> Any:
    if origin is dict:
        return dict(_decode_collection(pair, tuple, parameters, arrays, finite) for pair in items)
    if origin is not tuple or parameters[-1] is ...:
        parameters = parameters[:1] * len(items)
    pairs = zip(items, parameters, strict=True)
    values = [_decode(item, hint, arrays, finite) for item, hint in pairs]
    return tuple(values) if origin is tuple else values


def _decode_record(node: dict[str, Any], record: type, arrays: Arrays) -> Any:
    require(list(node) == list(_field_names(record) or ()), f"the fields are {list(node)}")
    hints = get_type_hints(record, include_extras=True)
    value = record(**{name: _decode(child, hints[name], arrays) for name, child in node.items()})
    if callable(getattr(record, "check", None)):
        value.check()
    return value
