"""Give commands to a daemon."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

import msgpack
import zmq

from osnnd.client.connection import Connection, Keys, milliseconds, packed_vectors, plain
from osnnd.config.places import find_control
from osnnd.errors import OsnndError, Refused, Unanswered
from osnnd.files import BACKUP_COMMENT, PRIVATE, reading, replacing, require_no_other_data
from osnnd.wire.fields import FEEDBACK_COUNTS, Id, LateTruth, Truth
from osnnd.wire.topics import DEFAULT_SOURCE

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

ClassName: TypeAlias = str | int
Member: TypeAlias = Id | tuple[str | None, Id] | Mapping[str, Any]
"""An id; a source and an id; or a member as `groups` lists it."""

ModelFile: TypeAlias = str | PathLike[str] | bytes
"""A model file's path on this machine, or its bytes."""

_MAX_BIN_BYTES = 2**32 - 1
_FEEDBACK_ITEMS = 2_000  # in one request, so that the daemon is never held up for long


class Control(Connection):
    """Each method returns the daemon's reply.

    It raises `Refused` or `Unreachable` if nothing changed, and `Unanswered` if that is unknown.
    Without an endpoint, it looks where `osnnctl` does.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        *,
        timeout: float = 30.0,
        connect_timeout: float = 2.0,
        keys: Keys | None = None,
    ) -> None:
        super().__init__(endpoint or find_control(), timeout, keys)
        self._connect_timeout = min(connect_timeout, timeout)

    def status(self) -> dict[str, Any]:
        return self.request("status")

    def history(self) -> dict[str, Any]:
        return self.request("history")

    def reload(
        self, model: ModelFile | None = None, *, force: bool = False, discard_edits: bool = False
    ) -> dict[str, Any]:
        """Swap in a model, or the configured file. Returns once it serves."""
        data = None if model is None else _bytes(model)
        return self.request("reload", data=data, force=force, discard_edits=discard_edits)

    def rollback(self, *, discard_edits: bool = False) -> dict[str, Any]:
        return self.request("rollback", discard_edits=discard_edits)

    def shadow(self, model: ModelFile | None = None, *, force: bool = False) -> dict[str, Any]:
        return self.request("shadow", data=None if model is None else _bytes(model), force=force)

    def stop_shadow(self) -> dict[str, Any]:
        return self.request("shadow", stop=True)

    def promote(self, *, force: bool = False, discard_edits: bool = False) -> dict[str, Any]:
        return self.request("promote", force=force, discard_edits=discard_edits)

    def feedback(
        self, items: Iterable[Mapping[str, Any] | tuple[str, Id, Truth]]
    ) -> dict[str, Any]:
        """Give truths, each a map or a tuple of source, id and truth: a class, or False."""
        listed = [
            dict(item) if isinstance(item, Mapping) else LateTruth(*item)._asdict()
            for item in items
        ]
        totals = dict.fromkeys((*FEEDBACK_COUNTS, "waiting"), 0)
        for start in range(0, max(1, len(listed)), _FEEDBACK_ITEMS):
            reply = self.request("feedback", items=listed[start : start + _FEEDBACK_ITEMS])
            totals = {key: total + reply[key] for key, total in totals.items()}
        return {"ok": True, **totals}

    def explain(self, id: Id, source: str = DEFAULT_SOURCE) -> dict[str, Any]:
        return self.request("explain", source=source, id=id)

    def drift(self, *, rebaseline: bool = False) -> dict[str, Any]:
        return self.request("drift", rebaseline=rebaseline)

    def groups(self, *, drop: str | None = None) -> dict[str, Any]:
        return self.request("groups", drop=drop)

    def enroll(
        self,
        name: ClassName,
        x: "ArrayLike | None" = None,
        *,
        group: str | Iterable[str] = (),
        members: Iterable[Member] = (),
        exclude: Iterable[Member] = (),
        force: bool = False,
        dry_run: bool = False,
    ) -> dict[str, Any]:
        """Add the rows of `x` to a class, or else groups and recent vectors."""
        keys = {
            "class": name,
            "group": group if isinstance(group, str) else list(group),
            "members": _named(members),
            "exclude": _named(exclude),
            **({} if x is None else _rows(x)),
        }
        return self.request("enroll", **keys, force=force, dry_run=dry_run)

    def rename(self, old: ClassName, new: ClassName) -> dict[str, Any]:
        return self.request("rename", **{"from": old, "to": new})

    def merge(self, names: ClassName | Sequence[ClassName], into: ClassName) -> dict[str, Any]:
        return self.request("merge", **{"from": names, "to": into})

    def threshold(
        self, value: float | str | None = None, *, max_distance: float | str | None = None
    ) -> dict[str, Any]:
        """Each may be "auto", to take it from the rows; `max_distance` may also be "none"."""
        return self.request("threshold", value=value, max_distance=max_distance)

    def erase(self, name: ClassName) -> dict[str, Any]:
        """Remove a class for good."""
        return self.request("erase", **{"class": name})

    def export(self, path: str | PathLike[str]) -> dict[str, Any]:
        """Write the active model. Its edits count as saved only once it is on our disk.

        If the daemon cannot record that, the reply has the reason in `not_recorded`.
        """
        require_no_other_data(Path(path))
        reply = self.request("export", peek=True)
        with _writing(Path(path)) as file:
            file.write(reply.pop("data"))
        try:
            return self.request("export", saved=reply["model"])
        except OsnndError as error:
            return reply | {"not_recorded": str(error)}

    def backup(self, path: str | PathLike[str]) -> dict[str, Any]:
        """Write all of the daemon's state to one file, for `osnnd restore`."""
        if Path(path).exists() and not _is_backup_or_empty(Path(path)):
            raise Refused("unwritable", f"{path} is there, and is not a backup. Name a new file.")
        with _writing(Path(path)) as file:
            first = reply = self.request("backup")
            while file.write(reply["data"]):
                reply = self.request("backup", backup=first["backup"])
            return {"ok": True, "model": first["model"], "bytes": file.tell()}

    def reserve_ids(self, source: str, count: int, *, to_shadow: bool = False) -> int:
        """The first of `count` ids that no earlier `osnnctl send` of this source has used."""
        reply = self.request("send", source=source, count=count, to_shadow=to_shadow)
        return int(reply["first_id"])

    def request(self, command: str, **keys: Any) -> dict[str, Any]:
        """Send any command. It carries a deadline, so it cannot begin after we have given up."""
        # A socket for each request, and none queued for an absent daemon to run when it starts.
        with self._open(zmq.REQ, {zmq.IMMEDIATE: 1}) as socket:
            if not socket.poll(milliseconds(self._connect_timeout), zmq.POLLOUT):
                raise self._unreachable("No daemon answered", self._connect_timeout)
            deadline = time.time() + min(self.timeout, 1e9)
            body = msgpack.packb({"cmd": command, "deadline": deadline, **keys}, default=plain)
            try:
                socket.send(body, zmq.DONTWAIT, copy=False)
            except zmq.Again:
                raise self._unreachable("No daemon answered", self._connect_timeout) from None
            if not socket.poll(milliseconds(self.timeout)):
                raise Unanswered(
                    f"{self.endpoint} did not answer {command} within {self.timeout:g} s, so the "
                    "outcome is unknown. Look at `osnnctl status`, or allow a longer timeout."
                )
            reply: dict[str, Any] = msgpack.unpackb(socket.recv())
        if not reply["ok"]:
            details = {key: reply[key] for key in reply.keys() - {"ok", "code", "message"}}
            raise Refused(reply["code"], reply["message"], details)
        return reply


