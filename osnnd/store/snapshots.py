"""Nested values with arrays in them, as bytes. No pickle.

A large one is an `.npz` of one JSON text and the arrays. A small one is msgpack, which is far
quicker to read.
"""

import json
from typing import Any, BinaryIO

import msgpack
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from osnnd.errors import Refused

_MARK = "$array"


def write_snapshot(snapshot: dict[str, Any], file: BinaryIO) -> None:
    arrays: list[Any] = []

    def set_aside(array: Any) -> dict[str, int]:
        arrays.append(array)
        return {_MARK: len(arrays) - 1}

    text = json.dumps(snapshot, default=set_aside).encode()
    np.savez(file, *arrays, json=np.frombuffer(text, np.uint8))


def read_snapshot(file: BinaryIO, name: str) -> dict[str, Any]:
    def put_back(value: dict[str, Any]) -> Any:
        return archive[f"arr_{value[_MARK]}"] if _MARK in value else value

    try:
        with np.load(file, allow_pickle=False) as archive:
            snapshot: dict[str, Any] = json.loads(archive["json"].tobytes(), object_hook=put_back)
    except Exception as error:  # a damaged zip file can raise almost anything
        raise Refused("storage", f"{name} is damaged: {error}.") from error
    return snapshot


def pack(value: dict[str, Any]) -> bytes:
    def as_map(array: Any) -> dict[str, Any]:
        content = np.ascontiguousarray(array).ravel().view(np.uint8).data
        return {_MARK: [dtype_to_descr(array.dtype), array.shape, content]}

    return bytes(msgpack.packb(value, default=as_map))


def unpack(packed: memoryview) -> dict[str, Any]:
    def as_array(value: dict[str, Any]) -> Any:
        if _MARK not in value:
            return value
        descr, shape, content = value[_MARK]
        return np.frombuffer(content, descr_to_dtype(descr)).reshape(shape)

    return dict(msgpack.unpackb(packed, object_hook=as_array))
