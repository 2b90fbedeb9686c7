"""The commands as methods, apart from the socket that carries them.

A command that takes several requests is a generator of `Steps`. It does no waiting itself, so a
blocking client and an asyncio client can both run it.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from io import BytesIO
from os import SEEK_END, PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Generic, TypeAlias, TypeVar, cast

from osnnd.client.encoding import packed_vectors
from osnnd.errors import OsnndError, Refused
from osnnd.files import BACKUP_COMMENT, PRIVATE, reading, replacing, require_no_other_data
from osnnd.times import unix_seconds
from osnnd.wire.fields import FEEDBACK_COUNTS, Id, LateTruth, Truth
from osnnd.wire.topics import DEFAULT_SOURCE

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

ClassName: TypeAlias = str | int
Member: TypeAlias = Id | tuple[str | None, Id] | Mapping[str, Any]
"""An id; a source and an id; or a member as `groups` lists it."""

Moment: TypeAlias = str | float | datetime
"""Unix seconds, or text such as "yesterday" or "2h"."""

RowIds: TypeAlias = int | str | Iterable[int | str]
FeedbackItem: TypeAlias = Mapping[str, Any] | tuple[str, Id, Truth]

ModelFile: TypeAlias = str | PathLike[str] | bytes
"""A model file's path on this machine, or its bytes."""

Reply: TypeAlias = dict[str, Any]
T = TypeVar("T")
Steps: TypeAlias = Generator[tuple[str, dict[str, Any]], Reply, T]
"""Yields each command with its keys, and is sent the reply or thrown the `OsnndError`."""

ReplyT = TypeVar("ReplyT")
IntT = TypeVar("IntT")

_MODEL_PIECE_BYTES = 16 << 20
_FEEDBACK_ITEMS = 2_000  # in one request, so that the daemon is never held up for long


