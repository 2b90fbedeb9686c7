"""Where and when the daemon compiles."""

import os
import signal
import subprocess
import sys

import msgpack
import numpy as np
import psutil
import zmq

from tests.engine.world import world_model
from tests.support import large_model, saved, small_model

COMPILED = """
import gc, signal, sys, json
from osnnd.cli.osnnd import main

def tell(*_):
    gc.unfreeze()
    count = sum(len(o.signatures) for o in gc.get_objects() if type(o).__name__ == "CPUDispatcher")
    print(json.dumps({"event": "compiled", "count": count}), file=sys.stderr, flush=True)

signal.signal(signal.SIGUSR1, tell)
main()
"""


def test_no_live_vector_meets_a_compile(new_daemon):
    daemon = new_daemon(drift__min_aks=0.5).start([sys.executable, "-c", COMPILED])
    sender, random = daemon.sender(), np.random.default_rng(0)

    def compiled():
        daemon.process.send_signal(signal.SIGUSR1)
        return daemon.logged("compiled")["count"]

    at_the_start, sent = compiled(), 0
    models = [
        small_model("bee cat", metric="cosine"),
        small_model(metric="manhattan", scale="minmax"),
    ]
    for model in (small_model(), *models, world_model()):
        daemon.reload(model, force=True)
        daemon.reload(model, "shadow")
        for rows in (1, 2, 700):
            x = random.normal(size=(rows, model.header.dim)).astype("<f4").tobytes()
            sender.send(ids=list(range(rows)), x=x, truths=[None] + ["bee"] * (rows - 1))
            sender.send(id=0, truth="bee")
            sent += rows
            daemon.status_when(lambda status, sent=sent: status["classified"] == sent)
        daemon.ask("feedback", items=[{"id": 1, "truth": False}])
        daemon.ask("explain", source="cam", id=0)

    assert compiled() == at_the_start > 0


def test_with_a_cold_cache_a_small_model_waits_for_no_kernel_and_a_large_one_stalls_nothing(
    new_daemon, folder
):
    daemon = new_daemon().start(env={**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")})
    assert not list((folder / "cache").rglob("scan*"))
    control, process = daemon.socket(zmq.REQ), psutil.Process(daemon.process.pid)
    control.connect(daemon.control)

    control.send(
        msgpack.packb({"cmd": "reload", "path": str(saved(large_model(9_000, 2), folder))})
    )
    compilers = set()
    while not control.poll(100):
        compilers.update(process.children())

    assert msgpack.unpackb(control.recv())["changed"]
    assert len(compilers) == 1
    assert list((folder / "cache").rglob("scan*"))


WITHOUT_THE_KERNEL = """
import numpy as np
from osnnd.core.gallery import Gallery

gallery = Gallery(np.eye(3), np.arange(3), "euclidean")
gallery.settle(compiled=True)
print(*gallery.search(np.eye(3)[::-1]).row)
"""


def test_with_numba_switched_off_the_daemon_says_so_and_the_library_does_without(new_daemon):
    env = {**os.environ, "NUMBA_DISABLE_JIT": "1"}
    daemon = new_daemon().launch(env=env)

    found = subprocess.check_output([sys.executable, "-c", WITHOUT_THE_KERNEL], env=env)

    assert found == b"2 1 0\n"
    assert "NUMBA_DISABLE_JIT" in daemon.logged("cannot_start")["message"]
    assert daemon.wait() == 78
