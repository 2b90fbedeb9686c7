"""Run made-up traffic through a scratch engine, so that no live vector meets a compile."""

import msgpack

from osnnd.backends import LocalBackend
from osnnd.config.schema import Config, Feedback
from osnnd.engine import Engine, Lineup
from osnnd.model import Model
from osnnd.wire.arrays import pack_rows
from osnnd.wire.inbound import decode


def rehearse(config: Config, backend: LocalBackend, model: Model) -> None:
    scratch = Config(state_dir=config.state_dir, feedback=Feedback(max_pending=8))
    engine = Engine(scratch, Lineup(model), run="", era=0, now=0.0)
    vector = {"id": 0, "x": pack_rows(model.rows[0]), "truth": False}
    engine.intake.admit(decode([msgpack.packb(vector)], 1 << 30), 0.0)
    block = engine.next_block(1, 0.0)
    engine.record(block, backend.search(model, block.live.x), None, 0.0)
    engine.catch_up(0.0)
    engine.monitor.recent.explain("default", 0, 0.0)
