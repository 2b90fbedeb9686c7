"""The model file. docs/reference/compatibility.md gives the layout.

Nothing in a file is executed, and nothing is allocated until its size is known to match.
"""

import hashlib
import math
import os
import struct
from io import RawIOBase
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from osnnd.core.transforms import Scaling, Whitening, has_scaling
from osnnd.errors import Refused
from osnnd.files import MODEL_MAGIC, PRIVATE, MemoryFile, reading, replacing
from osnnd.model.header import Header
from osnnd.model.model import Model

FORMAT_VERSION = 2  # it only adds header fields and values, so version 1 is read in the same way
_PREAMBLE = struct.Struct("<8sIIQ")  # magic, version, header bytes, time of fitting
_CHECKSUM_BYTES = 32
_MAX_HEADER_BYTES = 16 << 20
_LATEST_TIME = 253_402_300_799  # the end of the year 9999
_CHUNK_BYTES = 1 << 20  # short copies, so that other threads keep running


def save(model: Model, path: Path) -> None:
    """Write the file atomically, for its owner alone. A failing disk raises `OSError`."""
    header = model.header.canonical()
    if len(header) > _MAX_HEADER_BYTES:
        raise Refused(
            "too_large",
            f"The class and feature names take over {_MAX_HEADER_BYTES:,} bytes. Shorten them.",
        )
    preamble = _PREAMBLE.pack(MODEL_MAGIC, FORMAT_VERSION, len(header), model.fitted_at)
    checksum = hashlib.sha256()
    with replacing(path, PRIVATE) as file:
        for part in (memoryview(preamble + header), *(array.data for array in model.arrays())):
            checksum.update(part)
            file.write(part)
        file.write(checksum.digest())


def load(path: Path, max_bytes: int | None = None) -> Model:
    with reading(path) as file:
        return _Reader(file, os.fstat(file.fileno()).st_size, str(path)).model(max_bytes)


def load_bytes(data: bytes | memoryview, max_bytes: int | None = None) -> Model:
    return _Reader(MemoryFile(data), len(data), "The data sent").model(max_bytes)


class _Reader:
    """Reads one model, and checks each size against what is left of the file."""

    def __init__(self, file: BinaryIO | RawIOBase, size: int, name: str) -> None:
        self._file: Any = file
        self._left = size
        self._name = name
        self._checksum = hashlib.sha256()

    def model(self, max_bytes: int | None) -> Model:
        if max_bytes is not None and self._left > max_bytes:
            raise Refused(
                "too_large",
                f"{self._name} has {self._left:,} bytes, over the limit of {max_bytes:,}. "
                "Raise limits.model_bytes or fit on fewer rows.",
            )
        header, fitted_at = self._header()
        rows = self._array(header.dtype, header.rows, header.dim)
        codes = self._array("<i4", header.rows)
        scaling, whitening, dim = None, None, header.dim
        if has_scaling(header.scale, header.metric):
            scaling = Scaling(self._array("<f8", dim), self._array("<f8", dim))
        if header.whitened:
            whitening = Whitening(self._array("<f8", dim), self._array("<f8", dim, dim))
        groups = self._array("<i4", header.rows) if header.grouped else None
        computed = self._checksum.digest()
        if self._left != _CHECKSUM_BYTES or self._bytes(_CHECKSUM_BYTES) != computed:
            raise self._damaged("its checksum does not match")
        model = Model(header, rows, codes, scaling, fitted_at, whitening, groups)
        if not _is_consistent(model):
            raise self._damaged("its arrays do not describe a classifier")
        return model

    def _header(self) -> tuple[Header, int]:
        start = self._bytes(min(self._left, _PREAMBLE.size))
        if not MODEL_MAGIC.startswith(start[: len(MODEL_MAGIC)]):
            raise Refused(
                "bad_model", f"{self._name} is not an osnnd model. Make one with `osnnd fit`."
            )
        if len(start) < _PREAMBLE.size:
            raise self._damaged("it is cut short" if start else "it is empty")
        _, version, header_bytes, fitted_at = _PREAMBLE.unpack(start)
        if version > FORMAT_VERSION:
            raise Refused(
                "newer_format",
                f"{self._name} has model format version {version}, but this osnnd reads up to "
                f"version {FORMAT_VERSION}. Upgrade osnnd.",
            )
        if version < 1 or header_bytes > _MAX_HEADER_BYTES or fitted_at > _LATEST_TIME:
            raise self._damaged("its header is unreadable")
        try:
            return Header.model_validate_json(self._bytes(header_bytes)), fitted_at
        except ValidationError as error:
            raise self._damaged("its header is unreadable") from error

    def _bytes(self, count: int) -> bytes:
        return self._array("u1", count).tobytes()

    def _array(self, dtype: str, *shape: int) -> NDArray[Any]:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size > self._left:
            raise self._damaged("it is cut short")
        raw = np.empty(size, np.uint8)
        for start in range(0, size, _CHUNK_BYTES):
            chunk = raw[start : start + _CHUNK_BYTES].data
            if self._file.readinto(chunk) != len(chunk):
                raise self._damaged("it shrank while it was read")
            self._checksum.update(chunk)
        self._left -= size
        return raw.view(dtype).reshape(shape)

    def _damaged(self, sign: str) -> Refused:
        return Refused(
            "bad_model",
            f"{self._name} is a damaged model: {sign}. Copy it again, or refit with `osnnd fit`.",
        )


def _is_consistent(model: Model) -> bool:
    """A checksum shows only that the file is as its writer left it."""
    return (
        np.array_equal(np.unique(model.codes), np.arange(len(model.header.classes)))
        and all(np.isfinite([a.min(initial=0), a.max(initial=0)]).all() for a in model.arrays())
        and (model.scaling is None or bool(model.scaling.divisor.min() > 0))
        and (model.groups is None or bool(model.groups.min(initial=0) >= 0))
    )
