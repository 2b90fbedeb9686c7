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
from osnnd.daemon.allocator import use_one_heap
from osnnd.daemon.checkpointer import Checkpointer
from osnnd.daemon.commands import Dispatcher
from osnnd.daemon.commands.learning import resume_learning
from osnnd.daemon.event_log import EventLog
from osnnd.daemon.journal import Journal
from osnnd.daemon.logs import log
from osnnd.daemon.loop import Loop
from osnnd.daemon.pictures import Pictures
from osnnd.daemon.pipeline import Pipeline
from osnnd.daemon.transports import TRANSPORTS
from osnnd.daemon.transports.base import Host
from osnnd.daemon.wakeup import Wakeup
from osnnd.daemon.warm_up import warm_up_engine
from osnnd.engine import Engine
from osnnd.store import Store


def run(config: Config, strict: bool = False, force: bool = False) -> None:
    """Serve until SIGTERM or SIGINT. `startup.start` explains `strict` and `force`."""
    use_one_heap()
    run_id = secrets.token_hex(6)
    facts: dict[str, Any] = {  # for `status`
        "version": __version__,
        "run": run_id,
        "pid": os.getpid(),
        "started": time.time(),
        "message_bytes": config.limits.message_bytes,
    }
    for kind in TRANSPORTS:  # before the slow part
        kind.check(config)
    with ExitStack() as stack:
        store = stack.enter_context(closing(Store(config.state_dir, config.state.keep_models)))
        backend = stack.enter_context(closing(open_backend(config.compute)))
        served, facts["startup"] = startup.start(config, store, backend, strict, force)
        backend.keep_only(served.models)
        backend.begin_serving()
        warm_up_engine(config)
        engine = Engine(config, served, run_id, store.state.epoch, time.time(), store.state.erased)
        del served  # or this frame would keep the first model in memory for good

        wakeup = stack.enter_context(closing(Wakeup()))
        journal = stack.enter_context(closing(Journal(config)))
        pictures = stack.enter_context(closing(Pictures(config.state_dir, engine.stored_pictures)))
        pipeline = Pipeline(engine, backend, wakeup.call_soon)
        checkpointer = Checkpointer(store, engine, wakeup.call_soon)
        facts["startup"] |= checkpointer.last_run()
        untold = resume_learning(engine, store, backend)
        dispatcher = Dispatcher(
            config, pipeline, store, backend, checkpointer, journal, pictures, wakeup, facts
        )
        gc.collect()  # before the sockets open, since it would hold up the thread that guards them
        host = Host(run_id, wakeup.call_soon, dispatcher.dispatch, pipeline, pictures)
        transports = [stack.enter_context(closing(kind(config, host))) for kind in TRANSPORTS]
        pipeline.outputs = [t.output for t in transports if t.output]
        pipeline.outputs += [EventLog(config.learn.from_truth), checkpointer, journal, pictures]
        pipeline.erase_from_outputs()  # a crash may have cut an erasure short
        pipeline.send(untold)
        facts["endpoints"] = {k: v for t in transports for k, v in t.endpoints().items()}
        stack.callback(checkpointer.close)
        stack.callback(dispatcher.close)

        gc.freeze()  # or a full collection would walk all of numba's objects, and pause the stream
        wakeup.catch_signals()
        store.mark_running(True)
        log.info("ready", model=pipeline.model_id, run=run_id, **facts["endpoints"])
        systemd.notify("READY=1")
        Loop(config, pipeline, dispatcher, checkpointer, transports, wakeup).run()
        checkpointer.stopped_cleanly = True
