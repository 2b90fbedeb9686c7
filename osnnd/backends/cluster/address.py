"""Find out at once that no cluster is at an address; Ray would try for minutes."""

import socket

from osnnd.errors import Refused


def require_listener(address: str) -> None:
    """Raises `OSError` if the address has a port and nothing listens there."""
    host, _, port = address.rpartition("//")[2].rpartition(":")
    if port.isdecimal():
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        except (OverflowError, UnicodeError) as error:
            raise OSError("that is not a host and a port") from error


def cannot_join(address: str, why: object) -> Refused:
    cause = " ".join(str(why).split()).rstrip(".")
    remedy = "Check the address, and that this machine is a node of the cluster (`ray status`)."
    if "version mismatch" in cause.lower():
        remedy = "Install the cluster's versions of Ray and Python here."
    elif "token" in cause.lower():
        remedy = "A service cannot see home folders, so give it RAY_AUTH_TOKEN_PATH."
    return Refused("no_cluster", f"Cannot join the Ray cluster at {address}: {cause}. {remedy}")
