"""Who may connect: CURVE with a list of client keys for data, and another for control."""

from typing import Any, Literal, TypeAlias

import zmq
from zmq.utils import z85

from osnnd.config import keys
from osnnd.config.schema import Security

Domain: TypeAlias = Literal["data", "control"]

ZAP_ENDPOINT = "inproc://zeromq.zap.01"


class Access:
    """The keys, read once. A domain without a folder of keys does not use CURVE."""

    def __init__(self, security: Security) -> None:
        folders = {"data": security.data_keys_dir, "control": security.control_keys_dir}
        self._allowed = {name: keys.allowed_keys(path) for name, path in folders.items() if path}
        key_file = security.secret_key_file
        self._secret = keys.key_pair(key_file)[1] if key_file else b""

    def guard(self, socket: zmq.Socket[bytes], domain: Domain) -> None:
        if domain in self._allowed:
            socket.curve_server = True
            socket.curve_secretkey = self._secret
            # Only with both of these does ZeroMQ refuse everyone should nobody answer ZAP.
            socket.zap_domain = domain.encode()
            socket.set(zmq.ZAP_ENFORCE_DOMAIN, 1)

    def answer(self, zap: zmq.Socket[bytes]) -> dict[str, Any] | None:
        """Answer one ZAP request (ZeroMQ RFC 27). Returns who was turned away, if anyone."""
        version, request, domain, address, _, mechanism, *credentials = zap.recv_multipart()
        key = z85.encode(credentials[0]) if mechanism == b"CURVE" else b""
        admitted = key in self._allowed.get(domain.decode(), ())
        zap.send_multipart([version, request, b"200" if admitted else b"400", b"", b"", b""])
        if admitted:
            return None
        return {"socket": domain.decode(), "address": address.decode(), "key": key.decode()}
