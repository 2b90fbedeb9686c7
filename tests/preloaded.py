"""What the fork server loads once, in place of each daemon."""

import gc

import osnnd.cli.osnnd
import osnnd.daemon.service  # noqa: F401
from osnnd.config.schema import Config
from osnnd.core.search import kernel
from osnnd.daemon.warm_up import warm_up_engine

kernel.warm_up()
warm_up_engine(Config())
gc.freeze()
