"""Truths in a file, for `osnnctl feedback --file`: any table with a header, or JSON."""

import re
from collections.abc import Collection
from pathlib import Path

import msgpack

from osnnd.errors import Refused
from osnnd.names import normal_name
from osnnd.wire.codec.fields import read_id, read_text, read_truth
from osnnd.wire.fields import LateTruth, TrackTruth

_TRUTH_NAMES = ("truth", "class", "label")
_WHOLE_FLOAT = re.compile(r"[0-9]+\.0")
_REMEDY = "Use a table with the header id,truth or source,id,truth, or JSON Lines with those keys."


def read_truths(
    path: Path, source: str, classes: Collection[str]
) -> tuple[list[LateTruth | TrackTruth], list[str]]:
    """The truths, and notes for the user. All truths are checked before any is sent."""
    from osnnd.data.records import read_records  # here, since it loads numpy and pyarrow
    from osnnd.data.table.cells import as_classes

    truths, notes, blank = [], list[str](), 0
    for position, row, is_typed in read_records(path, _names_truths, _REMEDY, notes):
        try:
            key = "track" if row.get("id") in (None, "") else "id"
            if not _names_truths(row) or row.get(key) in (None, ""):
                raise ValueError("each row needs an `id` or a `track`, and a `truth`")
            truth = next(row[name] for name in _TRUTH_NAMES if name in row)
            truth = normal_name(truth) if isinstance(truth, str) else truth
            if not is_typed and truth.lower() == "false" and truth not in classes:
                truth = False
            checked = read_truth(msgpack.packb(truth)) if truth != "" else None
            if checked is None:
                blank += 1
                continue
            row_id = read_id(msgpack.packb(row[key])) or row[key]
            row_source = read_text(msgpack.packb(row.get("source") or source), "source")
            truths.append((LateTruth if key == "id" else TrackTruth)(row_source, row_id, checked))
        except (ValueError, OverflowError, Refused) as error:
            cause = str(error).rstrip(".")
            raise Refused("bad_data", f"{path}, {position}: {cause}. {_REMEDY}") from error
    if blank:
        notes.append(f"Skipped {blank:,} row(s) with no truth.")
    names = list({late.truth for late in truths if isinstance(late.truth, str)})
    spelled = dict[str | bool, str](zip(names, as_classes(names, set(classes)), strict=True))
    # pandas writes whole numbers as 1.0 once their column has a gap.
    has_float_ids = all(_WHOLE_FLOAT.fullmatch(str(name)) for _, name, _ in truths)
    return [
        type(late)(source, str(name)[:-2] if has_float_ids else name, spelled.get(truth, truth))
        for late in truths
        for source, name, truth in [late]
    ], notes


def _names_truths(names: Collection[str]) -> bool:
    return ("id" in names or "track" in names) and any(name in names for name in _TRUTH_NAMES)
