"""Turn a caller's numpy values into what msgpack can carry."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def plain(value: Any) -> Any:
    """numpy's scalars and arrays as Python's own values."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"msgpack cannot carry a {type(value).__name__}.")


def packed_vectors(x: "ArrayLike", dimensions: int) -> Any:
    # These are imported here so that a program that only gives commands never loads numpy.
    import numpy as np

    from osnnd.wire.codec.arrays import pack_rows

    rows = np.asarray(x)
    if dimensions == 1 and rows.ndim == 2 and len(rows) == 1:  # Most extractors return this shape.
        rows = rows[0]
    if rows.ndim != dimensions or rows.dtype.kind not in "biuf":
        raise ValueError(
            f"x must be numbers in {dimensions} dimension(s); got {rows.dtype} {rows.shape}."
        )
    return pack_rows(rows)
