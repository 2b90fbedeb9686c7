"""Find out at once that no cluster is at an address; Ray would try for minutes."""

import socket

from osnnd.errors import Refused


def knock(address: str) -> None:
    """Raises `OSError` if the address has a port and nothing listens there."""
    host, _, port = address.rpartition("//")[2].rpartition(":")
    if port.isdecimal():
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        except (OverflowError, UnicodeError) as error:
            raise OSError("that is not a host and a port") from error


def cannot_join(address: str, why: object) -> Refused:
    return Refused(
        "no_cluster",
        f"Cannot join the Ray cluster at {address}: {str(why).rstrip('.')}. Check the address, "
        "and that this machine is one of the cluster's nodes (`ray status`).",
    )
