"""Give commands to a daemon over its control socket, and wait for each reply."""

import time
from contextlib import closing
from typing import Any, cast

import msgpack
import zmq

from osnnd.client.commands import Commands, IntT, Reply, ReplyT, Steps
from osnnd.client.connection import (
    Blocking,
    Connection,
    Keys,
    Wait,
    Waits,
    checked_reply,
    send_when_possible,
)
from osnnd.client.encoding import plain
from osnnd.config.places import find_control
from osnnd.errors import OsnndError, Unanswered


class Controlling(Connection, Commands[ReplyT, IntT]):
    """What `Control` and `AsyncControl` share."""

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

    def request(self, command: str, **keys: Any) -> ReplyT:
        """Send any command. It carries a deadline, so it cannot begin after the timeout."""
        return cast(ReplyT, self._perform(self._request(command, keys)))

    def _run(self, steps: Steps[Any]) -> Any:
        return self._perform(self._requests(steps))

    def _request(self, command: str, keys: dict[str, Any]) -> Waits[Reply]:
        # Each request has its own socket, so none stays queued for a daemon that starts later.
        with self._open(zmq.REQ, {zmq.IMMEDIATE: 1}) as socket:
            is_connected = yield Wait(socket, zmq.POLLOUT, self._connect_timeout)
            deadline = time.time() + min(self.timeout, 1e9)
            body = msgpack.packb({"cmd": command, "deadline": deadline, **keys}, default=plain)
            if not (is_connected and (yield from send_when_possible(socket, [body], 0))):
                raise self._unreachable("No daemon answered", self._connect_timeout)
            if not (yield Wait(socket, zmq.POLLIN, self.timeout)):
                raise Unanswered(
                    f"{self.endpoint} did not answer {command} within {self.timeout:g} s, so the "
                    "outcome is unknown. Look at `osnnctl status`, or allow a longer timeout."
                )
            return checked_reply(msgpack.unpackb(socket.recv()))

    def _requests(self, steps: Steps[Any]) -> Waits[Any]:
        with closing(steps):
            try:
                command, keys = next(steps)
                while True:
                    try:
                        reply = yield from self._request(command, keys)
                    except OsnndError as error:
                        command, keys = steps.throw(error)
                    else:
                        command, keys = steps.send(reply)
            except StopIteration as finished:
                return finished.value


class Control(Blocking, Controlling[Reply, int]):
    """Gives commands to a daemon. Each method returns the daemon's reply.

    `Refused` and `Unreachable` mean that nothing changed. After `Unanswered`, that is not known.
    Without an endpoint, the client looks where `osnnctl` does.
    """
