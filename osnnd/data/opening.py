"""Open a path, a pipe or a compressed file as plain bytes that can be read more than once."""

import bz2
import gzip
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from osnnd.data.dataset import Step
from osnnd.data.limits import check_forecast, check_size, most_bytes
from osnnd.errors import Refused, listing

STANDARD_INPUT = Path("-")
ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
# RuntimeError is how zipfile reports a password, or a method that it lacks.
ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
)

_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_STREAMED_SIGNATURES = (b"\x93NUMPY", b"PAR1")  # formats that are never in memory whole
_COPY_BYTES = 4 << 20
_FORECAST_AFTER_BYTES = 128 << 20


@contextmanager
def opened(path: Path, step: Step, scratch: Path | None = None) -> Iterator[IO[bytes]]:
    """Open and unpack `path`. Whatever is refused meanwhile is given the file's name."""
    with errors_named(path), ExitStack() as stack:
        yield _unpacked(_seekable(path, stack, step, scratch), stack, step, scratch)


@contextmanager
def errors_named(path: Path) -> Iterator[None]:
    """Turn each error of reading into a refusal that starts with the file's name."""
    name = "Standard input" if path == STANDARD_INPUT else str(path)
    try:
        yield
    except Refused as refusal:
        raise Refused(refusal.code, f"{name}: {refusal}") from refusal
    except ARCHIVE_ERRORS as error:
        raise Refused(
            "bad_data", f"{name}: It cannot be unpacked ({error}). Copy or save it again."
        ) from error
    except MemoryError as error:
        raise Refused(
            "too_large", f"{name}: It does not fit in memory. Use fewer rows, or Parquet."
        ) from error
    except OSError as error:
        raise Refused(
            "unreadable",
            f"Cannot read {name}: {error.strerror or error}. Check the path and its permissions.",
        ) from error


def size_of(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def start_of(file: IO[bytes], count: int = 16) -> bytes:
    file.seek(0)
    start = file.read(count)
    file.seek(0)
    return start


def _seekable(path: Path, stack: ExitStack, step: Step, scratch: Path | None) -> IO[bytes]:
    if path == STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.isatty():
            raise Refused("unreadable", "Nothing is piped in. Pipe a file in, or give its path.")
        step("Receiving")
        return _copy(
            sys.stdin.buffer, stack, scratch, lambda size: check_size("It has at least", size)
        )
    if path.exists() and not (path.is_file() or path.is_fifo()):
        raise Refused("unreadable", "It is not a regular file. Give the path of a file.")
    file = stack.enter_context(path.open("rb"))
    if not file.seekable():
        step("Receiving")
        return _copy(file, stack, scratch, lambda size: check_size("It has at least", size))
    is_streamed = start_of(file).startswith(_STREAMED_SIGNATURES)
    check_size("It has", size_of(file), most_bytes(scratch) if is_streamed else None)
    return file


def _unpacked(file: IO[bytes], stack: ExitStack, step: Step, scratch: Path | None) -> IO[bytes]:
    start, packed = start_of(file), size_of(file)
    unpack = next((opener for mark, opener in _UNPACKERS.items() if re.match(mark, start)), None)
    if unpack:
        content = unpack(file)
    elif start.startswith(ZIP_SIGNATURES) and (
        member := _lone_file(archive := zipfile.ZipFile(file))
    ):
        check_size("It unpacks to", member.file_size)
        content = archive.open(member)
    else:
        return file
    progress = step("Unpacking")

    def watch(size: int) -> None:
        share_done = file.tell() / packed if size >= _FORECAST_AFTER_BYTES else 0
        check_forecast("It unpacks to", size, share_done)
        if progress:
            progress(file.tell(), packed)

    return _copy(stack.enter_context(content), stack, scratch, watch)


def files_in(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Without folders, and without what macOS adds."""
    return [
        member
        for member in archive.infolist()
        if not (member.is_dir() or re.search(r"^__MACOSX/|(^|/)\.DS_Store$", member.filename))
    ]


def _lone_file(archive: zipfile.ZipFile) -> zipfile.ZipInfo | None:
    """The one file in a zip archive, or None if the archive is itself a format: npz or xlsx."""
    files = files_in(archive)
    names = [member.filename for member in files]
    if "xl/workbook.xml" in names or all(name.endswith(".npy") for name in names):
        return None
    if any(name.endswith("/data.pkl") for name in names):
        raise Refused(
            "bad_data",
            "It is a PyTorch pickle, which is never loaded because it can run code. "
            "Save tensor.numpy() with numpy.savez instead.",
        )
    if len(files) > 1:
        raise Refused(
            "bad_data",
            f"It is an archive of several files: {listing(names, 5)}. "
            "Unpack the one with the features, or save them as CSV, .npz or .xlsx.",
        )
    return files[0]


def _copy(
    stream: IO[bytes], stack: ExitStack, scratch: Path | None, watch: Callable[[int], None]
) -> IO[bytes]:
    with _writing_a_copy(scratch):
        copy = stack.enter_context(TemporaryFile(buffering=_COPY_BYTES, dir=scratch))  # noqa: SIM115
    while piece := stream.read(_COPY_BYTES):
        watch(copy.tell() + len(piece))
        with _writing_a_copy(scratch):
            copy.write(piece)
            copy.flush()
    copy.seek(0)
    return copy


@contextmanager
def _writing_a_copy(scratch: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Write the output to" if scratch else "Set TMPDIR to"
        raise Refused(
            "unwritable",
            f"Its temporary copy cannot be written: {error.strerror}. {remedy} a folder with room.",
        ) from error
