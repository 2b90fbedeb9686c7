"""Take a model file in pieces, so that it may be larger than memory."""

import secrets
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from osnnd.errors import Refused
from osnnd.model import Model
from osnnd.model.file import check_size, load_upload
from osnnd.store.database import refusing
from osnnd.wire.commands import ModelRequest


class Uploads:
    """One is open at a time, until it is whole, another begins or a class is erased.

    Its file is in the state folder but has no name, so not even a crash leaves it behind.
    """

    def __init__(self) -> None:
        self._file: BinaryIO | None = None
        self.name, self._size = "", 0

    def add(self, request: ModelRequest, folder: Path, max_bytes: int) -> Model | None:
        """The model, if this piece is its last."""
        size, piece = request.size or 0, request.data or b""
        if request.upload is None:
            check_size("The model file", size, max_bytes)
            self.close()
            with refusing(folder):
                self._file, self._size = tempfile.TemporaryFile(dir=folder), size  # noqa: SIM115
            self.name = secrets.token_hex(8)
        if not (file := self._file) or request.upload not in (None, self.name):
            raise Refused(
                "not_found", "That upload was ended by another, or by an erasure. Start it again."
            )
        with ExitStack() as ending:
            ending.callback(self.close)
            if size != self._size or file.tell() + len(piece) > self._size:
                raise Refused("bad_request", "The pieces do not add up to size. Start again.")
            with refusing(folder):
                file.write(piece)
                file.flush()
            if file.tell() == self._size:
                return load_upload(file, self._size, folder)
            ending.pop_all()
        return None

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError):  # on a full disk, it tries to write the last piece again
                file.close()
