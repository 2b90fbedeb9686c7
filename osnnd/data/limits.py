"""How much a feature file may hold."""

import shutil
from pathlib import Path

from osnnd.errors import Refused
from osnnd.limits import MAX_DIMENSION

MAX_BYTES = 8 << 30  # of a file, of what it unpacks to, and of the array made from it
MAX_DOCUMENT_BYTES = 512 << 20  # for forms that must be parsed whole: xlsx, a JSON document
MAPPED_BYTES = 128 << 20  # from this size on, an array stays on disk where it can
MAX_FILES = 1_000_000  # in a folder
MAX_LINE_BYTES = 16 << 20
MAX_COLUMNS = MAX_DIMENSION + 1_000  # leaves room for labels, ids and the like


def most_bytes(scratch: Path | None) -> int:
    """Vectors that can be kept on disk in `scratch` are bounded by the room there."""
    return max(MAX_BYTES, shutil.disk_usage(scratch).free) if scratch else MAX_BYTES


def check_size(what: str, size: float, limit: int | None = None) -> None:
    """Refuse a size over the limit. `what` begins the sentence that gives the size."""
    limit = limit or MAX_BYTES
    if size > limit:
        raise Refused(
            "too_large", f"{what} {size:,.0f} bytes, over the limit of {limit:,}. Use fewer rows."
        )


def check_forecast(what: str, size: int, share_done: float, limit: int | None = None) -> None:
    """Refuse early if the final size will be far over the limit. Files may be uneven."""
    check_size(f"{what} at least", size, limit)
    if share_done and size / share_done > 2 * (limit or MAX_BYTES):
        check_size(f"{what} about", size / share_done, limit)


def check_width(width: int, limit: int = MAX_COLUMNS) -> None:
    if width > limit:
        raise Refused(
            "too_large",
            f"It is {width:,} columns wide, over the limit of {MAX_DIMENSION:,} features. "
            "Save one sample a row, or reduce the dimension first.",
        )
