"""Cut a text file into UTF-8 chunks of whole lines that know their line numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, pairwise

import numpy as np

from osnnd.data.limits import MAX_LINE_BYTES
from osnnd.errors import Refused

_FIRST_CHARACTERS = 1 << 20  # the first chunk is the sample, which is parsed the slow way
_FIRST_LINES = 50
_CHUNK_CHARACTERS = 4 << 20
_QUOTED_LINES = 20_000  # numpy prints a long vector on many lines


@dataclass(frozen=True)
class Chunk:
    """Some whole lines of a file, in UTF-8. A quoted cell of several lines is not divided."""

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
    """A text file in chunks. `first` can be looked at freely; `rest` can be iterated only once."""

    def __init__(self, content: str) -> None:
        self.content = content
        self._chunks = _chunks(content)

    @cached_property
    def first(self) -> Chunk:
        return next(self._chunks, Chunk(b"", 1, 0, 1.0))

    @property
    def rest(self) -> Iterator[Chunk]:
        return islice(self, 1, None)

    def __iter__(self) -> Iterator[Chunk]:
        return chain([self.first], self._chunks)


def _chunks(text: str) -> Iterator[Chunk]:
    line, left_over = 1, b""
    cuts = [0, *range(_FIRST_CHARACTERS, len(text), _CHUNK_CHARACTERS), len(text)]
    for start, stop in pairwise(cuts):
        is_last = stop == len(text)
        data = left_over + _without_marks(text[start:stop]).encode(errors="backslashreplace")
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
            yield Chunk(data[:end], line, count, stop / len(text))
            line += count


def _without_marks(text: str) -> str:
    """Files that were joined leave a byte order mark where each began."""
    return text.replace("\ufeff", "")


def _count(data: bytes, byte: bytes, end: int) -> int:
    """As `bytes.count`, but several times faster, and other threads run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8, end) == ord(byte)))


def _without_bare_returns(data: bytes, is_last: bool) -> bytes:
    """Turn line ends of CR alone, or of CR CR LF, into LF."""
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
