"""Requests over ZeroMQ and over HTTP, one at a time, for as long as the daemon answers."""

import json
import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

import msgpack
import numpy as np
import zmq

from tests.support import PATIENCE
from tools.benchmarks.soak.samples import any_vectors

_PAUSE_SECONDS = 0.15


def ask_over_zeromq(daemon, accounts, ids):
    def ask(request):
        socket.send(msgpack.packb(request))
        while daemon.process.poll() is None and not socket.poll(100):
            pass
        return msgpack.unpackb(socket.recv()) if socket.poll(100) else None

    with daemon.context.socket(zmq.REQ) as socket:
        socket.connect(daemon.request)
        _keep_asking("zeromq", ask, accounts, ids)


def ask_over_http(daemon, accounts, ids):
    def ask(request):
        try:
            connection.request("POST", "/v1/classify", json.dumps(request))
            return json.load(connection.getresponse())
        except (OSError, HTTPException):
            return None

    address = urlsplit(daemon.ready["http"]).netloc
    with closing(HTTPConnection(address, timeout=PATIENCE)) as connection:
        _keep_asking("http", ask, accounts, ids)


def _keep_asking(source, ask, accounts, ids):
    random = np.random.default_rng(next(ids))
    while True:
        rows = {next(ids): (x.tolist(), None) for x in any_vectors(random.integers(1, 4), random)}
        if random.random() < 0.1:
            rows[next(ids)] = [1.0], "bad_dimension"
        observe, asked_at = random.random() < 0.8, time.time()
        for row_id, (x, code) in rows.items() if observe else ():
            accounts.expect(source, row_id, x, code)
        accounts.on_request()
        x = [x for x, _ in rows.values()]
        reply = ask({"source": source, "ids": list(rows), "x": x, "observe": observe})
        accounts.on_reply(source, rows, observe, reply, asked_at)
        if not (reply and reply["ok"]):
            return
        time.sleep(_PAUSE_SECONDS)
