"""Vectors that are stored as their bytes: as they are, in base64, in hex, or as Python's b'...'."""

import ast
import base64
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

FEWEST_BYTES = 32
_FLOAT_TYPES = ("float32", "float64", "float16")
_HEX = re.compile(r"(?:\\x|0x)?((?:[0-9a-fA-F]{2})++)")
_ESCAPED = re.compile(r"b(['\"])[ -~]*\1")


def unpack(cell: str) -> bytes | None:
    """The bytes that the text stands for, if any."""
    try:
        if found := _HEX.fullmatch(cell):
            return bytes.fromhex(found[1])
        if _ESCAPED.fullmatch(cell) and "\\x" in cell:
            return bytes(ast.literal_eval(cell))
        return base64.b64decode(cell.replace("-", "+").replace("_", "/"), validate=True)
    except (ValueError, SyntaxError, TypeError):
        return None


def is_packed(cell: str) -> bool:
    """Whether the text stands for enough bytes to be a vector."""
    return len(cell) > FEWEST_BYTES and len(unpack(cell) or b"") >= FEWEST_BYTES


def equal_blobs(sample: Sequence[str]) -> list[bytes]:
    """The sample as bytes, if most of it unpacks to one length that is enough for a vector."""
    blobs = [blob for cell in sample if len(cell) > FEWEST_BYTES and (blob := unpack(cell))]
    for size, count in Counter(map(len, blobs)).most_common(1):
        if size >= FEWEST_BYTES and 2 * count > len(sample):
            return [blob for blob in blobs if len(blob) == size]
    return []


def plausible_types(blobs: Sequence[bytes]) -> list[str]:
    """The float types under which the bytes are features.

    Under a wrong type, bits of the fractions land in the exponents, and the sizes scatter widely.
    """
    data, found = b"".join(blobs), []
    for dtype in _FLOAT_TYPES:
        if not blobs or len(blobs[0]) % np.dtype(dtype).itemsize:
            continue
        numbers = np.frombuffer(data, dtype)
        with np.errstate(invalid="ignore"):
            sizes = np.abs(numbers[numbers != 0]).astype(np.float64)
        if len(sizes) and np.mean(sizes < 1e4) > 0.99:
            low, middle, high = np.nanpercentile(sizes[sizes < 1e4], [10, 50, 90])
            if middle > 1e-4 and high < 1e3 * low:
                found.append(dtype)
    return found
