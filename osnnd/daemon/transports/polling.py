"""Wait for file descriptors and ZeroMQ sockets together, which only ZeroMQ's own poll can do."""

import math

import zmq

from osnnd.daemon.transports.base import Pollable

_POLLIN = int(zmq.POLLIN)


def readable(sockets: list[Pollable], seconds: float) -> list[Pollable]:
    watched = [(socket, _POLLIN) for socket in sockets]
    return [socket for socket, _ in zmq.zmq_poll(watched, math.ceil(seconds * 1000))]
