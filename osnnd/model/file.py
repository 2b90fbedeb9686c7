"""The model file. docs/reference/compatibility.md gives the layout.

A user's file holds its rows. In the state folder, the file of a large model names segments instead.
"""

import hashlib
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from osnnd.core.transforms import Scaling, Whitening, has_scaling
from osnnd.core.types import NONE
from osnnd.errors import Refused
from osnnd.files import MODEL_MAGIC, PRIVATE, MemoryFile, reading, replacing
from osnnd.model import container
from osnnd.model.class_changes import ClassChanges
from osnnd.model.container import MAX_HEADER_BYTES, Reader, Typed
from osnnd.model.header import Header
from osnnd.model.indexing import LARGE_BYTES
from osnnd.model.model import Model
from osnnd.model.row_table import RowTable
from osnnd.model.segment import Origin, Segment
from osnnd.model.segment_file import load_segment, path_of

SegmentLoader = Callable[[str], Segment]
_Count = Annotated[int, Field(ge=0)]
_SENT = "The data sent"
_FACTS = {"row_ids": "<i4", "added": "<i8", "origins": "u1", "note_ends": "<i8"}


class _Named(BaseModel):
    """A segment, and the lengths of the arrays that give its rows their classes."""

    model_config = ConfigDict(strict=True, extra="forbid")

    name: str = Field(pattern=r"^[0-9a-f]{32}$")
    codes: _Count
    exceptions: _Count


class Contents(BaseModel):
    """What follows the header in version 2."""

    model_config = ConfigDict(strict=True, extra="forbid")

    id: str = Field(default="", pattern=r"^([0-9a-f]{16})?$")
    id_version: int = Field(default=1, ge=1, le=2)
    note_bytes: _Count = 0
    segments: list[_Named] = []


def save(model: Model, path: Path, by_segments: bool = False) -> None:
    """Write the file atomically, for its owner alone. A failing disk raises `OSError`."""
    with replacing(path, PRIVATE) as file:
        _write(model, file, by_segments)


def to_bytes(model: Model) -> memoryview:
    _write(model, file := io.BytesIO(), by_segments=False)
    return file.getbuffer()


def load(
    path: Path,
    max_bytes: int | None = None,
    segments: SegmentLoader | None = None,
    scratch: Path | None = None,
) -> Model:
    """Any segments are read from beside the file, unless `segments` supplies them.

    The model does not depend on the file afterwards. Many rows are kept on disk in `scratch`.
    """
    with _opened(path, scratch=scratch) as reader:
        check_size(reader.name, reader.size, max_bytes)
        return _read(reader, segments or partial(_segment_beside, path))


def load_mapped(path: Path, max_bytes: int | None = None) -> Model:
    """For a short command. A large file is mapped, and must not be overwritten meanwhile."""
    with _opened(path, may_map=True) as reader:
        check_size(reader.name, reader.size, max_bytes)
        return _read(reader, partial(_segment_beside, path, may_map=True))


def load_upload(file: BinaryIO, size: int, scratch: Path) -> Model:
    """From a file that nothing else can reach."""
    file.seek(0)
    reader = Reader(file, size, _SENT, size >= LARGE_BYTES, scratch)
    return _read(reader, partial(_segment_beside, None))


def load_bytes(data: bytes | memoryview, max_bytes: int | None = None) -> Model:
    check_size(_SENT, len(data), max_bytes)
    return _read(Reader(MemoryFile(data), len(data), _SENT), partial(_segment_beside, None))


def read_contents(path: Path) -> Contents:
    """Without reading any rows, and so without checking a file that holds them."""
    with _opened(path) as reader:
        version, header_bytes, _ = reader.preamble(MODEL_MAGIC)
        reader.header_bytes(header_bytes)
        contents = reader.record(Contents) if version > 1 else Contents()
        if contents.segments:
            reader.skip_to_the_end()
            reader.finish()
        return contents


def _write(model: Model, file: BinaryIO, by_segments: bool) -> None:
    if len(header := model.header.canonical()) > MAX_HEADER_BYTES:
        raise Refused(
            "too_large",
            f"The class and feature names take over {MAX_HEADER_BYTES:,} bytes. Shorten them.",
        )
    contents = Contents(id=model.id, id_version=1 if model.version_1_id else 2)
    if by_segments:
        arrays = model.transform_arrays()
        for segment, classes in model.table.by_segment():
            changes = ClassChanges.between(segment.codes, classes)
            arrays += [(array, "<i4") for array in changes]
            contents.segments.append(
                _Named(name=segment.name, codes=len(changes.usual), exceptions=len(changes.odd))
            )
    else:
        rows = model.table.as_segment()
        contents.note_bytes = len(rows.notes)
        facts = [(getattr(rows, name), dtype) for name, dtype in _FACTS.items()]
        arrays = [*_version_1_arrays(model), *facts, (rows.notes, "u1")]
    start = container.preamble(MODEL_MAGIC, header, model.fitted_at)
    text = container.padded(
        contents.model_dump_json().encode(), len(start + container.with_length(b""))
    )
    container.write(file, start + container.with_length(text), arrays)


