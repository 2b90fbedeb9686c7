"""Give commands to a daemon over its control socket, and wait for each reply."""

import time
from contextlib import closing
from typing import Any

import msgpack
import zmq

from osnnd.client.commands import Commands, Reply, Steps
from osnnd.client.connection import Connection, Keys, milliseconds
from osnnd.client.encoding import plain
from osnnd.config.places import find_control
from osnnd.errors import OsnndError, Refused, Unanswered


class Control(Connection, Commands[Reply, int]):
    """Gives commands to a daemon. Each method returns the daemon's reply.

    `Refused` and `Unreachable` mean that nothing changed. After `Unanswered`, that is not known.
    Without an endpoint, the client looks where `osnnctl` does.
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

    def request(self, command: str, **keys: Any) -> Reply:
        """Send any command. It carries a deadline, so it cannot begin after the timeout."""
        # Each request has its own socket, so none stays queued for a daemon that starts later.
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
            reply: Reply = msgpack.unpackb(socket.recv())
        if not reply["ok"]:
            details = {key: reply[key] for key in reply.keys() - {"ok", "code", "message"}}
            raise Refused(reply["code"], reply["message"], details)
        return reply

    def _run(self, steps: Steps[Any]) -> Any:
        with closing(steps):
            try:
                command, keys = next(steps)
                while True:
                    try:
                        reply = self.request(command, **keys)
                    except OsnndError as error:
                        command, keys = steps.throw(error)
                    else:
                        command, keys = steps.send(reply)
            except StopIteration as finished:
                return finished.value
