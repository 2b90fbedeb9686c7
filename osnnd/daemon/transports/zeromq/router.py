"""Requests on a ROUTER socket, which REQ and DEALER sockets can both talk to."""

from typing import Any

import zmq

from osnnd.daemon.transports.zeromq.sockets import DONTWAIT, Socket
from osnnd.errors import Refused


def next_request(socket: Socket) -> tuple[list[bytes], list[zmq.Frame]] | None:
    """The envelope, which the reply must repeat, and the frames after it. None if there is none."""
    try:
        # As a Frame, which knows if more follow; asking the socket costs more.
        frames: list[Any] = [socket.recv(DONTWAIT, False)]
    except zmq.Again:
        return None
    while frames[-1].more:
        frames.append(socket.recv(DONTWAIT, False))
    # The envelope ends at an empty frame; from a bare DEALER it is the identity alone.
    end = next((i for i, frame in enumerate(frames[:-1]) if not len(frame)), 0) + 1
    return [frame.bytes for frame in frames[:end]], frames[end:]


def only_body(frames: list[zmq.Frame]) -> memoryview:
    if len(frames) != 1:
        raise Refused("bad_request", "Send a request as one frame.")
    return frames[0].buffer
