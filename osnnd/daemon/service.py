"""Put the daemon together and run it."""

import gc
import os
import secrets
import time
from contextlib import ExitStack, closing
from typing import Any

from osnnd import __version__
from osnnd.backends import open_backend
from osnnd.config.schema import Config
from osnnd.daemon import startup, systemd
from osnnd.daemon.checkpointer import Checkpointer
from osnnd.daemon.commands.change_queue import ChangeQueue
from osnnd.daemon.commands.committer import Committer
from osnnd.daemon.commands.dispatcher import Dispatcher
from osnnd.daemon.commands.swaps import Changes
from osnnd.daemon.logs import log
from osnnd.daemon.loop import Loop
from osnnd.daemon.metrics import Metrics
from osnnd.daemon.pipeline import Pipeline
from osnnd.daemon.transports.zeromq.access import Access
from osnnd.daemon.transports.zeromq.transport import Ports
from osnnd.daemon.wakeup import Wakeup
from osnnd.daemon.warm_up import warm_up_engine
from osnnd.engine import Engine
from osnnd.store import Store


def run(config: Config, strict: bool = False, force: bool = False) -> None:
    """Serve until SIGTERM or SIGINT. `startup.start` explains `strict` and `force`."""
    run_id, started = secrets.token_hex(6), time.time()
    access = Access(config.security)
    with ExitStack() as stack:
        store = stack.enter_context(closing(Store(config.state_dir, config.state.keep_models)))
        backend = stack.enter_context(closing(open_backend(config.compute)))
        served, how_it_started = startup.start(config, store, backend, strict, force)
        backend.keep_only(served.models)
        backend.begin_serving()
        warm_up_engine(config)
        engine = Engine(config, served, run_id, store.state.era, time.time(), store.state.erased)
        del served  # or this frame would keep the first model in memory for good
        checkpointer = Checkpointer(store, engine)
        how_it_started |= checkpointer.last_run()
        gc.collect()  # before the ports open, since it would hold up the thread that guards them
        ports = stack.enter_context(closing(Ports(config, access, run_id)))
        wakeup = stack.enter_context(closing(Wakeup()))
        changes = ChangeQueue(
            Changes(config, Committer(store, backend), engine),
            config.limits.model_bytes,
            wakeup.wake,
        )
        stack.callback(changes.close)
        stack.callback(checkpointer.close)
        stream = Pipeline(
            engine, backend, ports.outlet, checkpointer, config.limits.message_bytes, wakeup.wake
        )

        def blocked() -> bool:
            return bool(ports.outlet.unsent)

        metrics = Metrics(config, engine, stream.latency, blocked, wakeup.wake)
        stack.callback(metrics.close)
        endpoints = {**ports.endpoints(), "metrics": metrics.address}

        def service_status() -> dict[str, Any]:
            return {
                "version": __version__,
                "run": run_id,
                "pid": os.getpid(),
                "started": started,
                "startup": how_it_started,
                "blocked": blocked(),
                "compute": backend.status(),
                "endpoints": endpoints,
                "message_bytes": config.limits.message_bytes,
            }

        dispatcher = Dispatcher(
            ports.control, engine, stream, store, changes, checkpointer, service_status
        )
        # A full collection would otherwise walk all of numba's objects, and pause the stream.
        gc.freeze()
        store.mark_running(True)
        log.info("ready", model=engine.served.active.id, run=run_id, **endpoints)
        systemd.notify("READY=1")
        Loop(config, engine, stream, dispatcher, ports, wakeup, checkpointer, metrics).run()
        checkpointer.stopped_cleanly = True
