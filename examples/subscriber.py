"""Print each result in plain pyzmq: python subscriber.py [ENDPOINT]"""

import sys

import msgpack
import zmq

with zmq.Context() as context, context.socket(zmq.SUB) as socket:
    socket.connect(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5556")
    socket.subscribe("label/")
    socket.subscribe("heartbeat/")
    socket.recv_multipart()  # any message shows that the subscriptions are in force
    socket.unsubscribe("heartbeat/")
    print("listening", flush=True)
    while True:
        topic, body = socket.recv_multipart()
        if topic.startswith(b"label/"):
            result = msgpack.unpackb(body)
            print(result["source"], result["id"], result["label"] or "(unknown)", flush=True)