def _version_1_arrays(model: Model) -> list[Typed]:
    arrays = [(model.rows, model.header.dtype), (model.codes, "<i4"), *model.transform_arrays()]
    return arrays if model.groups is None else [*arrays, (model.groups, "<i4")]


@contextmanager
def _opened(path: Path, may_map: bool = False, scratch: Path | None = None) -> Iterator[Reader]:
    with reading(path) as file:
        size = os.fstat(file.fileno()).st_size
        yield Reader(file, size, str(path), may_map and size >= LARGE_BYTES, scratch)


def check_size(name: str, size: int, max_bytes: int | None) -> None:
    if max_bytes is not None and size > max_bytes:
        raise Refused(
            "too_large",
            f"{name} has {size:,} bytes, over the limit of {max_bytes:,}. "
            "Raise limits.model_bytes or fit on fewer rows.",
        )


def _segment_beside(path: Path | None, name: str, may_map: bool = False) -> Segment:
    if not (path and path_of(path.parent, name).exists()):
        raise Refused(
            "bad_model",
            f"{path or _SENT} is from a state folder, and lacks the segment {name} that "
            "holds its rows. Use it in that folder, or save a whole file with `osnnctl export`.",
        )
    return load_segment(path.parent, name, may_map)


def _read(reader: Reader, segments: SegmentLoader) -> Model:
    version, header_bytes, fitted_at = reader.preamble(MODEL_MAGIC)
    header = reader.record(Header, header_bytes)
    contents = reader.record(Contents) if version > 1 else Contents()
    if contents.segments:
        scaling, whitening = _read_transforms(reader, header)
        table = _read_by_segments(reader, contents, segments)
    else:
        vectors = reader.array(header.dtype, header.rows, header.dim)
        codes = reader.array("<i4", header.rows)
        scaling, whitening = _read_transforms(reader, header)
        groups = reader.array("<i4", header.rows) if header.grouped else None
        rows = Segment.of(vectors, codes, fitted_at, groups)
        if version > 1:
            facts: dict[str, Any] = {n: reader.array(t, header.rows) for n, t in _FACTS.items()}
            rows = replace(rows, **facts, notes=reader.array("u1", contents.note_bytes))
        reader.finish()
        if not _is_sound(rows):
            raise reader.damaged("its arrays do not describe a classifier")
        table = RowTable.of(rows)
    model = Model(header, table, scaling, fitted_at, whitening)
    if not _is_consistent(model):
        raise reader.damaged("its arrays do not describe a classifier")
    if contents.id_version == 1:
        old_id = contents.id if contents.segments else _version_1_id(model)
        return replace(model, version_1_id=old_id)
    return model


def _read_transforms(reader: Reader, header: Header) -> tuple[Scaling | None, Whitening | None]:
    scaling, whitening, dim = None, None, header.dim
    if has_scaling(header.scale, header.metric):
        scaling = Scaling(reader.array("<f8", dim), reader.array("<f8", dim))
    if header.whitened:
        whitening = Whitening(reader.array("<f8", dim), reader.array("<f8", dim, dim))
    return scaling, whitening


def _read_by_segments(reader: Reader, contents: Contents, load: SegmentLoader) -> RowTable:
    differences = [
        [reader.array("<i4", count) for count in (named.codes, named.exceptions, named.exceptions)]
        for named in contents.segments
    ]
    reader.finish()
    segments = tuple(load(named.name) for named in contents.segments)
    try:
        classes = [
            ClassChanges(*arrays).applied_to(segment.codes)
            for segment, arrays in zip(segments, differences, strict=True)
        ]
    except IndexError as error:
        raise reader.damaged("it does not match its segments") from error
    return RowTable(segments, np.concatenate(classes))


def _version_1_id(model: Model) -> str:
    digest = hashlib.sha256(model.header.canonical())
    for piece in container.pieces(_version_1_arrays(model)):
        digest.update(piece)
    return digest.hexdigest()[:16]


def _is_finite(array: Any) -> bool:
    return bool(np.isfinite([array.min(initial=0), array.max(initial=0)]).all())


def _is_sound(rows: Segment) -> bool:
    """A checksum shows only that the file is as its writer left it."""
    return bool(
        _is_finite(rows.vectors)
        and min(rows.codes.min(initial=0), rows.added.min(initial=0)) >= 0
        and (rows.groups is None or rows.groups.min(initial=0) >= 0)
        and (np.diff(rows.row_ids.astype(np.int64), prepend=-1) > 0).all()
        and rows.origins.max(initial=0) <= max(Origin)
        and (np.diff(rows.note_ends, prepend=0, append=len(rows.notes)) >= 0).all()
    )


def _is_consistent(model: Model) -> bool:
    header, codes = model.header, model.codes
    kinds = {
        (s.vectors.shape[1], s.vectors.dtype.str, s.groups is None) for s in model.table.segments
    }
    return (
        kinds == {(header.dim, header.dtype, not header.grouped)}
        and len(codes) == header.rows
        and codes.min(initial=0) >= 0
        and codes.max(initial=NONE) + 1 == len(header.classes)
        and bool(np.bincount(codes).all())
        and all(_is_finite(array) for array, _ in model.transform_arrays())
        and (model.scaling is None or bool(model.scaling.divisor.min() > 0))
    )
