"""State that is too large to write whole each time: a snapshot, and a log of the changes since.

Each entry of the log is a length, a checksum and the changes, and names the snapshot that it
follows. So a crash at any moment leaves a snapshot and a whole number of its changes.
"""

import os
import secrets
import struct
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from osnnd.errors import Refused
from osnnd.files import PRIVATE, replacing, sync_folder
from osnnd.store.database import refusing
from osnnd.store.snapshots import pack, read_snapshot, unpack, write_snapshot

_HEADER = struct.Struct("<QI")
_BLOCK_BYTES = 4_096  # the least that an entry costs the disk
_LEAST_LOG_BYTES = 1 << 20


class Checkpoints:
    """The two files of one part of the state. One thread at a time may use it."""

    def __init__(self, folder: Path, name: str) -> None:
        self.paths = self._snapshot, self._log = folder / f"{name}.npz", folder / f"{name}.log"
        self._folder = folder
        self._snapshot_id = ""
        self._log_room = 0

    @property
    def takes_changes(self) -> bool:
        """Not at first, nor after a failure, nor once the log is twice the snapshot's size."""
        return self._log_room > 0

    def load(self) -> tuple[list[dict[str, Any]], bool]:
        """The snapshot, if any, and its changes; and whether a damaged change cut those short."""
        with refusing(self._folder):
            try:
                with self._snapshot.open("rb") as file:
                    saved = [read_snapshot(file, str(self._snapshot))]
            except FileNotFoundError:
                return [], False
            rest = memoryview(self._log.read_bytes() if self._log.exists() else b"")
        while len(rest) >= _HEADER.size:
            size, checksum = _HEADER.unpack_from(rest)
            entry, rest = rest[_HEADER.size :][:size], rest[_HEADER.size + size :]
            if not 0 < size == len(entry) or zlib.crc32(entry) != checksum:
                return saved, True
            if (changes := unpack(entry))["follows"] == saved[0].get("id"):
                saved.append(changes)
        return saved, bool(rest)

    def replace(self, snapshot: dict[str, Any]) -> None:
        self._log_room, self._snapshot_id = 0, secrets.token_hex(8)
        with refusing(self._folder):
            with replacing(self._snapshot, PRIVATE) as file:
                write_snapshot(snapshot | {"id": self._snapshot_id}, file)
                size = file.tell()
            self._log.unlink(missing_ok=True)
            sync_folder(self._folder)
        self._log_room = 2 * size + _LEAST_LOG_BYTES

    def append(self, changes: dict[str, Any]) -> None:
        room, self._log_room = self._log_room, 0  # nothing may follow a write that failed
        pieces, is_first = pack(changes | {"follows": self._snapshot_id}), not self._log.exists()
        size, checksum = sum(map(len, pieces)), 0
        for piece in pieces:
            checksum = zlib.crc32(piece, checksum)
        with refusing(self._folder), open(self._log, "ab", opener=_private) as file:
            file.writelines([_HEADER.pack(size, checksum), *pieces])
            file.flush()
            os.fsync(file.fileno())
            if is_first:
                sync_folder(self._folder)
        self._log_room = room - max(size, _BLOCK_BYTES)

    def scrub(self, snapshot: dict[str, Any]) -> list[str]:
        """Like `replace`, but the old files must go in any case. Returns any that would not."""
        with suppress(Refused):
            self.replace(snapshot)
            return []
        for path in self.paths:
            with suppress(OSError):
                path.unlink()
                sync_folder(self._folder)
        return [str(path) for path in self.paths if os.path.lexists(path)]


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, PRIVATE)
