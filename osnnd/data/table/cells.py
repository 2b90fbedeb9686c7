"""The types of Arrow cells, and how typed cells and labels are written as text."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from osnnd.names import normal_name

_WHOLE = re.compile(r"-?[0-9]+(\.0)?")


def is_list_type(kind: Any) -> bool:
    types = pa.types
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def is_binary_type(kind: Any) -> bool:
    types = pa.types
    return bool(
        types.is_binary(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind)
    )


def is_numeric_type(kind: Any) -> bool:
    return bool(
        pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    )


def texts_of(cells: Any) -> list[str]:
    """An Arrow array as trimmed text. Equal cells share one string, which saves memory."""
    if pa.types.is_float16(cells.type):
        cells = cells.cast(pa.float32())
    if pa.types.is_temporal(cells.type):  # Python's times have no nanoseconds
        cells = (
            cells.cast(pa.timestamp(cells.type.unit)) if getattr(cells.type, "tz", None) else cells
        )
        cells = cells.cast(pa.string())
    if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
        return all_to_text(cells.to_pylist())
    try:
        encoded = cells.dictionary_encode()
    except pa.ArrowNotImplementedError:
        return all_to_text(cells.to_pylist())
    distinct = encoded.dictionary
    if pa.types.is_float32(distinct.type):  # 0.1, not 0.10000000149
        distinct = distinct.cast(pa.string()).cast(pa.float64())
    names = np.array([*all_to_text(distinct.to_pylist()), ""], object)
    texts: list[str] = names[np.asarray(encoded.indices.cast(pa.int64()).fill_null(-1))].tolist()
    return texts


def normal_labels(labels: list[str]) -> list[str]:
    """The labels in the normal form of class names. A blank one becomes empty, and so missing."""
    names = {label: normal_name(label) for label in set(labels)}
    return list(map(names.__getitem__, labels))


def as_classes(labels: list[str], classes: Collection[str]) -> list[str]:
    """pandas writes 1 as 1.0 once a column has a gap. Either means the class that exists."""
    spellings = {name.removesuffix(".0"): name for name in classes if _WHOLE.fullmatch(name)}
    known = {f"{whole}.0": name for whole, name in spellings.items()} | spellings
    known = {spelling: name for spelling, name in known.items() if spelling not in classes}
    return [known.get(label, label) for label in labels] if known else labels


def all_to_text(values: Iterable[object]) -> list[str]:
    return [to_text(value) for value in values]


def to_text(value: object) -> str:
    """A typed value as text. A whole number has no fraction, and a missing value is empty."""
    if value is None or value != value:
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e22:
        return str(int(value))
    return str(value).strip()
