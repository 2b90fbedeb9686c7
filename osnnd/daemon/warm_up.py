"""Run made-up traffic through a scratch engine, so that no live vector meets a compile."""

import msgpack
import numpy as np

from osnnd.config.schema import Config, Feedback
from osnnd.engine import Engine, ServedModels
from osnnd.model.edits.classes import blank_model, enrolled
from osnnd.wire.codec.inbound import decode
from osnnd.wire.fields import LateTruth


def warm_up_engine(config: Config) -> None:
    """The model is made up too, since the real one may have too few classes to reach every step."""
    model = blank_model("euclidean", 0.8)
    for name, vector in (("left", [-1.0, 0.0]), ("right", [1.0, 0.0])):
        model = enrolled(model, name, np.array([vector]))
    scratch = Config(state_dir=config.state_dir, feedback=Feedback(max_pending=8))
    engine = Engine(scratch, ServedModels(model), run="", epoch=0, now=0.0)
    count = scratch.groups.min_size + 1  # enough to found a group, and one to join it
    stranger = {"ids": list(range(count)), "x": [[0.0, 1.0]] * count, "truths": [False] * count}
    engine.admit(decode([msgpack.packb(stranger)], 1 << 30), 0.0)
    block = engine.next_block(count, 0.0)
    engine.record(engine.answer(block, model.search(block.live.x), None), 0.0)
    engine.group_unknowns(lambda: True, 0.0)
    engine.take_feedback([LateTruth("default", 0, "left")], 0.0)  # a correction
    engine.explain("default", 0, 0.0)
