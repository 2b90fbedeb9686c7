"""Hand a backup to a client piece by piece, so that it may be larger than memory."""

import secrets
from collections.abc import Generator
from typing import Any

from osnnd.errors import Refused
from osnnd.store import Store
from osnnd.store.backup import backup_pieces


class Backups:
    """One is open at a time, until it has been fetched, another begins or a class is erased."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._id: str | None = None
        self._pieces: Generator[bytes, None, None] | None = None

    def begin(self, snapshots: dict[str, Any]) -> dict[str, Any]:
        self.end()
        self._id, self._pieces = secrets.token_hex(8), backup_pieces(self._store, snapshots)
        return self.next_piece(self._id) | {"model": self._store.state.active}

    def next_piece(self, backup_id: str) -> dict[str, Any]:
        """The last piece is empty."""
        if not self._pieces or backup_id != self._id:
            raise Refused(
                "not_found", "That backup was ended by another, or by an erasure. Start it again."
            )
        pieces, self._pieces = self._pieces, None  # after a failure, what is left is no backup
        if data := next(pieces, b""):
            self._pieces = pieces
        return {"backup": backup_id, "data": data}

    def end(self) -> None:
        if self._pieces:
            self._pieces.close()
        self._pieces = None
