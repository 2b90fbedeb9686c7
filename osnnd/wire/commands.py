"""What can be asked on the control socket. Each command is a class, and its fields are its keys.

A new class here is all that decoding needs. The command's name is the class's, in lower case.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.fields import FieldInfo

from osnnd.errors import Refused, suggestion
from osnnd.limits import (
    MAX_DIMENSION,
    MAX_JOURNAL_ENTRIES,
    MAX_LISTED_ROWS,
    MAX_NAME_BYTES,
    MAX_REVIEWED,
)
from osnnd.wire.command_keys import (
    ClassName,
    ClassNames,
    Distance,
    Encoded,
    GroupIds,
    Members,
    ModelBytes,
    Moment,
    RowId,
    RowIds,
    Serials,
    TrackId,
    TrackIds,
    Truths,
)
from osnnd.wire.fields import NamedTrack, as_text
from osnnd.wire.topics import DEFAULT_SOURCE


class Request(BaseModel):
    """A command. It runs on the loop and is answered at once, unless it is a `SlowRequest`."""

    model_config = ConfigDict(
        frozen=True, strict=True, extra="forbid", arbitrary_types_allowed=True
    )

    deadline: float | None = Field(default=None, allow_inf_nan=False)

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @classmethod
    @cache
    def declared_keys(cls) -> dict[str, FieldInfo]:
        """The command's fields, under the keys that senders use."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @classmethod
    def from_keys(cls, keys: Mapping[Any, Any]) -> Self:
        """Check a sender's keys, or raise `Refused`. A key whose value is None counts as absent."""
        declared, name = cls.declared_keys(), cls.__name__.lower()
        given = {
            key if isinstance(key, str) else f"<{type(key).__name__}>": value
            for key, value in keys.items()
            if value is not None or key not in declared
        }
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            # A mistyped key comes first, since it often explains a missing one.
            problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        place = [str(part)[:100] for part in problem["loc"]]
        if problem["type"] == "extra_forbidden":
            hint = suggestion(place[0], declared)
            raise Refused("bad_request", f"{name} takes no key {place[0]!r}. {hint}")
        reason = problem["msg"].removeprefix("Value error, ")
        raise Refused("bad_request", f"{'.'.join([name, *place])}: {reason}.")

    def check_deadline(self, now: float) -> None:
        if self.deadline is not None and now > self.deadline:
            raise Refused(
                "deadline",
                f"The request's deadline passed {now - self.deadline:.1f} s ago, so nothing was "
                "changed. Send it again with more time, and check that the clocks agree.",
            )


class SlowRequest(Request):
    """A command that runs on the worker, after those before it. Only these may change the state."""


class Status(Request):
    """Report the model, the counts and the drift."""


class History(Request):
    """List past swaps, newest first."""


class Rollback(SlowRequest):
    """Return to the model before the active one; with `undo`, only if that one is active."""

    discard_edits: bool = False
    undo: str | None = None


class Promote(SlowRequest):
    """Make the shadow model the active one."""

    force: bool = False
    discard_edits: bool = False


class ModelRequest(SlowRequest):
    """A command that takes a model: a path on the daemon's machine, bytes, or else its own file."""

    path: str | None = None
    data: ModelBytes | None = None
    size: int | None = Field(default=None, ge=1)  # of the whole file, if `data` is only a piece
    upload: str | None = None  # from the reply to the first piece
    force: bool = False

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if self.path is not None and self.data is not None:
            raise ValueError("give path or data, not both")
        if (self.size and self.data is None) or (self.upload is not None and not self.size):
            raise ValueError("give each piece of a model as data, with size")
        return self


class Reload(ModelRequest):
    """Switch to another model; keep the active one if the new one is refused."""

    discard_edits: bool = False


class Shadow(ModelRequest):
    """Try a model on live vectors without publishing its answers."""

    stop: bool = False

    @model_validator(mode="after")
    def _start_or_stop(self) -> Self:
        if self.stop and (self.path is not None or self.data is not None):
            raise ValueError("give a model or stop, not both")
        return self


class Drift(Request):
    """List past reports and alarms; with `rebaseline`, first take the present as normal."""

    rebaseline: bool = False
    since: float | None = Field(default=None, allow_inf_nan=False)
    points: int | None = Field(default=None, ge=2)  # so many reports, each with its intervals


class Explain(Request):
    """Show the two neighbours that decided a recent result, or a track's best vector."""

    source: str = DEFAULT_SOURCE
    id: RowId | None = None
    track: TrackId | None = None

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.id is None) == (self.track is None):
            raise ValueError("give id or track")
        return self


class Feedback(Request):
    """Give the truth about earlier results."""

    items: Truths


class Retract(Request):
    """Take back the truth about a result, which then waits for one again."""

    source: str = DEFAULT_SOURCE
    id: RowId


class Groups(Request):
    """List the groups of unknown vectors; with `drop`, first forget that group."""

    drop: str | None = None
    group: str | None = None
    offset: int = Field(default=0, ge=0)
    limit: int | None = Field(default=None, ge=0)
    latest: int | None = Field(default=None, ge=1)  # so many members each, with their serials


class Journal(Request):
    """List the journal's entries, newest first. A time is in Unix seconds, or as people type it."""

    since: Moment | None = None
    until: Moment | None = None
    source: str | None = None
    class_name: ClassName | None = Field(default=None, alias="class")
    unknown: bool = False
    group: str | None = None
    limit: int = Field(default=1_000, ge=1, le=MAX_JOURNAL_ENTRIES)
    cursor: str | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.class_name is not None) + self.unknown + (self.group is not None) > 1:
            raise ValueError("give only one of class, unknown and group")
        return self


