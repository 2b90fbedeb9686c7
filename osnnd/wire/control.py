"""Requests on the control socket, and the envelope of their replies."""

from typing import Any, Self

import msgpack
from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError, model_validator

from osnnd.errors import Refused, suggestion
from osnnd.limits import MAX_FEEDBACK_ITEMS
from osnnd.wire.fields import LateTruth, read_id, read_text, read_truth
from osnnd.wire.packed import NIL, Packed, binary, split_array, split_map, unpack
from osnnd.wire.topics import DEFAULT_SOURCE

_MAX_VALUE_BYTES = 1 << 20  # for any value but a model's `data`


class Request(BaseModel):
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


class Status(Request):
    """Report the model, the counts and the drift."""


class History(Request):
    """List past swaps, newest first."""


class Rollback(Request):
    """Return to the model before the active one."""


class Promote(Request):
    """Make the shadow model the active one."""

    force: bool = False


class ModelRequest(Request):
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


COMMANDS: dict[str, type[Request]] = {
    kind.__name__.lower(): kind
    for kind in (Status, History, Reload, Rollback, Shadow, Promote, Drift, Explain, Feedback)
}


def decode_request(body: Packed) -> Request:
    fields = split_map(body, "The request", keep_nil=True)
    if "cmd" not in fields:
        raise Refused("bad_request", "The request has no `cmd`. Try {'cmd': 'status'}.")
    name = unpack(fields.pop("cmd"), "cmd", 100)
    if not isinstance(name, str) or name not in COMMANDS:
        hint = suggestion(str(name), COMMANDS)
        raise Refused("unknown_command", f"There is no command {name!r}. {hint}")
    kind = COMMANDS[name]
    for key in fields:
        if key not in kind.model_fields:
            shown = key[:100] if isinstance(key, str) else f"<{type(key).__name__}>"
            hint = suggestion(shown, kind.model_fields)
            raise Refused("bad_request", f"{name} takes no key {shown!r}. {hint}")
    try:
        return kind(**{key: _value(key, value) for key, value in fields.items() if value != NIL})
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join([name, *(str(part)[:100] for part in first["loc"])])
        reason = first["msg"].removeprefix("Value error, ")
        raise Refused("bad_request", f"{place}: {reason}.") from None


def encode_reply(outcome: dict[str, Any] | Refused) -> bytes:
    if isinstance(outcome, Refused):
        reply = {"ok": False, "code": outcome.code, "message": outcome.message}
    else:
        reply = {"ok": True, **outcome}
    return bytes(msgpack.packb(reply, unicode_errors="replace"))


def _value(key: str, packed: Packed) -> Any:
    read = {"data": _read_data, "id": read_id, "items": _read_items}.get(key)
    return read(packed) if read else unpack(packed, key, _MAX_VALUE_BYTES)


def _read_data(packed: Packed) -> memoryview:
    if (data := binary(packed)) is None:
        raise Refused("bad_request", "data must be the bytes of a model file, as msgpack bin.")
    return memoryview(data)


def _read_items(packed: Packed) -> list[LateTruth]:
    count, items = split_array(packed, "items")
    if count > MAX_FEEDBACK_ITEMS:
        raise Refused("too_large", f"Send at most {MAX_FEEDBACK_ITEMS:,} items a request.")
    truths = []
    for place, item in enumerate(items):
        fields = split_map(item, f"items[{place}]")
        source = read_text(fields.pop("source"), "source") if "source" in fields else ""
        row_id, truth = read_id(fields.pop("id", NIL)), read_truth(fields.pop("truth", NIL))
        if fields or row_id is None or truth is None:
            raise Refused(
                "bad_request",
                f"items[{place}] must have `id`, `truth` (a class, or false for truly unknown), "
                "perhaps `source`, and nothing else.",
            )
        truths.append(LateTruth(source or DEFAULT_SOURCE, row_id, truth))
    return truths
