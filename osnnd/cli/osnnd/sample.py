"""`osnnd sample`: print the files that an operator starts from, without a checkout."""

from pathlib import Path
from typing import Annotated, Literal

import typer

_FILES = {
    "config": "configs/osnnd.toml",
    "alerts": "configs/alerts.yml",
    "unit": "systemd/osnnd.service",
    "user-unit": "systemd/user/osnnd.service",
}


def sample(
    which: Annotated[
        Literal["config", "alerts", "unit", "user-unit"],
        typer.Argument(
            metavar="config|alerts|unit|user-unit",
            help="The file to print: the configuration, Prometheus alert rules, or a systemd unit.",
        ),
    ],
) -> None:
    """Print a sample file to start from.

    Example: osnnd sample config > osnnd.toml
    """
    package = Path(__file__).parents[2]
    in_wheel = package / "samples"
    folder = in_wheel if in_wheel.is_dir() else package.parent
    print((folder / _FILES[which]).read_text(), end="")
