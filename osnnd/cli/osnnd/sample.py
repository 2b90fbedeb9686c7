"""`osnnd sample`: print the files that an operator starts from, without a checkout."""

from pathlib import Path
from typing import Annotated, Literal

import typer

_FILES = {
    "config": "configs/osnnd.toml",
    "alerts": "configs/alerts.yml",
    "unit": "systemd/osnnd.service",
    "user-unit": "systemd/user/osnnd.service",
    "ray-drop-in": "systemd/ray.conf",
}


def sample(
    which: Annotated[
        Literal["config", "alerts", "unit", "user-unit", "ray-drop-in"],
        typer.Argument(
            metavar="config|alerts|unit|user-unit|ray-drop-in",
            help="The file to print: the configuration, Prometheus alert rules, a systemd unit, "
            "or what the system unit needs for a Ray cluster.",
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
