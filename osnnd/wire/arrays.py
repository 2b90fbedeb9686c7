"""`x` in its three encodings: arrays of numbers, float32 bytes, and msgpack-numpy maps."""

import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from osnnd.errors import Refused
from osnnd.limits import MAX_DIMENSION
from osnnd.wire.packed import Packed, binary, is_array, is_map, split_array, split_map, unpack

_PLAIN_DTYPE = re.compile(r"[<>|=]?(b1|[iu][1248]|f[248])")
_MAX_ROW_BYTES = 5 + 9 * MAX_DIMENSION  # as an array of float64


class RowSource(Protocol):
    def take(self, count: int, dim: int, faults: dict[int, Refused]) -> NDArray[Any]:
        """The next rows as a `count` x `dim` array. Adds the fault of each that is unusable."""


def read_vector(x: Packed) -> RowSource:
    return _PackedRows(iter([x])) if is_array(x) else Matrix(_binary_rows(x, 1))


def read_batch(x: Packed, count: int) -> RowSource:
    if not is_array(x):
        return Matrix(_binary_rows(x, count))
    found, rows = split_array(x, "x")
    if found != count:
        raise _row_count_mismatch(found, count)
    return _PackedRows(rows)


def pack_rows(rows: NDArray[Any]) -> bytes | dict[bytes, Any]:
    """The shortest encoding that keeps every digit."""
    with np.errstate(over="ignore"):
        narrow = rows.astype("<f4")
    if np.array_equal(narrow, rows):
        return narrow.tobytes()
    data = rows.astype("<f8").tobytes()
    return {b"nd": True, b"type": "<f8", b"kind": b"", b"shape": rows.shape, b"data": data}


class Matrix:
    def __init__(self, rows: NDArray[Any]) -> None:
        self._rest = rows

    def take(self, count: int, dim: int, faults: dict[int, Refused]) -> NDArray[Any]:
        rows, self._rest = self._rest[:count], self._rest[count:]
        if rows.shape[1] == dim:
            return rows
        faults.update(dict.fromkeys(range(count), _wrong_dimension(rows.shape[1], dim)))
        return np.broadcast_to(0.0, (count, dim))


class _PackedRows:
    """Rows packed one by one, so that each can be wrong in its own way."""

    def __init__(self, rows: Iterator[Packed]) -> None:
        self._rest = rows

    def take(self, count: int, dim: int, faults: dict[int, Refused]) -> NDArray[Any]:
        rows = np.zeros((count, dim))
        for place, packed in enumerate(islice(self._rest, count)):
            try:
                row = _number_row(packed) if is_array(packed) else _binary_rows(packed, 1)[0]
                if len(row) != dim:
                    raise _wrong_dimension(len(row), dim)
                rows[place] = row
            except Refused as fault:
                faults[place] = fault.with_traceback(None)
        return rows


def _number_row(x: Packed) -> NDArray[np.float64]:
    _check_dimension(split_array(x, "x")[0])
    numbers = unpack(x, "x", _MAX_ROW_BYTES)
    if not set(map(type, numbers)) <= {int, float, bool}:
        raise Refused(
            "bad_message",
            "A vector must be a flat array of plain numbers, as from x.tolist(); "
            "several need `ids`.",
        )
    return np.array(numbers, np.float64)


def _binary_rows(x: Packed, count: int) -> NDArray[Any]:
    if is_map(x):
        return _numpy_rows(x, count)
    data = binary(x)
    if data is None:
        raise Refused(
            "bad_message",
            "x must be an array of numbers, float32 bytes, or a msgpack-numpy array.",
        )
    dim, rest = divmod(len(data), 4 * count) if count else (0, len(data))
    if rest:
        raise Refused(
            "bad_message",
            f"x has {len(data):,} bytes, which is not {count:,} whole row(s) of float32. "
            "Send x.astype('<f4').tobytes(), with one id a row.",
        )
    _check_dimension(dim)
    return np.frombuffer(data, "<f4").reshape(count, dim)


def _numpy_rows(x: Packed, count: int) -> NDArray[Any]:
    """Parsed by hand, because msgpack-numpy itself would unpickle an array of objects."""
    fields = {_text(key): value for key, value in split_map(x, "x").items()}
    dtype, shape = (unpack(fields.get(key, b"\xc0"), f"x.{key}", 1024) for key in ("type", "shape"))
    dtype, data = _text(dtype), binary(fields.get("data", b"\xc0"))
    if not (
        isinstance(dtype, str)
        and _PLAIN_DTYPE.fullmatch(dtype)
        and isinstance(shape, list)
        and len(shape) in (1, 2)
        and all(type(size) is int and size >= 0 for size in shape)
        and data is not None
        and len(data) == math.prod(shape) * np.dtype(dtype).itemsize
    ):
        raise Refused(
            "bad_message",
            "x is a map, but not a msgpack-numpy array of plain numbers in one or two dimensions. "
            "Convert it with x.astype('float32').",
        )
    _check_dimension(shape[-1])
    if (found := math.prod(shape[:-1])) != count:
        raise _row_count_mismatch(found, count)
    return np.frombuffer(data, dtype).reshape(count, shape[-1])


def _text(value: Any) -> Any:
    return value.decode("latin-1") if isinstance(value, bytes) else value


def _check_dimension(dim: int) -> None:
    if dim > MAX_DIMENSION:
        raise Refused(
            "too_large",
            f"x has {dim:,} features, over the limit of {MAX_DIMENSION:,}. "
            "To send several vectors, add `ids`, one a row.",
        )


def _wrong_dimension(found: int, dim: int) -> Refused:
    hint = " Bytes must be float32, not float64." if found == 2 * dim else ""
    return Refused(
        "bad_dimension",
        f"x has {found} features but the model takes {dim}. "
        f"Send vectors from the model's extractor.{hint}",
    )


def _row_count_mismatch(found: int, count: int) -> Refused:
    return Refused(
        "bad_message", f"x has {found:,} rows for {count:,} id(s). Send `ids`, one a row."
    )
