"""`x` in its three encodings: arrays of numbers, float32 bytes, and msgpack-numpy maps."""

import math
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osnnd.errors import Refused
from osnnd.limits import MAX_BLOCK_ROWS, MAX_DIMENSION
from osnnd.wire.codec.float64 import refuse_float64
from osnnd.wire.codec.packed import Packed, binary, is_array, is_map, split_array, split_map, unpack
from osnnd.wire.messages import Faults, RowSource

_PLAIN_DTYPE = re.compile(r"[<>|=]?(b1|[iu][1248]|f[248])")
_MAX_ROW_BYTES = 5 + 9 * MAX_DIMENSION  # as an array of float64
_MAX_ROWS = 2**32


def read_vector(x: Packed) -> RowSource:
    return _PackedRows(iter([x])) if is_array(x) else Matrix(_binary_rows(x, 1))


def read_batch(x: Packed, count: int) -> RowSource:
    if not is_array(x):
        return Matrix(_binary_rows(x, count))
    found, rows = split_array(x, "x")
    if found != count:
        raise _row_count_mismatch(found, count)
    return _PackedRows(rows)


def read_rows(x: Packed, count: int | None, dim: int | None) -> NDArray[Any]:
    """A whole batch or one vector, refused if any row is. Bare bytes need `count` or `dim`."""
    if is_array(x):
        count, items = split_array(x, "x")
        first = next(items, None)
        flat = first is not None and not (is_array(first) or is_map(first) or binary(first))
        if first is not None and dim is None and binary(first):
            some = islice(chain([first], items), MAX_BLOCK_ROWS)
            refuse_float64(b"".join(binary(row) or b"" for row in some))
        count, rows = (1, read_vector(x)) if flat else (count, read_batch(x, count))
    else:
        if count is None or dim is None:  # Given both, the length alone reveals float64.
            refuse_float64(binary(x))
        count = _count_rows(x, dim) if count is None else count
        rows = read_batch(x, count)
    if not count:
        raise Refused("bad_request", "x has no rows. Send at least one vector.")
    dim, faults = dim or rows.next_dim(), dict[int, Refused]()
    if count * dim > 8 * len(x):  # x cannot hold that many numbers, so allocate nothing.
        raise _wrong_dimension(min(rows.next_dim(), len(x) // count), dim)
    pieces = []
    for start in range(0, count, MAX_BLOCK_ROWS):
        pieces.append(rows.take(min(MAX_BLOCK_ROWS, count - start), dim, faults))
        for place, fault in faults.items():
            raise Refused(fault.code, f"Row {start + place} (counting from 0): {fault}")
    return np.concatenate(pieces)


def _count_rows(x: Packed, dim: int | None) -> int:
    if is_map(x):
        return len(_numpy_rows(x))
    if (data := binary(x)) is None:
        return 1  # `read_batch` then refuses it, and says why.
    if dim is None:
        raise Refused(
            "bad_request",
            "The daemon has no dimension yet, so bytes cannot be cut into rows. Add `dim`.",
        )
    if len(data) % (4 * dim):
        raise Refused(
            "bad_dimension",
            f"x has {len(data):,} bytes, which is not whole rows of {dim} float32 features. "
            "Send vectors from the model's extractor.",
        )
    return len(data) // (4 * dim)


def pack_rows(rows: NDArray[Any]) -> bytes | dict[bytes, Any]:
    """The shortest encoding that keeps every digit."""
    with np.errstate(over="ignore"):
        narrow = rows.astype("<f4")
    if np.array_equal(narrow, rows):
        return narrow.tobytes()
    data = rows.astype("<f8").tobytes()
    return {b"nd": True, b"type": "<f8", b"kind": b"", b"shape": rows.shape, b"data": data}


class Matrix:
    """Rows that all have one length and one type."""

    def __init__(self, rows: NDArray[Any]) -> None:
        self._rest = rows

    def take(self, count: int, dim: int, faults: Faults) -> NDArray[Any]:
        rows, self._rest = self._rest[:count], self._rest[count:]
        if rows.shape[1] == dim:
            return rows
        faults.update(dict.fromkeys(range(count), _wrong_dimension(rows.shape[1], dim)))
        return np.broadcast_to(0.0, (count, dim))

    def next_dim(self) -> int:
        return int(self._rest.shape[1]) or 1


class _PackedRows:
    """Rows packed one by one, so that each can be wrong in its own way."""

    def __init__(self, rows: Iterator[Packed]) -> None:
        self._rest = rows

    def take(self, count: int, dim: int, faults: Faults) -> NDArray[Any]:
        rows = np.zeros((count, dim))
        for place, packed in enumerate(islice(self._rest, count)):
            try:
                row = _row(packed)
                if len(row) != dim:
                    raise _wrong_dimension(len(row), dim)
                rows[place] = row
            except Refused as fault:
                faults[place] = fault.with_traceback(None)
        return rows

    def next_dim(self) -> int:
        first = next(self._rest)
        self._rest = chain([first], self._rest)
        try:
            return len(_row(first)) or 1
        except Refused:
            return 1


def _row(x: Packed) -> NDArray[Any]:
    return _number_row(x) if is_array(x) else _binary_rows(x, 1)[0]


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
        if len(rows := _numpy_rows(x)) != count:
            raise _row_count_mismatch(len(rows), count)
        return rows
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


def _numpy_rows(x: Packed) -> NDArray[Any]:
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
    if (count := math.prod(shape[:-1])) > _MAX_ROWS:  # Rows of no features take no bytes.
        raise Refused("too_large", f"x declares {count:,} rows. Send fewer.")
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
