"""An event that waits to be sent."""

import secrets
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import msgpack
import msgspec

from osnnd.daemon.transports.json_form import to_json
from osnnd.wire.codec.outbound import Frames

_ECHOES = {"meta", "metas", "ts"}
_CLASS_NAMES = {"nearest", "runner_up", "runners_up", "previous", "class"}


class Notification(NamedTuple):
    """`topic` is the first part of the output topic, and `data` is the body, as JSON."""

    id: str
    topic: str
    time: float
    data: bytes

    @classmethod
    def of(cls, message: Frames, with_echoes: bool = True) -> Self:
        body = msgpack.unpackb(message[1], timestamp=1)
        data = to_json(body if with_echoes else _without_echoes(body))
        topic = message[0].partition(b"/")[0].decode()
        return cls(f"msg_{secrets.token_hex(12)}", topic, body["time"], data)

    def body(self) -> dict[str, Any]:
        return msgspec.json.decode(self.data, type=dict[str, Any])

    def without(self, is_erased: Callable[[str], bool]) -> Self | None:
        """None if it tells of an erased class. If it only mentions one, that name becomes null."""
        body = self.body()
        if any(label and is_erased(label) for label in body.get("labels", [body.get("label")])):
            return None
        blanked = _blanked(body, "", is_erased)
        return self if blanked == body else self._replace(data=to_json(blanked))

    def without_strangers_echoes(self) -> Self:
        """At an erasure, any unknown's picture may show who was erased."""
        body = self.body()
        if self.topic != "group" and None not in body.get("labels", [body.get("label", "")]):
            return self
        return self._replace(data=to_json(_without_echoes(body)))


def _without_echoes(value: Any) -> Any:
    if isinstance(value, dict):
        kept = value.keys() - _ECHOES
        return {
            k: v if k == "sources" else _without_echoes(v) for k, v in value.items() if k in kept
        }
    return list(map(_without_echoes, value)) if isinstance(value, list) else value


def _blanked(value: Any, key: str, is_erased: Callable[[str], bool]) -> Any:
    if isinstance(value, dict) and key not in _ECHOES:
        return {inner: _blanked(its, inner, is_erased) for inner, its in value.items()}
    if isinstance(value, list) and key not in _ECHOES:
        return [_blanked(item, key, is_erased) for item in value]
    return None if key in _CLASS_NAMES and isinstance(value, str) and is_erased(value) else value