@contextmanager
def _writing(path: Path) -> Iterator[BinaryIO]:
    try:
        with replacing(path, PRIVATE) as file:
            yield file
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "it is not the path of a file"
        raise Refused("unwritable", f"Cannot write {path}: {reason}. Choose another.") from error


def _is_backup_or_empty(path: Path) -> bool:
    with reading(path) as file:
        file.seek(max(0, path.stat().st_size - len(BACKUP_COMMENT)))
        return file.read() in (BACKUP_COMMENT, b"")


def _named(members: Iterable[Member]) -> list[dict[str, Any]]:
    def pair(member: Member) -> tuple[str | None, Id]:
        if isinstance(member, Mapping):
            return member.get("source"), member["id"]
        return member if isinstance(member, tuple) else (None, member)

    return [{"source": source, "id": row_id} for source, row_id in map(pair, members)]


def _rows(x: "ArrayLike") -> dict[str, Any]:
    import numpy as np  # only now, so that other commands start at once

    rows = np.atleast_2d(x)
    return {"x": packed_vectors(rows, 2), "dim": rows.shape[1], "ids": [None] * len(rows)}


def _bytes(model: ModelFile) -> bytes:
    """We read the file, since a sandboxed daemon may not see it."""
    if isinstance(model, bytes):
        return model
    with reading(Path(model)) as file:
        if Path(model).stat().st_size > _MAX_BIN_BYTES:
            raise Refused(
                "too_large", f"{model} is over 4 GiB. Make it the configured file, then reload."
            )
        return file.read()
