"""The least that a daemon could do: decode each vector and encode a result. Part of `speed`."""

import sys
import time

import msgpack
import zmq


def main(inlet, outlet):
    context = zmq.Context()
    vectors, results = context.socket(zmq.SUB), context.socket(zmq.XPUB)
    results.sndhwm = 10_000
    vectors.subscribe("")
    vectors.bind(inlet)
    results.bind(outlet)
    results.recv()
    print("ready", flush=True)
    pack, more, seq = msgpack.Packer().pack, int(zmq.SNDMORE), 0
    while True:
        source, body = vectors.recv(), msgpack.unpackb(vectors.recv())
        seq += 1
        result = {"v": 1, "run": "0123456789ab", "time": time.time(), "seq": seq, "id": body["id"]}
        result.update(source=source.decode(), label="A", nearest="A", ratio=0.5, distance=1.5)
        results.send(b"label/cam/", more)
        results.send(pack({**result, "model": "0123456789abcdef"}))


if __name__ == "__main__":
    main(*sys.argv[1:])
