"""What a ZeroMQ endpoint means: its form, its file, and who can reach it."""

import ipaddress
import os
import re
from pathlib import Path

_TCP = re.compile(r"tcp://(?P<host>[^\s/;\0]+):(?P<port>[0-9]{1,5}|\*)")
_MAX_IPC_BYTES = 107


def checked(endpoint: str, base: Path) -> str:
    """The endpoint with a relative ipc path made absolute. Raises `ValueError` for a bad one."""
    if endpoint.startswith("ipc://") and len(endpoint) > len("ipc://") and "\0" not in endpoint:
        if path := ipc_path(endpoint):
            endpoint = f"ipc://{base / path}"
        if len(os.fsencode(endpoint)) - len("ipc://") > _MAX_IPC_BYTES:
            raise ValueError(f"{endpoint} is over {_MAX_IPC_BYTES} bytes; use a shorter path")
        return endpoint
    match = _TCP.fullmatch(endpoint)
    if not match or (match["port"] != "*" and int(match["port"]) > 65_535):
        raise ValueError(f"{endpoint!r} is no endpoint; write tcp://HOST:PORT or ipc://PATH")
    return endpoint


def checked_address(address: str) -> str:
    match = _TCP.fullmatch(f"tcp://{address}")
    if not match or not match["port"].isdigit() or int(match["port"]) > 65_535:
        raise ValueError(f"{address!r} is no address; write HOST:PORT")
    return address


def interface_and_port(address: str) -> tuple[str, int]:
    """A checked `HOST:PORT`, in the form that a plain socket binds."""
    host, _, port = address.rpartition(":")
    return "0.0.0.0" if host == "*" else host.strip("[]"), int(port)


def with_port(address: str, port: int) -> str:
    return f"{address.rpartition(':')[0]}:{port}"


def checked_cluster(address: str) -> str:
    if address in ("", "local"):  # Ray would start a new cluster.
        raise ValueError('it must name a running cluster, as "host:port" or "auto"')
    return address


def ipc_path(endpoint: str) -> Path | None:
    """The socket's file. An abstract socket (`ipc://@name`) has none, and so no permissions."""
    scheme, _, rest = endpoint.partition("://")
    return Path(rest) if scheme == "ipc" and not rest.startswith("@") else None


def is_local(endpoint: str) -> bool:
    """Whether only this machine can reach a socket bound here."""
    if not (match := _TCP.fullmatch(endpoint)):
        return True
    try:
        return ipaddress.ip_address(match["host"].strip("[]")).is_loopback
    except ValueError:
        return match["host"] in ("localhost", "lo")


def bindable(endpoint: str) -> str:
    """ZeroMQ resolves no host name when it binds."""
    return endpoint.replace("tcp://localhost:", "tcp://127.0.0.1:")


def dialable(endpoint: str, via: str = "") -> str:
    """How a client reaches a bound endpoint, given one (`via`) that reaches the same daemon."""
    match = _TCP.fullmatch(endpoint)
    if match and match["host"] in ("*", "0.0.0.0", "[::]"):
        known = _TCP.fullmatch(via)
        return f"tcp://{known['host'] if known else '127.0.0.1'}:{match['port']}"
    return endpoint


def is_ipv6(endpoint: str) -> bool:
    return endpoint.startswith("tcp://[")
