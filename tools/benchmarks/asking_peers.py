"""The least that a server could do with a request. Part of `asking`."""

import sys
import time

import msgpack
import uvicorn
import zmq
from starlette.responses import Response
from starlette.routing import Route, Router

from osnnd.daemon.transports.http.server import server_settings


def router(endpoint):
    socket = zmq.Context().socket(zmq.ROUTER)
    socket.bind(endpoint)
    pack, more = msgpack.Packer().pack, int(zmq.SNDMORE)
    while True:
        asker, _, body = socket.recv(), socket.recv(), msgpack.unpackb(socket.recv())
        result = {"v": 1, "run": "0123456789ab", "time": time.time(), "seq": 1, "id": body["id"]}
        result.update(source="default", label="A", nearest="A", ratio=0.5, distance=1.5, score=0.5)
        socket.send(asker, more)
        socket.send(b"", more)
        socket.send(pack({"ok": True, "model": "0123456789abcdef", "results": [result]}))


def empty_route(port):
    async def nothing(request):
        await request.body()
        return Response(b"{}", media_type="application/json")

    settings = server_settings(Router([Route("/v1/classify", nothing, methods=["POST"])]))
    settings.port = int(port)
    uvicorn.Server(settings).run()


if __name__ == "__main__":
    {"router": router, "empty_route": empty_route}[sys.argv[1]](sys.argv[2])
