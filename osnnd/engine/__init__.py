"""Stream logic without sockets, files or a clock: decoded input and `now` in, events out."""

from osnnd.engine.block import Block
from osnnd.engine.engine import Engine
from osnnd.engine.lineup import Lineup

__all__ = ["Block", "Engine", "Lineup"]
