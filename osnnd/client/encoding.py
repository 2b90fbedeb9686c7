"""Turn a caller's values into the bodies of messages."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from osnnd.errors import listing
from osnnd.wire.fields import Id, Truth, normal_truth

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


def vector_body(
    x: "ArrayLike",
    id: Id | None,
    truth: Truth | int | None,
    meta: Any,
    ts: Any,
    track: Id | None,
    end: bool,
) -> dict[str, Any]:
    if end and track is None:
        raise ValueError("end needs the track that it ends.")
    body = {"x": packed_vectors(x, 1), "id": id, "truth": wire_truth(truth), "meta": meta, "ts": ts}
    return body if track is None else body | {"track": track, "end": True if end else None}


def row_columns(
    rows: int,
    ids: Iterable[Id | None],
    truths: Iterable[Truth | int | None] | None,
    metas: Iterable[Any] | None,
    tracks: Iterable[Id | None] | None,
    ends: Iterable[bool] | None,
) -> dict[str, list[Any]]:
    columns = {
        "ids": ids,
        "truths": None if truths is None else map(wire_truth, truths),
        "metas": metas,
        "tracks": tracks,
        "ends": None if ends is None else map(bool, ends),
    }
    lists = {key: list(column) for key, column in columns.items() if column is not None}
    if any(len(column) != rows for column in lists.values()):
        raise ValueError(f"{listing(lists)} must each have one entry for each row of x.")
    return lists


def wire_truth(truth: Truth | int | None) -> Truth | int | None:
    return normal_truth(truth) if isinstance(truth, str) else truth
