"""Nested values with arrays in them, as bytes. No pickle.

A large one is an `.npz` of one JSON text and the arrays. A small one is a msgpack map and the
arrays' bytes, which is far quicker to read.
"""

import io
import json
import zipfile
from typing import Any, BinaryIO

import msgpack
import numpy as np
from numpy.lib import format as npy

from osnnd.errors import Refused

_MARK = "$array"


def write_snapshot(snapshot: dict[str, Any], file: BinaryIO) -> None:
    arrays: list[Any] = []

    def set_aside(array: Any) -> dict[str, int]:
        arrays.append(array)
        return {_MARK: len(arrays) - 1}

    text = json.dumps(snapshot, default=set_aside).encode()
    named = {f"arr_{place}": array for place, array in enumerate(arrays)}
    with zipfile.ZipFile(file, "w") as archive:
        # `np.savez` copies records field by field, and would hold the GIL meanwhile.
        for name, array in (named | {"json": np.frombuffer(text, np.uint8)}).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array_header_2_0(member, _described(array))
                member.write(_content(array))


def read_snapshot(file: BinaryIO, name: str) -> dict[str, Any]:
    def put_back(value: dict[str, Any]) -> Any:
        return archive[f"arr_{value[_MARK]}"] if _MARK in value else value

    try:
        with np.load(file, allow_pickle=False) as archive:
            snapshot: dict[str, Any] = json.loads(archive["json"].tobytes(), object_hook=put_back)
    except Exception as error:  # a damaged zip file can raise almost anything
        raise Refused("storage", f"{name} is damaged: {error}.") from error
    return snapshot


def pack(value: dict[str, Any]) -> list[bytes | memoryview]:
    """Pieces to write in turn: a msgpack map, and then its arrays' bytes, which are not copied."""
    contents = []

    def set_aside(array: Any) -> dict[str, Any]:
        contents.append(_content(array))
        return {_MARK: _described(array)}

    return [msgpack.packb(value, default=set_aside), *contents]


def unpack(packed: memoryview) -> dict[str, Any]:
    arrays = []

    def make_room(value: dict[str, Any]) -> Any:
        if _MARK not in value:
            return value
        arrays.append(np.empty(value[_MARK]["shape"], npy.descr_to_dtype(value[_MARK]["descr"])))
        return arrays[-1]

    unpacker = msgpack.Unpacker(
        file := io.BytesIO(packed), object_hook=make_room, max_buffer_size=0
    )
    value: dict[str, Any] = unpacker.unpack()
    file.seek(unpacker.tell())
    for array in arrays:
        file.readinto(_content(array))
    return value


def _described(array: Any) -> dict[str, Any]:
    return {"descr": npy.dtype_to_descr(array.dtype), "fortran_order": False, "shape": array.shape}


def _content(array: Any) -> memoryview:
    return np.ascontiguousarray(array).ravel().view(np.uint8).data
