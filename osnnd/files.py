"""File handling that several layers share."""

import io
import mmap
import os
import re
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from osnnd.errors import Refused

PARTIAL_SUFFIX = ".partial"
MODEL_MAGIC = b"\x89OSNN\r\n\x1a"  # a transfer in text mode would change it
BACKUP_COMMENT = b"osnnd backup"  # of the zip file, so its last bytes
PRIVATE = 0o600  # the mode of a file that holds vectors or names
_FORMULA = re.compile(r"[\s\0]*[=+\-@]|[\t\r\n]")  # some spreadsheets drop spaces and NULs
_NEEDS_QUOTES = re.compile(r'[,;"\t-\r\x1c-\x1e\x85\u2028\u2029]')
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Write `path` so that, whatever fails or loses power, it is the old file or the new one."""
    partial = path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()
    sync_folder(path.parent)


def scratch_map(folder: Path, size: int) -> mmap.mmap:
    """Writable memory that the system can page out to a file in `folder`.

    The file has no name, so it goes with the map, however the process ends.
    """
    with tempfile.TemporaryFile(dir=folder) as file:
        os.posix_fallocate(file.fileno(), 0, size)  # or a full disk would be a SIGBUS later
        return mmap.mmap(file.fileno(), size)


def sync_folder(path: Path) -> None:
    """Make the folder's new and removed names durable."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """Open a regular file, turning the system's errors into refusals."""
    try:
        if "\0" in str(path) or (path.exists() and not path.is_file()):  # a pipe would block
            raise Refused("unreadable", f"{path} is not a regular file. Give the path of a file.")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise Refused(
            "unreadable",
            f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions.",
        ) from error


class MemoryFile(io.RawIOBase):
    """Reads a buffer as a file.

    `BytesIO` would copy all of it first, and pyarrow's reader would make every client load pyarrow.
    """

    def __init__(self, data: bytes | memoryview) -> None:
        self._rest = memoryview(data)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count


def require_no_other_data(path: Path) -> None:
    """Refuse to write a model over anything but a model, or an empty file."""
    try:
        if not path.exists():
            return
    except (OSError, ValueError):
        return  # the write will fail too, and say why
    with suppress(Refused), reading(path) as file:
        if file.read(len(MODEL_MAGIC)) in (MODEL_MAGIC, b""):
            return
    raise Refused("unwritable", f"{path} is there, and is not a model. Name a new file.")


def check_destination(output: Path, inputs: list[Path]) -> None:
    """Refuse an output that is an input or has no folder, before any slow work is done."""
    present = filter(Path.exists, inputs)
    if output.exists() and (not output.is_file() or any(map(output.samefile, present))):
        raise Refused(
            "unwritable", f"{output} is the data or the model, or not a file. Name a new file."
        )
    if not output.parent.is_dir():
        raise Refused("unwritable", f"There is no folder {output.parent}. Make it first.")


def as_cell(text: str) -> str:
    """For a CSV file: text that stays in one cell, and that no spreadsheet takes for a formula."""
    if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def csv_line(cells: Iterable[object], text: Callable[[str], str] = as_cell) -> str:
    """Every CSV is written with this, since Python 3.11's writer leaves a lone CR unquoted."""
    spelled = (text(c) if isinstance(c, str) else "" if c is None else str(c) for c in cells)
    return ",".join(spelled) + "\n"
