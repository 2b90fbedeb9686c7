"""What is too large to save as it changes: written at a clean stop, and taken at the next start."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from osnnd.errors import Refused
from osnnd.files import replacing
from osnnd.store.database import refusing
from osnnd.store.snapshots import DAMAGE, read_snapshot, write_snapshot


class Handover:
    def __init__(self, path: Path) -> None:
        self.path = path

    def save(self, snapshot: dict[str, Any]) -> None:
        with refusing(self.path.parent), replacing(self.path, 0o600) as file:
            write_snapshot(snapshot, file)

    def take(self) -> dict[str, Any] | None:
        """The file is removed, or a crash would bring back what has been used or erased since."""
        try:
            with (
                refusing(self.path.parent),
                suppress(FileNotFoundError),
                self.path.open("rb") as file,
            ):
                return read_snapshot(file)
            return None
        except DAMAGE as error:
            raise Refused("storage", f"{self.path} is damaged: {error}.") from error
        finally:
            with suppress(OSError):
                self.path.unlink()
