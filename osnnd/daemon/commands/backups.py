"""The commands that hand out the active model, or all of the state."""

import secrets
import time
from typing import Any

from osnnd.daemon.commands.handlers import Change, Job, change, prepare
from osnnd.engine import Engine
from osnnd.errors import Refused
from osnnd.limits import MAX_EXPORT_BYTES
from osnnd.model import to_bytes
from osnnd.store.backup import backup_pieces
from osnnd.wire.commands import Backup, Export


@change.register
def export(request: Export, job: Job) -> Change:
    model, exported = job.serving, job.daemon.last_export
    if request.saved:
        job.commit(job.store.state.saved(exported.get(request.saved, request.saved)))
        return Change(job.served, {"model": request.saved})
    if model.file_bytes > MAX_EXPORT_BYTES:
        raise Refused("too_large", "The model is too large for one reply. Use `osnnctl backup`.")
    exported.clear()
    exported[model.id] = model.base.id
    return Change(job.served, {"model": model.id, "data": to_bytes(model)})


@prepare.register
def snapshots(request: Backup, engine: Engine) -> dict[str, Any] | None:
    if request.backup is not None:
        return None
    parts = engine.stateful_parts().items()
    saved = {name: part.snapshot() | {"time": time.time()} for name, part in parts}
    return saved | {"drift": engine.snapshot()}


@change.register
def backup(request: Backup, job: Job) -> Change:
    """It goes piece by piece, so it may be larger than memory. The last piece is empty.

    One is open at a time, until it has been fetched, another begins or a class is erased.
    """
    opened, name, reply = job.daemon.open_backups, request.backup, {}
    if name is None:
        for model in job.served.models:
            job.store.mend(model)
        name, reply = secrets.token_hex(8), {"model": job.serving.id}
        opened.clear()
        outputs = job.daemon.pipeline.outputs
        files = dict(file for output in outputs for file in output.backup_files().items())
        opened[name] = backup_pieces(job.store, job.prepared, files)
    if not (pieces := opened.pop(name, None)):  # after a failure, what is left is no backup
        raise Refused(
            "not_found", "That backup was ended by another, or by an erasure. Start it again."
        )
    if data := next(pieces, b""):
        opened[name] = pieces
    return Change(job.served, {**reply, "backup": name, "data": data}, is_logged=bool(reply))
