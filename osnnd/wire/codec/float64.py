"""Tell float64 bytes from float32 ones, where their length cannot.

Read as float32, each float64 becomes two values. Its high half is of moderate size. Its low half
holds only the last digits, so it has a random exponent, or is zero if the number was a round one.
"""

import numpy as np

from osnnd.errors import Refused
from osnnd.wire.codec.packed import Packed

_SAMPLE_BYTES = 1 << 20
_EXTREME = 1e15  # About 60% of random low halves are over this, or under its inverse.
_EXTREME_SHARE = 0.2
_MANY_ROUND_NUMBERS = 16


def refuse_float64(data: Packed | None) -> None:
    if data and len(data) % 8 == 0 and _looks_like_float64(data[:_SAMPLE_BYTES]):
        raise Refused(
            "bad_request",
            "x looks like float64 bytes, but bytes must be float32. Send "
            "x.astype('<f4').tobytes(). If it is float32, add `dim` and `ids`, one a row.",
        )


def _looks_like_float64(data: Packed) -> bool:
    used = np.frombuffer(data, "<u8") != 0
    lows, highs = np.abs(np.frombuffer(data, "<f4").reshape(-1, 2)[used]).T
    if not len(highs) or not ((highs > 1 / _EXTREME) & (highs < _EXTREME)).all():
        return False
    if lows.any():
        moderate = (lows == 0) | ((lows > 1 / _EXTREME) & (lows < _EXTREME))
        return bool((~moderate).sum() >= _EXTREME_SHARE * np.count_nonzero(lows))
    numbers = np.abs(np.frombuffer(data, "<f8")[used])
    are_whole = len(numbers) > 1 and (numbers == numbers.round()).all()
    return bool(numbers.max() <= 2**16 and (are_whole or len(numbers) >= _MANY_ROUND_NUMBERS))
