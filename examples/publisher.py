"""Send vectors in plain pyzmq, one for each line of numbers: python publisher.py [ENDPOINT]"""

import sys

import msgpack
import zmq

with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
    socket.connect(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5555")
    socket.recv()  # the daemon's subscription; a plain PUB would lose what it sent before this
    for number, line in enumerate(sys.stdin):
        x = [float(cell) for cell in line.replace(",", " ").split()]
        socket.send_multipart([b"example", msgpack.packb({"id": number, "seq": number, "x": x})])
