"""A segment as a file of the state folder. docs/reference/compatibility.md gives the layout."""

import os
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from osnnd.files import PRIVATE, reading, replacing
from osnnd.limits import MAX_DIMENSION
from osnnd.model import container
from osnnd.model.container import Reader
from osnnd.model.indexing import LARGE_BYTES
from osnnd.model.segment import Segment

SUFFIX = ".segment"
_MAGIC = b"\x89OSNS\r\n\x1a"
# The wider types come first, so that each mapped column is aligned.
_COLUMNS = {
    "fingerprints": "<u8",
    "digests": "<u8",
    "added": "<i8",
    "note_ends": "<i8",
    "vectors": "",
    "codes": "<i4",
    "row_ids": "<i4",
    "groups": "<i4",
    "origins": "u1",
    "notes": "u1",
}


class _Header(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    rows: int = Field(ge=0)
    dim: int = Field(ge=1, le=MAX_DIMENSION)
    dtype: Literal["<f4", "<f8"]
    grouped: bool
    note_bytes: int = Field(ge=0)


class _Reader(Reader):
    _kind, _remedy = "segment", "Restore a backup, or reload the model that it was made from."


def path_of(folder: Path, name: str) -> Path:
    return folder / f"{name}{SUFFIX}"


def save_segment(segment: Segment, folder: Path) -> None:
    header = _Header(
        rows=len(segment),
        dim=segment.vectors.shape[1],
        dtype="<f4" if segment.vectors.dtype.itemsize == 4 else "<f8",
        grouped=segment.groups is not None,
        note_bytes=len(segment.notes),
    )
    text = container.padded(header.model_dump_json().encode(), len(container.preamble(_MAGIC, b"")))
    columns = [(getattr(segment, name), dtype or header.dtype) for name, dtype in _COLUMNS.items()]
    with replacing(path_of(folder, segment.name), PRIVATE) as file:
        present = [(column, dtype) for column, dtype in columns if column is not None]
        container.write(file, container.preamble(_MAGIC, text), present)


def load_segment(folder: Path, name: str, may_map: bool = False) -> Segment:
    """Only a file that nothing else will change may be mapped."""
    with reading(path := path_of(folder, name)) as file:
        size = os.fstat(file.fileno()).st_size
        reader = _Reader(file, size, str(path), mapped := may_map and size >= LARGE_BYTES)
        header = reader.record(_Header, reader.preamble(_MAGIC)[1])
        shapes = {"vectors": (header.rows, header.dim), "notes": (header.note_bytes,)}
        columns: dict[str, Any] = {"groups": None}
        for column, dtype in _COLUMNS.items():
            if header.grouped or column != "groups":
                shape = shapes.get(column, (header.rows,))
                columns[column] = reader.array(dtype or header.dtype, *shape)
        reader.finish()
    hashes = {column: columns.pop(column) for column in ("fingerprints", "digests")}
    vars(segment := Segment(**columns, is_mapped=mapped)).update(hashes)
    if segment.name != name:
        raise reader.damaged("it holds another segment")
    return segment


def check_segment(folder: Path, name: str) -> None:
    """Refuse a damaged file. Little memory is taken."""
    with reading(path := path_of(folder, name)) as file:
        reader = _Reader(file, os.fstat(file.fileno()).st_size, str(path))
        reader.preamble(_MAGIC)
        reader.skip_to_the_end()
        reader.finish()
