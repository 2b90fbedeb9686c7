"""What the three clients share: a context of their own, keys, and closing."""

import math
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import zmq

from osnnd.config.endpoints import is_ipv6
from osnnd.errors import Refused, Unreachable
from osnnd.wire.keepalive import KEEPALIVE

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_LONGEST_MS = 2**31 - 1


@dataclass(frozen=True)
class Keys:
    """For a daemon that uses CURVE: our key pair and its public key, each in Z85."""

    public: bytes
    secret: bytes = field(repr=False)
    server: bytes

    @classmethod
    def from_files(cls, secret_key: str | PathLike[str], server_key: str | PathLike[str]) -> Self:
        """Read our `.key_secret` file and the daemon's `.key` file."""
        from osnnd.config import keys  # slow to import, and seldom needed

        return cls(*keys.key_pair(Path(secret_key)), keys.public_key(Path(server_key)))


class Connection:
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


def plain(value: Any) -> Any:
    """numpy's scalars and arrays as Python's own values."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"msgpack cannot carry a {type(value).__name__}.")


def packed_vectors(x: "ArrayLike", dimensions: int) -> Any:
    # Imported here, so that a program that only gives commands never loads numpy.
    import numpy as np

    from osnnd.wire.codec.arrays import pack_rows

    rows = np.asarray(x)
    if dimensions == 1 and rows.ndim == 2 and len(rows) == 1:  # as most extractors return it
        rows = rows[0]
    if rows.ndim != dimensions or rows.dtype.kind not in "biuf":
        raise ValueError(
            f"x must be numbers in {dimensions} dimension(s); got {rows.dtype} {rows.shape}."
        )
    return pack_rows(rows)
