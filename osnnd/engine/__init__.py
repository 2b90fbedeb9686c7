"""Stream logic without sockets, files or a clock: decoded input and `now` in, events out."""

from osnnd.engine.engine import Engine, Measurements
from osnnd.engine.input.block import Block
from osnnd.engine.served_models import ServedModels
from osnnd.engine.stateful import Edit, Picked, Stateful

__all__ = ["Block", "Edit", "Engine", "Measurements", "Picked", "ServedModels", "Stateful"]
