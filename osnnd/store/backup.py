"""A backup: the state folder as one zip file, made while the daemon serves."""

import io
import os
import shutil
import zipfile
from collections.abc import Generator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, BinaryIO

from osnnd.errors import Refused
from osnnd.files import BACKUP_COMMENT, PRIVATE, reading, replacing
from osnnd.store.database import DATABASE_FILE, refusing
from osnnd.store.drift import put_snapshot
from osnnd.store.journal import JOURNAL_FILE
from osnnd.store.model_files import MODEL_FILE, MODELS_FOLDER, SEGMENT_FILE
from osnnd.store.outbox import OUTBOX_FILE
from osnnd.store.pictures import PICTURES_FOLDER, PictureFiles
from osnnd.store.snapshots import write_snapshot
from osnnd.store.store import CHECKPOINTED, Store, lock_folder
from osnnd.wire.pictures import KEY

_PIECE_BYTES = 8 << 20
_OTHER_FILES = {DATABASE_FILE, JOURNAL_FILE, OUTBOX_FILE, *(f"{name}.npz" for name in CHECKPOINTED)}


def backup_pieces(
    store: Store, snapshots: dict[str, Any], of_outputs: dict[str, bytes]
) -> Generator[bytes, None, None]:
    """The file, in pieces. It holds the state as it is when the first piece is asked for.

    `snapshots` has that of drift and those of the checkpointed parts. Nothing is written, so a
    full disk can be backed up too.
    """
    with ExitStack() as stack, refusing(store.folder):
        files: dict[str, BinaryIO] = {}
        for model_id in sorted(store.state.models):
            paths = {f"{model_id}.osnn": store.files.path(model_id)}
            with suppress(Refused):
                paths |= {path.name: path for path in store.files.segment_paths(model_id)}
            for name, path in paths.items():
                with suppress(FileNotFoundError):  # once it is open, no edit can take it away
                    if (member_name := f"{MODELS_FOLDER}/{name}") not in files:
                        files[member_name] = stack.enter_context(path.open("rb"))
        for name in CHECKPOINTED:
            write_snapshot(snapshots.pop(name), content := io.BytesIO())
            files[f"{name}.npz"] = content
        with closing(store.database.copy_in_memory()) as db:
            put_snapshot(db, snapshots.pop("drift"))
            files[DATABASE_FILE] = io.BytesIO(db.serialize())
        files |= {name: io.BytesIO(content) for name, content in of_outputs.items()}
        written = _Buffer()
        with zipfile.ZipFile(written, "w") as archive:
            archive.comment = BACKUP_COMMENT
            for name, file in files.items():
                file.seek(0)
                with archive.open(name, "w", force_zip64=True) as member:
                    while piece := file.read(_PIECE_BYTES):
                        member.write(piece)
                        if len(written.content) >= _PIECE_BYTES:
                            yield written.take()
            for path in PictureFiles(store.folder).paths():  # too many to hold open
                with suppress(FileNotFoundError):
                    archive.writestr(f"{PICTURES_FOLDER}/{path.name}", path.read_bytes())
                if len(written.content) >= _PIECE_BYTES:
                    yield written.take()
        yield written.take()


def restore(backup: Path, folder: Path) -> str | None:
    """Fill an empty or absent folder. Returns the id of the model that it will serve."""
    with reading(backup) as file, _opened(file, backup) as archive, refusing(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as undo:
            lock = lock_folder(folder)
            try:
                if any(path.name != "lost+found" for path in folder.iterdir()):
                    raise Refused(
                        "exists", f"{folder} is not empty. Move it away, or name another folder."
                    )
                undo.callback(_clear, folder)
                _extract(archive, backup, folder)
            finally:
                os.close(lock)
            with closing(Store(folder, keep_models=1)) as store:  # it refuses a newer format
                active = store.state.active
            undo.pop_all()
    return active


class _Buffer(io.RawIOBase):
    """It cannot seek, so `zipfile` never goes back to what has been taken."""

    def __init__(self) -> None:
        self.content = bytearray()

    def write(self, data: Any) -> int:
        self.content += data
        return len(data)

    def take(self) -> bytes:
        taken, self.content = bytes(self.content), bytearray()
        return taken


def _opened(file: BinaryIO, path: Path) -> zipfile.ZipFile:
    with suppress(Exception):  # a damaged zip file can raise almost anything
        archive = zipfile.ZipFile(file)
        if archive.comment == BACKUP_COMMENT and DATABASE_FILE in archive.namelist():
            return archive
    raise Refused(
        "bad_backup",
        f"{path} is not a whole osnnd backup. Copy it again, or make one with `osnnctl backup`.",
    )


def _extract(archive: zipfile.ZipFile, backup: Path, folder: Path) -> None:
    """The database comes last, so a folder that was cut short is never taken for a whole one."""
    (folder / MODELS_FOLDER).mkdir(mode=0o700)
    for name in sorted(archive.namelist(), key=DATABASE_FILE.__eq__):
        place, _, model = name.partition("/")
        is_model = MODEL_FILE.fullmatch(model) or SEGMENT_FILE.fullmatch(model)
        if place == PICTURES_FOLDER and KEY.fullmatch(model):
            (folder / place).mkdir(mode=0o700, exist_ok=True)
        elif not (name in _OTHER_FILES or (place == MODELS_FOLDER and is_model)):
            raise Refused(
                "bad_backup",
                f"{backup} holds {name[:100]!r}, which this osnnd does not know. If a newer osnnd "
                "made the backup, upgrade; otherwise copy it again.",
            )
        try:
            with archive.open(name) as member, replacing(folder / name, PRIVATE) as file:
                shutil.copyfileobj(member, file)
        except (zipfile.BadZipFile, EOFError, RuntimeError, ValueError) as error:
            raise Refused("bad_backup", f"{backup} is damaged: {error}. Copy it again.") from error
    if os.geteuid() == 0:  # the service's own user must be able to open what root restored
        owner = folder.stat()
        for path in folder.rglob("*"):
            os.chown(path, owner.st_uid, owner.st_gid)


def _clear(folder: Path) -> None:
    for name in MODELS_FOLDER, PICTURES_FOLDER:
        shutil.rmtree(folder / name, ignore_errors=True)
    for name in _OTHER_FILES:
        (folder / name).unlink(missing_ok=True)
