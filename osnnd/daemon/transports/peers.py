"""What Linux knows about the other end of a connection."""

import os
import pwd
import socket
import struct
from pathlib import Path

_ESTABLISHED = 1
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_ANY = 0xFFFFFFFF
_OVERFLOW_UID = 65_534
_SILENT_MS = 25_000  # as long as the keepalive gives an idle link
_UNANSWERED = 3


def user_of(connection: socket.socket) -> int | None:
    """The uid of a peer on this machine, or None if it has closed its end."""
    if connection.family == socket.AF_UNIX:
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return int(struct.unpack("=iII", credentials)[1])
    theirs, ours = connection.getpeername(), connection.getsockname()
    hosts = [socket.inet_pton(connection.family, end[0]) for end in (theirs, ours)]
    ports = [theirs[1], ours[1]]
    try:
        state, uid, inode = _ask_kernel(connection.family, hosts, ports)
    except OSError:
        state, uid, inode = _read_table(hosts, ports)
    # A socket that its process has closed has no inode, and may be listed as root's.
    return uid if state == _ESTABLISHED and inode else None


def is_own(uid: int) -> bool:
    """Whether the user is root, ours, or a member of our group."""
    if _may_be_anyone(uid):
        return False
    if uid in (0, os.geteuid()):
        return True
    try:
        user = pwd.getpwuid(uid)
    except KeyError:
        return False
    return os.getegid() in os.getgrouplist(user.pw_name, user.pw_gid)


def has_vanished(connection: socket.socket) -> bool:
    """Whether a peer's host has stopped answering while we have data for it.

    Keepalive finds only an idle link dead. TCP_USER_TIMEOUT would also cut a peer that is alive
    and merely not reading, and so lose what waits for it.
    """
    if connection.family == socket.AF_UNIX:
        return False
    facts = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 60)
    resends, probes, since_answer = struct.unpack("=2xBB52xI", facts)
    return bool(max(resends, probes) >= _UNANSWERED and since_answer > _SILENT_MS)


def _may_be_anyone(uid: int) -> bool:
    """In a user namespace, all the users from outside it share one uid."""
    if uid != _OVERFLOW_UID:
        return False
    table = Path("/proc/self/uid_map")
    return table.exists() and table.read_text().split() != ["0", "0", str(_ANY)]


def _ask_kernel(family: int, hosts: list[bytes], ports: list[int]) -> tuple[int, int, int]:
    """The state, uid and inode of the TCP socket between two addresses, by sock_diag(7)."""
    request = struct.pack("=BB2xI", family, socket.IPPROTO_TCP, _ANY)
    request += struct.pack("!HH16s16s4xII", *ports, *hosts, _ANY, _ANY)
    header = struct.pack("=IHH8x", 16 + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + request)
        reply = kernel.recv(4_096, socket.MSG_DONTWAIT)
    if struct.unpack_from("=4xH", reply)[0] != _SOCK_DIAG_BY_FAMILY:
        raise OSError("The kernel has no such socket, or lacks sock_diag.")
    return struct.unpack_from("=17xB62xII", reply)


def _read_table(hosts: list[bytes], ports: list[int]) -> tuple[int, int, int]:
    """The same from /proc, which is slower. An IPv6 socket may be talking IPv4."""
    mapped = [host.rjust(6, b"\xff").rjust(16, b"\0") for host in hosts]
    for table, spelt in ("tcp", hosts), ("tcp6", mapped):
        wanted = [
            "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", host)) + f":{port:04X}"
            for host, port in zip(spelt, ports, strict=True)
        ]
        for cells in map(str.split, Path("/proc/self/net", table).read_text().splitlines()):
            if cells[1:3] == wanted:
                return int(cells[3], 16), int(cells[7]), int(cells[9])
    return 0, 0, 0
