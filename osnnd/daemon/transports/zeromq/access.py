"""Who may connect: holders of listed keys under CURVE, and otherwise the daemon's own users."""

import sys
from typing import Literal, TypeAlias

import zmq

from osnnd.config import endpoints, keys
from osnnd.config.schema import Security
from osnnd.errors import Refused

Domain: TypeAlias = Literal["data", "control"]

ZAP_ENDPOINT = "inproc://zeromq.zap.01"


class Access:
    """The keys, read once. A domain without a folder of keys does not use CURVE."""

    def __init__(self, security: Security) -> None:
        folders = {"data": security.data_keys_dir, "control": security.control_keys_dir}
        self._allowed = {name: keys.allowed_keys(path) for name, path in folders.items() if path}
        key_file = security.secret_key_file
        self._secret = keys.key_pair(key_file)[1] if key_file else b""
        self._own_users_only = security.local_users == "own"

    def guard(self, socket: zmq.Socket[bytes], domain: Domain) -> None:
        if domain in self._allowed:
            socket.curve_server = True
            socket.curve_secretkey = self._secret
            hold_handshakes(socket, domain)

    def admits(self, domain: str, key: bytes) -> bool:
        return key in self._allowed.get(domain, ())

    def keeps_file_private(self, domain: Domain) -> bool:
        """Whether an ipc socket's file is for the daemon's user and group only."""
        return domain == "control" or (self._own_users_only and domain not in self._allowed)

    def checks_users(self, endpoint: str, domain: Domain) -> bool:
        """Whether any local user could reach the endpoint, were each peer's user not checked."""
        if domain in self._allowed or not self._own_users_only:
            return False
        if endpoints.ipc_path(endpoint) or not endpoints.is_local(endpoint):
            return False
        if sys.platform != "linux":
            raise Refused(
                "bad_config",
                f"Only Linux tells which user connects to {endpoint}. Use an ipc path or CURVE, "
                'or admit every user of this machine with security.local_users = "any".',
            )
        return True


def hold_handshakes(socket: zmq.Socket[bytes], domain: Domain) -> None:
    """Make the endpoints that are bound from now on wait for ZAP. It cannot be undone."""
    # Only with both of these does ZeroMQ refuse everyone should nobody answer.
    socket.zap_domain = domain.encode()
    socket.set(zmq.ZAP_ENFORCE_DOMAIN, 1)
