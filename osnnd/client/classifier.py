"""Ask a daemon about vectors, and get the answers back."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, fields
from itertools import count
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

import msgpack
import zmq

from osnnd.client.connection import (
    Blocking,
    Connection,
    Keys,
    Wait,
    Waits,
    checked_reply,
    send_when_possible,
)
from osnnd.client.encoding import packed_vectors, plain, row_columns, vector_body
from osnnd.config.places import DEFAULT_REQUEST
from osnnd.errors import Refused, Unanswered
from osnnd.wire.fields import Id, Truth
from osnnd.wire.topics import DEFAULT_SOURCE

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

ResultT = TypeVar("ResultT")
ResultsT = TypeVar("ResultsT")

_PIECE_ROWS, _PIECE_CELLS = 1_024, 1 << 18  # of a batch, in one request


@dataclass(frozen=True, slots=True)
class Result:
    """The answer for one vector. The fields are those of a `label/` message."""

    id: Id
    label: str | None  # None for unknown
    nearest: str | None
    ratio: float | None
    distance: float | None
    score: float | None
    model: str
    source: str
    reason: str | None
    runner_up: str | None
    meta: Any
    ts: Any
    track: Id | None


_FIELDS = [field.name for field in fields(Result)]


class Classifying(Connection, Generic[ResultT, ResultsT]):
    """What `Classifier` and `AsyncClassifier` share.

    Each request has a tag, which its reply brings back. So a late reply answers nobody else.
    """

    def __init__(
        self,
        endpoint: str = DEFAULT_REQUEST,
        source: str = DEFAULT_SOURCE,
        *,
        embedder: str | None = None,
        observe: bool = True,
        timeout: float = 10.0,
        keys: Keys | None = None,
    ) -> None:
        super().__init__(endpoint, timeout, keys)
        self.source = source
        self._embedder, self._observe = embedder, observe
        self._tags = map(b"%x".__mod__, count())
        self._packer = msgpack.Packer(default=plain)
        # Nothing stays queued for a daemon that is down, and the daemon never finds this full.
        self._socket = self._open(zmq.DEALER, {zmq.IMMEDIATE: 1, zmq.RCVHWM: 0})

    def classify(
        self,
        x: "ArrayLike",
        id: Id | None = None,
        *,
        truth: Truth | int | None = None,
        meta: Any = None,
        ts: Any = None,
        track: Id | None = None,
        end: bool = False,
    ) -> ResultT:
        """Raises `Refused` if the vector cannot be classified."""
        body = vector_body(x, id, truth, meta, ts, track, end)
        return cast(ResultT, self._perform(self._one(body)))

    def classify_batch(
        self,
        x: "ArrayLike",
        ids: Iterable[Id | None] | None = None,
        *,
        truths: Iterable[Truth | int | None] | None = None,
        metas: Iterable[Any] | None = None,
        tracks: Iterable[Id | None] | None = None,
        ends: Iterable[bool] | None = None,
        ts: Any = None,
    ) -> ResultsT:
        """A result for each row. A large batch goes in pieces, each with the whole timeout.

        If some rows are bad, it raises `Refused`, whose `details["results"]` has a `Result` or a
        `Refused` for each row.
        """
        import numpy as np  # It is imported here so that `osnnctl` starts at once.

        rows = np.asarray(x)
        ids = [None] * len(rows) if ids is None else ids
        columns = row_columns(len(rows), ids, truths, metas, tracks, ends)
        step = max(1, min(_PIECE_ROWS, _PIECE_CELLS // max(1, rows[:1].size)))
        cuts = [slice(start, start + step) for start in range(0, len(rows), step)]
        bodies = (
            {"x": packed_vectors(rows[cut], 2), "ts": ts} | {k: v[cut] for k, v in columns.items()}
            for cut in cuts
        )
        return cast(ResultsT, self._perform(self._all(bodies)))

    def end(self, track: Id) -> ResultsT:
        """Say that a track has no more vectors. There are no results."""
        return cast(ResultsT, self._perform(self._all([{"track": track, "end": True}])))

    def _one(self, body: dict[str, Any]) -> Waits[Result]:
        (result,) = yield from self._ask(body)
        if isinstance(result, Refused):
            raise result
        return result

    def _all(self, bodies: Iterable[dict[str, Any]]) -> Waits[list[Result | Refused]]:
        results = []
        for body in bodies:
            results += yield from self._ask(body)
        for row, result in enumerate(results):
            if isinstance(result, Refused):
                message = f"Row {row} (counting from 0): {result}"
                raise Refused(result.code, message, {"results": results})
        return results

    def _ask(self, body: dict[str, Any]) -> Waits[list[Result | Refused]]:
        body |= {"source": self.source, "embedder": self._embedder, "observe": self._observe}
        packed = self._packer.pack({key: its for key, its in body.items() if its is not None})
        tag, until = next(self._tags), time.monotonic() + self.timeout
        if not (yield from send_when_possible(self._socket, [tag, b"", packed], until)):
            raise self._unreachable("No daemon took the request", self.timeout)
        if (reply := (yield from self._reply_to(tag, until))) is None:
            raise Unanswered(
                f"{self.endpoint} did not answer within {self.timeout:g} s. It may have been "
                "restarted. Ask again, or allow a longer timeout."
            )
        return [
            Refused(item["code"], item["message"])
            if "code" in item
            else Result(*map(item.get, _FIELDS))
            for item in checked_reply(msgpack.unpackb(reply))["results"]
        ]

    def _reply_to(self, tag: bytes, until: float) -> Waits[bytes | None]:
        while (yield Wait(self._socket, zmq.POLLIN, until - time.monotonic())):
            its_tag, reply = self._take_reply()
            if its_tag == tag:
                return reply
        return None

    def _take_reply(self) -> tuple[bytes, bytes]:
        first, *_, last = self._socket.recv_multipart(zmq.DONTWAIT)
        return first, last


class Classifier(Blocking, Classifying[Result, list[Result]]):
    """Asks as one source, and carries on after a restart of the daemon.

    With `observe=False`, the daemon answers and keeps no trace of the vectors.
    """
