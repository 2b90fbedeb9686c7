"""Truths in a file, for `osnnctl feedback --file`: CSV with a header, or JSON Lines."""

import csv
import io
import json
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

import msgpack

from osnnd.errors import Refused
from osnnd.files import reading
from osnnd.names import normal_name
from osnnd.wire.codec.fields import read_id, read_text, read_truth
from osnnd.wire.fields import LateTruth

_TRUTH_NAMES = ("truth", "class", "label")
_MALFORMED = (ValueError, TypeError, AttributeError, OverflowError, RecursionError, csv.Error)


def read_truths(path: Path, source: str, classes: Container[str]) -> tuple[list[LateTruth], int]:
    """The truths, and how many rows had none. All are checked before any is sent."""
    truths, blank, line = [], 0, 1
    with reading(path) as file:
        content = file.read()
    try:
        text = content.decode("utf-8-sig")
        is_json = text.lstrip().startswith("{")
        for line, cells in _json_rows(text) if is_json else _csv_rows(text):  # noqa: B007
            row = json.loads(cells) if is_json else cells
            name = next((name for name in _TRUTH_NAMES if name in row), None)
            if name is None or row.get("id") in (None, ""):
                raise ValueError("each row needs an `id` and a `truth`")
            truth = normal_name(row[name]) if isinstance(row[name], str) else row[name]
            if not is_json and truth.lower() == "false" and truth not in classes:
                truth = False
            checked = read_truth(msgpack.packb(truth)) if truth != "" else None
            if checked is None:
                blank += 1
                continue
            row_id = read_id(msgpack.packb(row["id"])) or row["id"]
            named = read_text(msgpack.packb(row.get("source") or source), "source")
            truths.append(LateTruth(named, row_id, checked))
    except (*_MALFORMED, Refused) as error:
        raise Refused(
            "bad_data",
            f"{path}, line {line}: {str(error).rstrip('.')}. Use UTF-8 CSV with the header "
            "id,truth or source,id,truth, or JSON Lines with those keys.",
        ) from error
    return truths, blank


def _json_rows(text: str) -> Iterator[tuple[int, Any]]:
    return ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def _csv_rows(text: str) -> Iterator[tuple[int, Any]]:
    header = text.partition("\n")[0]
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=max(",;\t", key=header.count))
    names = [name.strip().lower() for name in next(reader, [])]
    for cells in reader:
        if any(cells):
            # A row of another length has no truth that can be trusted.
            row = dict(zip(names, map(str.strip, cells), strict=False))
            yield reader.line_num, row if len(cells) == len(names) else {}
