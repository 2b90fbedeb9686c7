"""Text in any usual encoding, as UTF-8 chunks of whole lines that know their line numbers."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import IO

import numpy as np

from osnnd.data.limits import MAX_LINE_BYTES
from osnnd.data.source import size_of, start_of
from osnnd.errors import Refused

_FIRST_BYTES = 1 << 20  # the first chunk is the sample, which is parsed the slow way
_FIRST_LINES = 50
_CHUNK_BYTES = 4 << 20
_QUOTED_LINES = 20_000  # numpy prints a long vector on many lines
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@dataclass(frozen=True)
class Chunk:
    data: bytes  # lines end in LF or CRLF
    first_line: int
    line_count: int
    share_done: float  # of the file, at this chunk's end

    def lines(self) -> list[str]:
        return self.data.decode().replace("\r\n", "\n").removesuffix("\n").split("\n")

    def filled_lines(self) -> list[tuple[int, str]]:
        """The lines that are not blank, trimmed, each after its number."""
        numbered = enumerate(map(str.strip, self.lines()), self.first_line)
        return [(number, line) for number, line in numbered if line]


class Text:
    """`first` can be looked at freely; `rest` can be gone through once."""

    def __init__(self, file: IO[bytes], encoding: str | None, notes: list[str]) -> None:
        self._file = file
        self._notes = notes
        self._declared = encoding or _wide_encoding(start_of(file, 256))
        self._found: str | None = None  # settled by the first chunk that is not ASCII
        self.rest = self._chunks()
        self.first = next(self.rest, Chunk(b"", 1, 0, 1.0))

    def __iter__(self) -> Iterator[Chunk]:
        return chain([self.first], self.rest)

    def _chunks(self) -> Iterator[Chunk]:
        size, line, left_over = size_of(self._file), 1, b""
        for piece, is_last in self._pieces():
            data = left_over + piece
            if line == 1:
                if b"\0" in data[:4096] and data.count(b"\0", 0, 4096) > 2:
                    raise Refused(
                        "bad_data",
                        "It is neither text nor a known format. Save it as CSV, Parquet or .npz.",
                    )
                data = data.removeprefix(codecs.BOM_UTF8)
            data = _without_bare_returns(data, is_last)
            end = len(data) if is_last else _end_of_rows(data)
            if len(data) - end > MAX_LINE_BYTES:
                raise Refused(
                    "too_large",
                    f"Line {line} is over the limit of {MAX_LINE_BYTES:,} bytes. "
                    "Save one sample a line.",
                )
            count = _count(data, b"\n", end) + (end > 0 and data[end - 1] != ord("\n"))
            if line == 1 and count < _FIRST_LINES and not is_last and end < MAX_LINE_BYTES:
                end = 0
            left_over = data[end:]
            if end:
                yield Chunk(self._as_utf8(data[:end], line), line, count, self._file.tell() / size)
                line += count

    def _pieces(self) -> Iterator[tuple[bytes, bool]]:
        decoder = codecs.getincrementaldecoder(self._declared)() if self._declared else None
        piece = self._file.read(_FIRST_BYTES)
        while piece:
            is_last = self._file.tell() >= size_of(self._file)
            try:
                yield decoder.decode(piece, is_last).encode() if decoder else piece, is_last
            except UnicodeError as error:
                raise Refused(
                    "bad_data", f"It is not {self._declared} text. Name its --encoding."
                ) from error
            piece = self._file.read(_CHUNK_BYTES)

    def _as_utf8(self, data: bytes, line: int) -> bytes:
        if self._declared or data.isascii():
            return data
        if not self._found:
            # Text in Windows-1252 almost never holds a valid UTF-8 sequence.
            self._found = "cp1252" if data.decode(errors="ignore").isascii() else "utf-8"
            if self._found == "cp1252":
                self._notes.append("Read it as Windows-1252; --encoding names another encoding.")
        try:
            return data.decode(self._found).encode()
        except UnicodeDecodeError as error:
            line += data.count(b"\n", 0, error.start)
            raise Refused(
                "bad_data",
                f"It is neither UTF-8 nor Windows-1252 throughout: see line {line}. "
                "Name its --encoding, or save it as UTF-8.",
            ) from error


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 16:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _count(data: bytes, byte: bytes, end: int) -> int:
    """As `bytes.count`, but several times faster, and other threads run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8, end) == ord(byte)))


def _without_bare_returns(data: bytes, is_last: bool) -> bytes:
    if b"\r" not in data:
        return data
    end = len(data) - (not is_last and data.endswith(b"\r"))  # its LF may be in the next piece
    codes = np.frombuffer(data, np.uint8, end)
    followers = codes.take(np.flatnonzero(codes == ord("\r")) + 1, mode="clip")
    if (followers == ord("\n")).all():
        return data
    lines = data[:end].replace(b"\r\r\n", b"\n")  # Python's csv on Windows, in text mode
    return lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n") + data[end:]


def _end_of_rows(data: bytes) -> int:
    """The last line end that is outside quotes; after a stray quote, just the last."""
    end = last = data.rfind(b"\n") + 1
    quotes = _count(data, b'"', end) if b'"' in data else 0
    for _ in range(_QUOTED_LINES):
        if quotes % 2 == 0:
            return end or last
        start = data.rfind(b"\n", 0, end - 1) + 1
        quotes -= data.count(b'"', start, end)
        end = start
    return last
