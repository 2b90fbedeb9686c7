"""Nested values with arrays in them, as an `.npz` of one JSON text and the arrays. No pickle."""

import json
import zipfile
from typing import Any, BinaryIO

import numpy as np

DAMAGE = (ValueError, KeyError, EOFError, zipfile.BadZipFile)
"""What `read_snapshot` raises for a damaged file."""

_MARK = "$array"


def write_snapshot(snapshot: dict[str, Any], file: BinaryIO) -> None:
    arrays: list[Any] = []

    def set_aside(array: Any) -> dict[str, int]:
        arrays.append(array)
        return {_MARK: len(arrays) - 1}

    text = json.dumps(snapshot, default=set_aside).encode()
    np.savez(file, *arrays, json=np.frombuffer(text, np.uint8))


def read_snapshot(file: BinaryIO) -> dict[str, Any]:
    with np.load(file, allow_pickle=False) as archive:

        def put_back(value: dict[str, Any]) -> Any:
            return archive[f"arr_{value[_MARK]}"] if _MARK in value else value

        snapshot: dict[str, Any] = json.loads(archive["json"].tobytes(), object_hook=put_back)
        return snapshot