class Edit(SlowRequest):
    """A command that makes a new model from the active one."""


class Enroll(Edit):
    """Add vectors to a class, new or not: those of groups, recent ones by id, or given ones."""

    class_name: ClassName = Field(alias="class", min_length=1)
    group: GroupIds = []
    members: Members = []
    track: TrackIds = []  # short for members that are tracks of `source`
    source: str | None = None
    exclude: Members = []
    serials: Serials | None = None  # of the groups' members, only these
    from_truth: bool = False  # the kept vectors whose truth is this class
    x: Encoded = None
    # Bare bytes need one of these two to be cut into rows.
    ids: Encoded = None
    dim: int | None = Field(default=None, ge=1, le=MAX_DIMENSION)
    metas: Encoded = None  # one for each row, in place of any that it was sent with
    force: bool = False
    dry_run: bool = False

    @property
    def tracks(self) -> list[NamedTrack]:
        named = [NamedTrack(self.source or None, as_text(track)) for track in self.track]
        return named + [member for member in self.members if isinstance(member, NamedTrack)]

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if bool(self.group or self.members or self.track or self.from_truth) == (
            self.x is not None
        ):
            raise ValueError(
                "give the vectors as x, or name them by group, members, track or from_truth"
            )
        if self.source is not None and not self.track:
            raise ValueError("source goes with track; a member names its own")
        if self.serials is not None and not self.group:
            raise ValueError("serials goes with group")
        if self.exclude and self.x is not None:
            raise ValueError("exclude goes with group or members, not with x")
        return self


class Rename(Edit):
    """Give a class another name."""

    old: ClassNames = Field(alias="from", min_length=1, max_length=1)
    to: ClassName = Field(min_length=1)


class Merge(Edit):
    """Move the rows of one or more classes into another."""

    old: ClassNames = Field(alias="from", min_length=1)
    to: ClassName


class Threshold(Edit):
    """Set the threshold, the distance limit or both."""

    value: Distance | Literal["auto"] | None = None
    max_distance: Distance | Literal["auto", "none"] | None = None
    dry_run: bool = False

    @model_validator(mode="after")
    def _sets_something(self) -> Self:
        if self.value is None and self.max_distance is None:
            raise ValueError("give value, max_distance or both")
        return self


class Erase(Edit):
    """Remove a class for good."""

    class_name: ClassName = Field(alias="class")


class Remove(Edit):
    """Take rows out. A rollback brings them back, unless it is `for_good`."""

    row_ids: RowIds
    for_good: bool = False


class Move(Edit):
    """Put rows into another class, which may be new."""

    row_ids: RowIds
    class_name: ClassName = Field(alias="class", min_length=1)


class Classes(Request):
    """List the classes with their sizes, or those whose names contain `search`."""

    search: str = ""
    offset: int = Field(default=0, ge=0)
    limit: int = Field(default=1_000, ge=0, le=MAX_LISTED_ROWS)


class Rows(Request):
    """List the rows of a class, oldest first."""

    class_name: ClassName = Field(alias="class")
    offset: int = Field(default=0, ge=0)
    limit: int = Field(default=1_000, ge=0)


class Audit(SlowRequest):
    """List rows that look misfiled, and pairs of classes that look like one."""

    limit: int = Field(default=20, ge=0)


class Learn(SlowRequest):
    """Take a step of learning from truth, pause or resume it, or drop what was learnt."""

    action: Literal["now", "pause", "resume", "reset"]


class Review(Request):
    """List the results that are most worth a truth."""

    limit: int = Field(default=20, ge=0, le=MAX_REVIEWED)
    recent: bool = False  # while learning is off, choose among the latest vectors


class Export(SlowRequest):
    """Send the active model's file. Its edits count as saved once a request names it as `saved`."""

    peek: bool = False  # It has no effect, since no request without `saved` marks anything.
    saved: str | None = None


class Backup(SlowRequest):
    """Send the first piece of a new backup, or the next piece of the one that is named."""

    backup: str | None = None


class Notify(Request):
    """Report on each webhook and on MQTT; with `test`, send each a test event first."""

    test: bool = False


class Console(Request):
    """Make a link that logs one browser in to the console."""


class Send(Request):
    """Reserve ids for `count` rows that are about to be sent."""

    source: str = Field(default=DEFAULT_SOURCE, max_length=MAX_NAME_BYTES)
    count: int = Field(ge=0, le=2**40)
    to_shadow: bool = False


def _commands(base: type[Request]) -> Iterator[type[Request]]:
    """The classes that have no subclass. The others only hold what several commands share."""
    yield from (kind for kind in base.__subclasses__() if not kind.__subclasses__())
    for kind in base.__subclasses__():
        yield from _commands(kind)


COMMANDS = {kind.__name__.lower(): kind for kind in _commands(Request)}


def command_named(name: Any) -> type[Request]:
    """The class for a request's `cmd`. Raises `Refused` if there is none."""
    if not isinstance(name, str) or name not in COMMANDS:
        hint = suggestion(str(name), COMMANDS)
        raise Refused("unknown_command", f"There is no command {name!r}. {hint}")
    return COMMANDS[name]
