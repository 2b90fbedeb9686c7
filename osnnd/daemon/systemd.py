"""Tell systemd how the service is doing. Without systemd, nothing is sent."""

import os
import socket
from contextlib import suppress

_STOP_MICROSECONDS = 60_000_000


def notify(*assignments: str) -> None:
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    if address.startswith("@"):
        address = "\0" + address[1:]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
        channel.sendto("\n".join(assignments).encode(), socket.MSG_DONTWAIT, address)


def still_stopping() -> None:
    """Ask for more time, or systemd would kill a stop that is still delivering results."""
    notify(f"EXTEND_TIMEOUT_USEC={_STOP_MICROSECONDS}", "WATCHDOG=1")


def watchdog_interval() -> float | None:
    """How many seconds may pass between two signs of life, with room to spare."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    return int(microseconds) / 4e6 if ours and microseconds.isdigit() else None