class Commands(ABC, Generic[ReplyT, IntT]):
    """A method for each command. A subclass supplies the socket.

    The result types are `Reply` and `int` if it blocks, and awaitables of those if it does not.
    """

    @abstractmethod
    def request(self, command: str, **keys: Any) -> ReplyT:
        """Send any command."""

    @abstractmethod
    def _run(self, steps: Steps[Any]) -> Any:
        """Send each request of `steps` in turn, and give what the generator returns."""

    def status(self) -> ReplyT:
        return self.request("status")

    def history(self) -> ReplyT:
        return self.request("history")

    def reload(
        self, model: ModelFile | None = None, *, force: bool = False, discard_edits: bool = False
    ) -> ReplyT:
        """Swap in a model, or else the configured file. The reply comes once it is serving."""
        steps = _model_steps("reload", model, force=force, discard_edits=discard_edits)
        return cast(ReplyT, self._run(steps))

    def rollback(self, *, discard_edits: bool = False, undo: str | None = None) -> ReplyT:
        """With a model's id as `undo`, it is refused unless that model is the active one."""
        return self.request("rollback", discard_edits=discard_edits, undo=undo)

    def shadow(self, model: ModelFile | None = None, *, force: bool = False) -> ReplyT:
        return cast(ReplyT, self._run(_model_steps("shadow", model, force=force)))

    def stop_shadow(self) -> ReplyT:
        return self.request("shadow", stop=True)

    def promote(self, *, force: bool = False, discard_edits: bool = False) -> ReplyT:
        return self.request("promote", force=force, discard_edits=discard_edits)

    def feedback(self, items: Iterable[FeedbackItem]) -> ReplyT:
        """Give truths, each a map or a tuple of source, id and truth: a class, or False.

        A map may have `track` in place of `id`.
        """
        return cast(ReplyT, self._run(_feedback_steps(items)))

    def explain(
        self, id: Id | None = None, source: str = DEFAULT_SOURCE, *, track: Id | None = None
    ) -> ReplyT:
        return self.request("explain", source=source, id=id, track=track)

    def retract(self, id: Id, source: str = DEFAULT_SOURCE) -> ReplyT:
        """Take back the truth about a result."""
        return self.request("retract", source=source, id=id)

    def drift(
        self, *, rebaseline: bool = False, since: Moment | None = None, points: int | None = None
    ) -> ReplyT:
        """With `points`, at most so many evenly spaced reports, each with its intervals."""
        begins = None if since is None else unix_seconds(since)
        return self.request("drift", rebaseline=rebaseline, since=begins, points=points)

    def groups(
        self,
        *,
        drop: str | None = None,
        group: str | None = None,
        offset: int | None = None,
        limit: int | None = None,
        latest: int | None = None,
    ) -> ReplyT:
        """With `latest`, each group lists only so many members, each with its `serial`."""
        keys = {"group": group, "offset": offset, "limit": limit, "latest": latest}
        return self.request("groups", drop=drop, **keys)

    def journal(
        self,
        *,
        since: Moment | None = None,
        until: Moment | None = None,
        source: str | None = None,
        name: ClassName | None = None,
        unknown: bool = False,
        group: str | None = None,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> ReplyT:
        """Entries, newest first. If there are more, give the reply's `cursor` to get them."""
        keys = {"source": source, "class": name, "unknown": unknown, "group": group}
        times = {
            "since": None if since is None else unix_seconds(since),
            "until": None if until is None else unix_seconds(until, end_of_day=True),
        }
        return self.request("journal", **times, **keys, limit=limit, cursor=cursor)

    def enroll(
        self,
        name: ClassName,
        x: "ArrayLike | None" = None,
        *,
        group: str | Iterable[str] = (),
        members: Iterable[Member] = (),
        track: Id | Iterable[Id] = (),
        source: str | None = None,
        exclude: Iterable[Member] = (),
        serials: Iterable[int] | None = None,
        from_truth: bool = False,
        ids: Sequence[Id | None] | None = None,
        metas: Sequence[Any] | None = None,
        force: bool = False,
        dry_run: bool = False,
    ) -> ReplyT:
        """Add the rows of `x` to a class, or else groups, recent vectors or those with this truth.

        A `track`, of `source` or else of whichever has it, gives a few of its vectors.
        `ids` and `metas` have an item for each row, and are kept with it.
        Of a group's members, `serials` takes only those that `groups` listed with these.
        """
        keys = {
            "class": name,
            "group": group if isinstance(group, str) else list(group),
            "members": _named(members),
            "track": _listed(track) or None,
            "source": source,
            "exclude": _named(exclude),
            **({} if serials is None else {"serials": list(serials)}),
            **({"from_truth": True} if from_truth else {}),
            **({} if x is None else _rows(x)),
            **({} if ids is None else {"ids": list(ids)}),
            "metas": None if metas is None else list(metas),
        }
        return self.request("enroll", **keys, force=force, dry_run=dry_run)

    def rename(self, old: ClassName, new: ClassName) -> ReplyT:
        return self.request("rename", **{"from": old, "to": new})

    def merge(self, names: ClassName | Sequence[ClassName], into: ClassName) -> ReplyT:
        return self.request("merge", **{"from": names, "to": into})

    def threshold(
        self,
        value: float | str | None = None,
        *,
        max_distance: float | str | None = None,
        dry_run: bool = False,
    ) -> ReplyT:
        """Each may be "auto", to take it from the rows; `max_distance` may also be "none"."""
        return self.request(
            "threshold", value=value, max_distance=max_distance, dry_run=dry_run or None
        )

    def erase(self, name: ClassName) -> ReplyT:
        """Remove a class for good."""
        return self.request("erase", **{"class": name})

    def classes(self, search: str = "", *, offset: int = 0, limit: int | None = None) -> ReplyT:
        """The classes whose names contain `search`, with their sizes."""
        return self.request("classes", search=search, offset=offset, limit=limit)

    def rows(self, name: ClassName, *, offset: int = 0, limit: int | None = None) -> ReplyT:
        """The rows of a class, oldest first. The reply's `total` counts all of them."""
        return self.request("rows", **{"class": name}, offset=offset, limit=limit)

    def remove(self, row_ids: RowIds, *, for_good: bool = False) -> ReplyT:
        return self.request("remove", row_ids=_listed(row_ids), for_good=for_good)

    def move(self, row_ids: RowIds, name: ClassName) -> ReplyT:
        return self.request("move", row_ids=_listed(row_ids), **{"class": name})

    def audit(self, *, limit: int | None = None) -> ReplyT:
        """The rows that look misfiled, and the pairs of classes that look like one, worst first."""
        return self.request("audit", limit=limit)

    def learn(self, action: str = "now") -> ReplyT:
        """The action is "now", "pause", "resume" or "reset"."""
        return self.request("learn", action=action)

    def review(self, *, limit: int | None = None, recent: bool = False) -> ReplyT:
        """The results that are most worth a truth, and the truths that were held back."""
        return self.request("review", limit=limit, recent=recent or None)

    def export(self, path: str | PathLike[str]) -> ReplyT:
        """Write the active model. Its edits count as saved only once the file is on disk.

        If the daemon cannot record that, the reply has the reason in `not_recorded`.
        """
        return cast(ReplyT, self._run(_export_steps(Path(path))))

    def backup(self, path: str | PathLike[str]) -> ReplyT:
        """Write all of the daemon's state to one file, for `osnnd restore`."""
        return cast(ReplyT, self._run(_backup_steps(Path(path))))

    def notify(self, *, test: bool = False) -> ReplyT:
        """How each webhook and MQTT are doing. With `test`, what each said to a test event."""
        return self.request("notify", test=test)

    def console(self) -> ReplyT:
        """The reply's `url` logs one browser in to the console, once, within five minutes."""
        return self.request("console")

    def reserve_ids(self, source: str, count: int, *, to_shadow: bool = False) -> IntT:
        """The first of `count` ids that no earlier `osnnctl send` of this source has used."""
        return cast(IntT, self._run(_reserve_steps(source, count, to_shadow)))


def _feedback_steps(items: Iterable[FeedbackItem]) -> Steps[Reply]:
    listed = [
        dict(item) if isinstance(item, Mapping) else LateTruth(*item)._asdict() for item in items
    ]
    totals = dict.fromkeys((*FEEDBACK_COUNTS, "waiting"), 0)
    for start in range(0, max(1, len(listed)), _FEEDBACK_ITEMS):
        reply = yield "feedback", {"items": listed[start : start + _FEEDBACK_ITEMS]}
        totals = {key: total + reply[key] for key, total in totals.items()}
    return {"ok": True, **totals}


def _model_steps(command: str, model: ModelFile | None, **keys: Any) -> Steps[Reply]:
    """The client reads the file, since a sandboxed daemon may not see it."""
    if model is None:
        return (yield command, keys)
    with BytesIO(model) if isinstance(model, bytes) else reading(Path(model)) as file:
        size = file.seek(0, SEEK_END)
        file.seek(0)
        keys |= {"size": size} if size > _MODEL_PIECE_BYTES else {}
        reply = yield command, keys | {"data": file.read(_MODEL_PIECE_BYTES)}
        while "upload" in reply:
            if not (piece := file.read(_MODEL_PIECE_BYTES)):
                raise Refused("unreadable", f"{model!s} shrank while it was read. Try again.")
            reply = yield command, keys | {"data": piece, "upload": reply["upload"]}
        return reply


def _export_steps(path: Path) -> Steps[Reply]:
    require_no_other_data(path)
    reply = yield "export", {}
    with _writing(path) as file:
        file.write(reply.pop("data"))
    try:
        return (yield "export", {"saved": reply["model"]})
    except OsnndError as error:
        return reply | {"not_recorded": str(error)}


def _backup_steps(path: Path) -> Steps[Reply]:
    if path.exists() and not _is_backup_or_empty(path):
        raise Refused("unwritable", f"{path} is there, and is not a backup. Name a new file.")
    with _writing(path) as file:
        first = reply = yield "backup", {}
        while file.write(reply["data"]):
            reply = yield "backup", {"backup": first["backup"]}
        return {"ok": True, "model": first["model"], "bytes": file.tell()}


def _reserve_steps(source: str, count: int, to_shadow: bool) -> Steps[int]:
    reply = yield "send", {"source": source, "count": count, "to_shadow": to_shadow}
    return int(reply["first_id"])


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


def _listed(ids: Id | Iterable[Id]) -> list[Id]:
    return list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]


def _named(members: Iterable[Member]) -> list[dict[str, Any]]:
    def named(member: Member) -> dict[str, Any]:
        if isinstance(member, Mapping):
            return {key: member[key] for key in ("source", "id", "track") if key in member}
        source, row_id = member if isinstance(member, tuple) else (None, member)
        return {"source": source, "id": row_id}

    return list(map(named, members))


def _rows(x: "ArrayLike") -> dict[str, Any]:
    import numpy as np  # It is imported here so that other commands start at once.

    rows = np.atleast_2d(x)
    return {"x": packed_vectors(rows, 2), "dim": rows.shape[1], "ids": [None] * len(rows)}
