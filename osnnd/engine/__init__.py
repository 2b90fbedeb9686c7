"""Stream logic without sockets, files or a clock: decoded input and `now` in, events out."""

from osnnd.engine.engine import Engine
from osnnd.engine.input.block import Block
from osnnd.engine.served_models import ServedModels

__all__ = ["Block", "Engine", "ServedModels"]
