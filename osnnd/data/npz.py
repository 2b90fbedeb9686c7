"""numpy archives that hold `X` and `y`."""

import math
import zipfile
import zlib
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from osnnd.data.dataset import Dataset, Selection
from osnnd.errors import Refused, listing

MAX_ARRAY_BYTES = 8 << 30


def read_npz(file: BinaryIO, selection: Selection) -> Dataset:
    try:
        with zipfile.ZipFile(file) as archive:
            vectors = _vectors(_array(archive, "X"))
            if not selection.needs_labels:
                return Dataset(vectors, [])
            name = selection.label or "y"
            return Dataset(vectors, _labels(_array(archive, name), name, len(vectors)))
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise Refused("bad_data", f"The archive is damaged ({error}). Save it again.") from error


def _array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
    if name not in members:
        raise Refused(
            "bad_data",
            f"There is no array {name!r}, only: {listing(members)}. Save with "
            "numpy.savez(path, X=vectors, y=labels), or name the labels with --label.",
        )
    with archive.open(members[name]) as member:
        first_version = npy.read_magic(member) == (1, 0)
        header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        shape, _, dtype = header(member)
        if dtype.hasobject:
            raise Refused(
                "bad_data",
                f"{name} holds Python objects, which are never unpickled. "
                f"Save {name}.astype({'float' if name == 'X' else 'str'}) instead.",
            )
        size = math.prod(shape) * max(1, dtype.itemsize)
        if size > MAX_ARRAY_BYTES:
            raise Refused(
                "too_large",
                f"{name} unpacks to {size:,} bytes, over the limit of {MAX_ARRAY_BYTES:,}. "
                "Use fewer rows.",
            )
        if size > members[name].file_size:
            raise ValueError(f"{name} is cut short")
        member.seek(0)
        return np.asarray(npy.read_array(member, allow_pickle=False))


def _vectors(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind not in "biuf" or array.ndim != 2 or not array.size:
        raise Refused(
            "bad_data",
            f"X is {array.dtype} of shape {array.shape}. Save numbers, with a row for each sample.",
        )
    if not (finite := np.isfinite(array)).all():
        row, column = np.argwhere(~finite)[0]
        raise Refused(
            "not_finite",
            f"X[{row}, {column}] is {array[row, column]}. Remove row {row} or fill in the value.",
        )
    return array


def _labels(array: NDArray[Any], name: str, count: int) -> list[str]:
    if array.shape not in ((count,), (count, 1)) or array.dtype.kind not in "biufSU":
        raise Refused(
            "bad_data",
            f"{name} is {array.dtype} of shape {array.shape}. "
            f"Save one text or number for each of the {count} rows of X.",
        )
    array = array.ravel()
    if array.dtype.kind == "f" and len(missing := np.flatnonzero(~np.isfinite(array))):
        raise Refused("bad_data", f"{name}[{missing[0]}] is no label. Remove the row or label it.")
    return [_class_name(label) for label in array.tolist()]


def _class_name(label: str | bytes | float) -> str:
    if isinstance(label, bytes):
        return label.decode()
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
