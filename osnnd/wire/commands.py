"""What can be asked on the control socket. Each class is a command, and its fields the keys."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, model_validator

from osnnd.errors import Refused
from osnnd.limits import MAX_DIMENSION, MAX_NAME_BYTES
from osnnd.wire.fields import LateTruth
from osnnd.wire.topics import DEFAULT_SOURCE

Length = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Named(NamedTuple):
    """A vector that was sent earlier. Without a source, it is of whichever one used the id."""

    source: str | None
    id: str


class Request(BaseModel):
    """A command. It runs on the loop and is answered at once, unless it is `SlowRequest`."""

    model_config = ConfigDict(frozen=True, strict=True, arbitrary_types_allowed=True)

    deadline: float | None = Field(default=None, allow_inf_nan=False)

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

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
    """Return to the model before the active one."""

    discard_edits: bool = False


class Promote(SlowRequest):
    """Make the shadow model the active one."""

    force: bool = False
    discard_edits: bool = False


class ModelRequest(SlowRequest):
    """Names a model by a path on the daemon's machine, by its bytes, or as the configured file."""

    path: str | None = None
    data: memoryview | None = None
    force: bool = False

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if self.path is not None and self.data is not None:
            raise ValueError("give path or data, not both")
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


class Explain(Request):
    """Show the two neighbours that decided a recent result."""

    source: str = DEFAULT_SOURCE
    id: str | int | float


class Feedback(Request):
    """Give the truth about earlier results."""

    items: SkipValidation[list[LateTruth]]  # checked as they are read


class Groups(Request):
    """List the groups of unknown vectors, after forgetting the one to `drop`."""

    drop: str | None = None


class Edit(SlowRequest):
    """Makes a new model from the active one."""


class Enroll(Edit):
    """Add vectors to a class, new or not: those of groups, recent ones by id, or given ones."""

    class_name: str = Field(alias="class", min_length=1)
    group: list[str] = []
    members: SkipValidation[list[Named]] = []
    exclude: SkipValidation[list[Named]] = []
    x: memoryview | None = None
    row_count: int | None = Field(default=None, alias="ids")  # tells the rows of bare bytes apart
    dim: int | None = Field(default=None, ge=1, le=MAX_DIMENSION)  # and so does this
    force: bool = False
    dry_run: bool = False

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if bool(self.group or self.members) == (self.x is not None):
            raise ValueError("give the vectors as x, or name them by group or members")
        if self.exclude and self.x is not None:
            raise ValueError("exclude goes with group or members, not with x")
        return self


class Rename(Edit):
    """Give a class another name."""

    old: list[str] = Field(alias="from", min_length=1, max_length=1)
    to: str = Field(min_length=1)


class Merge(Edit):
    """Move the rows of one or more classes into another."""

    old: list[str] = Field(alias="from", min_length=1)
    to: str


class Threshold(Edit):
    """Set the threshold, the distance limit or both."""

    value: Length | Literal["auto"] | None = None
    max_distance: Length | Literal["auto", "none"] | None = None

    @model_validator(mode="after")
    def _sets_something(self) -> Self:
        if self.value is None and self.max_distance is None:
            raise ValueError("give value, max_distance or both")
        return self


class Erase(Edit):
    """Remove a class for good."""

    class_name: str = Field(alias="class")


class Export(SlowRequest):
    """Send the active model's file. Its edits count as saved once a request names it as `saved`."""

    peek: bool = False  # says that this request saves nothing, which holds of any without `saved`
    saved: str | None = None


class Backup(SlowRequest):
    """Send the first piece of a new backup, or the next piece of the one that is named."""

    backup: str | None = None


class Send(Request):
    """Reserve ids for so many rows that are about to be sent."""

    source: str = Field(default=DEFAULT_SOURCE, max_length=MAX_NAME_BYTES)
    count: int = Field(ge=0, le=2**40)
    to_shadow: bool = False


COMMANDS: dict[str, type[Request]] = {
    kind.__name__.lower(): kind
    for kind in (
        *(Status, History, Drift, Explain, Feedback, Groups),
        *(Reload, Rollback, Shadow, Promote),
        *(Enroll, Rename, Merge, Threshold, Erase, Export),
        *(Backup, Send),
    )
}
