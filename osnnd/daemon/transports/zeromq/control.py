"""The control socket: requests in, one reply out for each."""

from collections.abc import Callable
from functools import partial
from typing import Any

import zmq

from osnnd.config.places import make_default_control
from osnnd.config.schema import Config
from osnnd.daemon.transports.base import Reply
from osnnd.daemon.transports.zeromq.router import next_request, only_body
from osnnd.daemon.transports.zeromq.sockets import DONTWAIT, Sockets
from osnnd.errors import Refused
from osnnd.wire.codec.control import decode_request, encode_reply
from osnnd.wire.commands import Request

_REQUESTS_A_TURN = 16  # so that a flood of requests cannot stop the classifying


class ControlSocket:
    """A ROUTER socket, which REQ and DEALER sockets can both talk to."""

    def __init__(
        self, sockets: Sockets, config: Config, dispatch: Callable[[Request, Reply], None]
    ) -> None:
        self._dispatch = dispatch
        options: dict[int, int] = {
            zmq.RCVHWM: 4,
            zmq.SNDHWM: 256,
            zmq.MAXMSGSIZE: 2 * config.limits.model_bytes + (4 << 20),
            zmq.LINGER: 1_000,
        }
        self.socket = sockets.make(zmq.ROUTER, "control", options)
        endpoint = config.control.bind or make_default_control()
        (self.bound,), _ = sockets.listen(self.socket, [endpoint])

    def serve(self) -> None:
        """Dispatch the requests that have arrived. Those that cannot be read are refused here."""
        for _ in range(_REQUESTS_A_TURN):
            if not (request := next_request(self.socket)):
                return
            envelope, bodies = request
            reply = partial(self._send, envelope)
            try:
                command = decode_request(only_body(bodies))
            except Refused as refusal:
                reply(refusal)
            else:
                self._dispatch(command, reply)

    def _send(self, envelope: list[bytes], outcome: dict[str, Any] | Refused) -> None:
        self.socket.send_multipart([*envelope, encode_reply(outcome)], DONTWAIT, copy=False)
