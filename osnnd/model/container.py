"""What model files and segment files share: a preamble, a header, arrays and a checksum.

Nothing in a file is executed, and nothing is allocated until its size is known to match.
"""

import hashlib
import math
import mmap
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from osnnd.core.joined import Rows
from osnnd.errors import Refused
from osnnd.files import scratch_map
from osnnd.model.indexing import LARGE_BYTES

FORMAT_VERSION = 2
MAX_HEADER_BYTES = 16 << 20
CHECKSUM_BYTES = 32
_PREAMBLE = struct.Struct("<8sIIQ")  # magic, version, header bytes, time of fitting
_LENGTH = struct.Struct("<I")
_LATEST_TIME = 253_402_300_799  # the end of the year 9999
_ALIGNMENT = 64
_CHUNK_BYTES = 1 << 20  # short copies, so that other threads keep running

Record = TypeVar("Record", bound=BaseModel)
Typed = tuple[Rows, str]
"""An array, and the type that it is stored as."""


def preamble(magic: bytes, header: bytes, time: int = 0) -> bytes:
    return _PREAMBLE.pack(magic, FORMAT_VERSION, len(header), time) + header


def padded(record: bytes, before: int) -> bytes:
    """JSON that follows so many bytes, with spaces to align the next array for mapping."""
    return record + b" " * (-(before + len(record)) % _ALIGNMENT)


def with_length(record: bytes) -> bytes:
    return _LENGTH.pack(len(record)) + record


def pieces(arrays: Iterable[Typed]) -> Iterable[memoryview]:
    """The arrays' bytes in their stored types. A large one is never copied whole."""
    for array, dtype in arrays:
        step = max(1, _CHUNK_BYTES // (np.dtype(dtype).itemsize * math.prod(array.shape[1:])))
        for start in range(0, len(array), step):
            yield np.ascontiguousarray(array[start : start + step], dtype).ravel().data


def write(file: BinaryIO, start: bytes, arrays: Iterable[Typed]) -> None:
    checksum = hashlib.sha256(start)
    file.write(start)
    for piece in pieces(arrays):
        checksum.update(piece)
        file.write(piece)
    file.write(checksum.digest())


class Reader:
    """Reads one file in order, and checks each size against what is left of it.

    With `mapped`, its arrays are views of the file, which must then never change. A large array
    that has to be copied goes to a nameless file in `scratch`, if that has room.
    """

    _kind, _remedy = "model", "Copy it again, or refit with `osnnd fit`."

    def __init__(
        self, file: Any, size: int, name: str, mapped: bool = False, scratch: Path | None = None
    ) -> None:
        self.name = name
        self.size = self._left = size
        self._file, self._scratch = file, scratch
        self._map = mmap.mmap(file.fileno(), size, prot=mmap.PROT_READ) if mapped else None
        self._checksum = hashlib.sha256()

    def preamble(self, magic: bytes) -> tuple[int, int, int]:
        """The version, the length of the header, and the time."""
        start = self.bytes(min(self._left, _PREAMBLE.size))
        if not magic.startswith(start[: len(magic)]):
            raise Refused(
                "bad_model", f"{self.name} is not an osnnd model. Make one with `osnnd fit`."
            )
        if len(start) < _PREAMBLE.size:
            raise self.damaged("it is cut short" if start else "it is empty")
        _, version, header_bytes, time = _PREAMBLE.unpack(start)
        if version > FORMAT_VERSION:
            raise Refused(
                "newer_format",
                f"{self.name} has model format version {version}, but this osnnd reads up to "
                f"version {FORMAT_VERSION}. Upgrade osnnd.",
            )
        if version < 1 or time > _LATEST_TIME:
            raise self.damaged("its header is unreadable")
        return version, header_bytes, time

    def header_bytes(self, count: int | None = None) -> bytes:
        """So many bytes, or as many as the next four say."""
        if count is None:
            (count,) = _LENGTH.unpack(self.bytes(_LENGTH.size))
        if count > MAX_HEADER_BYTES:
            raise self.damaged("its header is unreadable")
        return self.bytes(count)

    def record(self, kind: type[Record], count: int | None = None) -> Record:
        try:
            return kind.model_validate_json(self.header_bytes(count))
        except ValidationError as error:
            raise self.damaged("its header is unreadable") from error

    def array(self, dtype: str, *shape: int) -> NDArray[Any]:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size > self._left:
            raise self.damaged("it is cut short")
        offset = self.size - self._left
        view = self._map if offset % np.dtype(dtype).itemsize == 0 else None
        raw = np.frombuffer(view, np.uint8, size, offset) if view else self._room_for(size)
        if self._map and not view:
            self._file.seek(offset)
        for start in range(0, size, _CHUNK_BYTES):
            chunk = raw[start : start + _CHUNK_BYTES].data
            if not view and self._file.readinto(chunk) != len(chunk):
                raise self.damaged("it shrank while it was read")
            self._checksum.update(chunk)
        self._left -= size
        return raw.view(dtype).reshape(shape)

    def skip_to_the_end(self) -> None:
        while self._left > CHECKSUM_BYTES:
            self.array("u1", min(_CHUNK_BYTES, self._left - CHECKSUM_BYTES))

    def finish(self) -> None:
        computed = self._checksum.digest()
        if self._left != CHECKSUM_BYTES or self.bytes(CHECKSUM_BYTES) != computed:
            raise self.damaged("its checksum does not match")

    def damaged(self, sign: str) -> Refused:
        return Refused(
            "bad_model", f"{self.name} is a damaged {self._kind}: {sign}. {self._remedy}"
        )

    def bytes(self, count: int) -> bytes:
        return self.array("u1", count).tobytes()

    def _room_for(self, size: int) -> NDArray[np.uint8]:
        if self._scratch and size >= LARGE_BYTES:
            with suppress(OSError):
                return np.frombuffer(scratch_map(self._scratch, size), np.uint8)
        return np.empty(size, np.uint8)
