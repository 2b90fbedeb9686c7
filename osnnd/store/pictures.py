"""The pictures of kept unknown vectors that memory has no room for, each with its `meta`."""

from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from osnnd.files import PRIVATE
from osnnd.wire.pictures import KEY, key_of

PICTURES_FOLDER = "pictures"


class PictureFiles:
    """A file is named by the hash of its content, so one that a crash cut short is never read."""

    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / PICTURES_FOLDER

    def paths(self) -> list[Path]:
        return [path for path in self.folder.glob("*") if KEY.fullmatch(path.name)]

    def write(self, meta: bytes) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        (path := self.folder / key_of(meta)).touch(mode=PRIVATE)
        path.write_bytes(meta)

    def read(self, key: str) -> bytes | None:
        with suppress(OSError):
            if KEY.fullmatch(key) and key_of(meta := (self.folder / key).read_bytes()) == key:
                return meta
        return None

    def keep_only(self, keys: Container[str]) -> tuple[int, list[str]]:
        """Returns the bytes that are left, and the files that could not be deleted."""
        size, not_deleted = 0, []
        for path in self.paths():
            try:
                if path.name in keys:
                    size += path.stat().st_size
                else:
                    path.unlink()
            except OSError:
                not_deleted.append(str(path))
        return size, not_deleted
