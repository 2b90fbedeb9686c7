"""Tell float64 bytes from float32 ones, where their length cannot.

Read as float32, each float64 falls into two values. The second is moderate. The first is only the
tail of its digits, so it is of any size at all, or zero if the number was a round one.
"""

import numpy as np

from osnnd.errors import Refused
from osnnd.wire.codec.packed import Packed

_SAMPLE_BYTES = 1 << 20
_WILDEST = 1e15  # about 60% of random tails are larger than this, or smaller than its inverse
_WILD_SHARE = 0.2
_MANY_ZERO_TAILS = 16


def refuse_float64(data: Packed | None) -> None:
    if data and len(data) % 8 == 0 and _looks_like_float64(data[:_SAMPLE_BYTES]):
        raise Refused(
            "bad_request",
            "x looks like float64 bytes, but bytes must be float32. Send "
            "x.astype('<f4').tobytes(). If it is float32, add `dim` and `ids`, one a row.",
        )


def _looks_like_float64(data: Packed) -> bool:
    used = np.frombuffer(data, "<u8") != 0
    tails, heads = np.abs(np.frombuffer(data, "<f4").reshape(-1, 2)[used]).T
    if not len(heads) or not ((heads > 1 / _WILDEST) & (heads < _WILDEST)).all():
        return False
    if tails.any():
        tame = (tails == 0) | ((tails > 1 / _WILDEST) & (tails < _WILDEST))
        return bool((~tame).sum() >= _WILD_SHARE * np.count_nonzero(tails))
    numbers = np.abs(np.frombuffer(data, "<f8")[used])
    are_whole = len(numbers) > 1 and (numbers == numbers.round()).all()
    return bool(numbers.max() <= 2**16 and (are_whole or len(numbers) >= _MANY_ZERO_TAILS))
