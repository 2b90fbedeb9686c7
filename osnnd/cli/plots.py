"""Make and save a figure. matplotlib is optional, so a missing one gives a clear error."""

from pathlib import Path
from typing import Any

from osnnd.errors import Refused, missing_extra


def new_figure(width: float, height: float) -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise missing_extra("Plotting", "plot") from error
    return Figure(figsize=(width, height), layout="constrained")


def save_figure(figure: Any, path: Path) -> None:
    try:
        figure.savefig(path, dpi=110, format=path.suffix[1:] or "png")
    except (OSError, ValueError) as error:
        raise Refused("unwritable", f"Cannot write {path}: {error}. Name a .png file.") from error
