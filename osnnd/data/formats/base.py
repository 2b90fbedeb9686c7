"""What a format's module is given, and what it must offer."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Protocol

from osnnd.data.dataset import Progress, Selection
from osnnd.data.opening import start_of
from osnnd.data.table.table import Table
from osnnd.data.text.decoding import decode
from osnnd.data.text.lines import Text


@dataclass
class Source:
    """An open, unpacked file, with what the user asked of it."""

    file: IO[bytes]
    selection: Selection
    progress: Progress | None
    notes: list[str] = field(default_factory=list)

    @cached_property
    def start(self) -> bytes:
        """The first bytes, which hold the signature of a binary format."""
        return start_of(self.file, 4096)

    @cached_property
    def text(self) -> Text:
        """The content as lines. A file that is not text is refused."""
        return Text(decode(self.file, self.selection.format.encoding, self.notes))


class Format(Protocol):
    """A module that reads one file format."""

    def matches(self, source: Source) -> bool:
        """Whether the content is in this format. The file's name plays no part."""

    def read(self, source: Source) -> Table:
        """The columns and rows as written. What each column means is decided later."""
