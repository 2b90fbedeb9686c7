"""The output topics as server-sent events."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

import msgpack
from starlette.types import Receive, Scope, Send

from osnnd.daemon.transports.base import Output
from osnnd.daemon.transports.http.bridge import Bridge
from osnnd.daemon.transports.json_form import to_json
from osnnd.errors import Refused
from osnnd.wire.codec.outbound import Encoder, Frames
from osnnd.wire.events import Event

_MOST_STREAMS, _MOST_PREFIXES = 64, 64
_MOST_UNSENT_BYTES = 4 << 20  # for each stream
_EVENTS_A_WRITE = 256
_KEEP_ALIVE_SECONDS = 15
_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"x-accel-buffering", b"no")]


@dataclass(eq=False)
class _Stream:
    """The loop's thread adds to it and the HTTP thread takes, so each has a count of its own."""

    prefixes: tuple[bytes, ...]
    unsent: deque[Frames] = field(default_factory=deque)
    added_bytes: int = 0
    taken_bytes: int = 0
    has_news: asyncio.Event = field(default_factory=asyncio.Event)

    def take(self) -> bytes:
        taken = [self.unsent.popleft() for _ in range(min(len(self.unsent), _EVENTS_A_WRITE))]
        self.taken_bytes += sum(len(body) for _, body in taken)
        return b"".join(map(_as_text, taken))


class EventStreams(Output):
    """A reader that falls behind misses events, as a ZeroMQ subscriber does, and `seq` shows it."""

    def __init__(self, bridge: Bridge, events: asyncio.AbstractEventLoop) -> None:
        self._bridge = bridge
        self._events = events
        self._encoder = Encoder(bridge.host.run)
        self._streams: list[_Stream] = []  # the loop's
        self._open: set[_Stream] = set()  # the HTTP thread's
        self._is_ending = False

    def wants(self, topic: str) -> bool:
        return bool(self._streams) and (topic != "unknown" or self._encoder.alerts_are_wanted)

    def send(self, events: list[Event]) -> None:
        messages = self._encoder.encode(events, time.time())
        for stream in self._streams if messages else ():
            for topic, body in messages:
                if not topic.startswith(stream.prefixes):
                    continue
                if stream.added_bytes - stream.taken_bytes > _MOST_UNSENT_BYTES:
                    self._bridge.host.pipeline.count_dropped("events")
                else:
                    stream.unsent.append((topic, body))
                    stream.added_bytes += len(body)
            if stream.unsent:
                self._events.call_soon_threadsafe(stream.has_news.set)

    async def serve(self, prefixes: list[str], scope: Scope, _: Receive, send: Send) -> None:
        """The reply begins once the subscription is in force."""
        if len(prefixes) > _MOST_PREFIXES:
            raise Refused("too_large", f"Name at most {_MOST_PREFIXES} topics.")
        if len(self._open) >= _MOST_STREAMS:
            raise Refused("overloaded", f"{_MOST_STREAMS} event streams are open. Close one first.")
        self._open.add(stream := _Stream(tuple(prefix.encode() for prefix in prefixes)))
        try:
            await self._bridge.on_loop(lambda: self._subscribe([*self._streams, stream]))
            await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            await self._write(stream, scope, send)
            await send({"type": "http.response.body"})
        finally:
            self._open.remove(stream)
            self._bridge.host.call_soon(
                lambda: self._subscribe([other for other in self._streams if other is not stream])
            )

    def end(self) -> None:
        """Call it on the HTTP thread. Each stream first sends what it has."""
        self._is_ending = True
        for stream in self._open:
            stream.has_news.set()

    async def _write(self, stream: _Stream, scope: Scope, send: Send) -> None:
        quiet_until = 0.0
        while not scope["peer"].is_gone and (stream.unsent or not self._is_ending):
            stream.has_news.clear()
            if (text := stream.take()) or time.monotonic() > quiet_until:
                await send(
                    {"type": "http.response.body", "body": text or b":\n\n", "more_body": True}
                )
                quiet_until = time.monotonic() + _KEEP_ALIVE_SECONDS
                await asyncio.sleep(0)  # or a flood of events would starve the requests
            else:
                with suppress(TimeoutError):
                    await asyncio.wait_for(stream.has_news.wait(), 1)

    def _subscribe(self, streams: list[_Stream]) -> None:
        before, after = ({p for s in its for p in s.prefixes} for its in (self._streams, streams))
        for prefix in before ^ after:
            self._encoder.set_subscribed(prefix, prefix in after)
        self._streams = streams


def _as_text(message: Frames) -> bytes:
    """A source's name could hold a line break, so it appears only inside the JSON."""
    topic, body = message
    data = to_json({"topic": topic.decode(), **msgpack.unpackb(body, timestamp=1)})
    for line_break in "\x85\u2028\u2029":  # which some clients split at too
        data = data.replace(line_break.encode(), b"\\u%04x" % ord(line_break))
    return b"event: %b\ndata: %b\n\n" % (topic.partition(b"/")[0], data)
