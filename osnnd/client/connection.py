"""What the three clients share: a ZeroMQ context of their own, keys, and closing."""

import math
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Self

import zmq

from osnnd.config.endpoints import is_ipv6
from osnnd.errors import Refused, Unreachable
from osnnd.wire.keepalive import KEEPALIVE

_LONGEST_MS = 2**31 - 1


@dataclass(frozen=True)
class Keys:
    """For a daemon that uses CURVE: the client's key pair and the daemon's public key, in Z85."""

    public: bytes
    secret: bytes = field(repr=False)
    server: bytes

    @classmethod
    def from_files(cls, secret_key: str | PathLike[str], server_key: str | PathLike[str]) -> Self:
        """Read the client's `.key_secret` file and the daemon's `.key` file."""
        from osnnd.config import keys  # It is slow to import, and seldom needed.

        return cls(*keys.key_pair(Path(secret_key)), keys.public_key(Path(server_key)))


class Connection:
    """The base of the clients. It opens sockets to one endpoint, and closes them all on exit."""

    def __init__(self, endpoint: str, timeout: float, keys: Keys | None) -> None:
        self.endpoint = endpoint
        self.timeout = timeout
        self._keys = keys
        self._context = zmq.Context()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._context.destroy()

    def _open(self, kind: int, options: dict[int, int]) -> zmq.Socket[bytes]:
        return self._attach(self._make(kind, options))

    def _make(self, kind: int, options: dict[int, int]) -> zmq.Socket[bytes]:
        socket = self._context.socket(kind)
        usual: dict[int, int] = {zmq.LINGER: 0, zmq.IPV6: is_ipv6(self.endpoint), **KEEPALIVE}
        for option, value in {**usual, **options}.items():
            socket.set(option, value)
        if self._keys:
            socket.curve_publickey = self._keys.public
            socket.curve_secretkey = self._keys.secret
            socket.curve_serverkey = self._keys.server
        return socket

    def _attach(self, socket: zmq.Socket[bytes], bind: bool = False) -> zmq.Socket[bytes]:
        try:
            (socket.bind if bind else socket.connect)(self.endpoint)
        except zmq.ZMQError as error:
            socket.close(0)
            raise Refused(
                "bad_endpoint",
                f"Cannot use the endpoint {self.endpoint!r}: {zmq.strerror(error.errno or 0)}. "
                "Write tcp://HOST:PORT or ipc://PATH.",
            ) from error
        return socket

    def _unreachable(self, what: str, seconds: float) -> Unreachable:
        keys = "that it admits this key" if self._keys else "whether it needs keys"
        return Unreachable(
            f"{what} at {self.endpoint} within {seconds:g} s. "
            f"Check that the daemon is running there, that you may connect, and {keys}."
        )


def milliseconds(seconds: float) -> int:
    return math.ceil(max(0, min(seconds * 1000, _LONGEST_MS)))
