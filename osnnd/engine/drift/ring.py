"""The latest results in a ring, with a hash index from source and id to the newest of each.

Results are numbered from 1. Each bucket heads a chain of ever older numbers, and a number below
the ring's oldest ends it. So nothing is ever deleted or rehashed, and no step takes long.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from osnnd.core.jit import compiled, inner
from osnnd.core.types import Ints, Mask
from osnnd.wire.fields import Id, as_text

Records: TypeAlias = NDArray[np.void]
Keys: TypeAlias = NDArray[np.uint64]

RECORD = np.dtype(
    [
        ("key", "<u8"),
        ("older", "<i8"),  # the next in its bucket's chain
        ("episode", "<i8"),  # the number of the result that this one repeats, or its own
        ("time", "<f8"),
        ("ratio", "<f8"),
        ("distance", "<f8"),
        ("other_distance", "<f8"),
        ("row", "<i4"),
        ("other_row", "<i4"),
        ("code", "<i4"),
        ("other_code", "<i4"),
        ("answer", "<i4"),
        ("model", "<i4"),
        ("slot", "u1"),  # of its source
        ("settled", "?"),  # it no longer waits for truth
        ("episode_judged", "?"),
    ],
    align=True,
)
OLDEST, NEXT, PENDING, EXPIRED = range(4)  # the places in `Ring.ledger`


class Ring:
    def __init__(self, capacity: int) -> None:
        # Zeroed memory costs nothing until it is used.
        self.records = np.zeros(capacity, RECORD)
        self.ledger = np.array([1, 1, 0, 0], np.int64)
        self._heads = np.zeros(1 << capacity.bit_length(), np.int64)

    def add(self, fresh: Records, claims: Keys, after: Ints) -> tuple[Ints, Mask]:
        """Add results, and settle the result of each claimed key once `after` of them are in.

        Returns each claim's result number, or 0 if none was pending; and whether it is the first
        truth about its episode.
        """
        return _add(self.records, self._heads, self.ledger, fresh, claims, after)

    def find(self, key: np.uint64) -> int:
        return _find(self.records, self._heads, self.ledger[OLDEST], key)

    def expire(self, before_number: int, before_time: float) -> None:
        _expire(self.records, self.ledger, before_number, before_time)

    def take(self, numbers: Ints) -> Records:
        return self.records.take(numbers, mode="wrap")


def keys_of(stretches: list[tuple[str, int]], ids: list[Id]) -> Keys:
    """A 64-bit hash of each source and id. A million keys collide once in 10^13 look-ups."""
    texts = [source for source, _ in stretches]
    texts += map(as_text if float in set(map(type, ids)) else str, ids)
    characters = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return _hash_all(characters, lengths, np.array([size for _, size in stretches], np.int64))


@compiled
def _hash_all(characters: Any, lengths: Any, sizes: Any) -> Keys:
    """The texts are the sources, then the ids; an id's hash carries on from its source's."""
    hashes, source, left, at = np.empty(len(lengths), np.uint64), -1, 0, 0
    for text in range(len(lengths)):
        value = np.uint64(0)
        if text >= len(sizes):
            if left == 0:
                source += 1
                left = sizes[source]
            value, left = hashes[source], left - 1
        for _ in range(lengths[text]):
            value = _stir(value ^ np.uint64(characters[at]))
            at += 1
        hashes[text] = _stir(value ^ (np.uint64(1) << np.uint64(32)))  # no character, so an end
    return hashes[len(sizes) :]


@inner
def _stir(value: Any) -> Any:
    """The SplitMix64 step: one-to-one, and each bit moves all the others."""
    value += np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@compiled
def _add(
    records: Any, heads: Any, ledger: Any, fresh: Any, claims: Any, after: Any
) -> tuple[Ints, Mask]:
    numbers, first = np.zeros(len(claims), np.int64), np.zeros(len(claims), np.bool_)
    claim = 0
    for added in range(len(fresh) + 1):
        while claim < len(claims) and after[claim] == added:
            number = _find(records, heads, ledger[OLDEST], claims[claim])
            result = records[number % len(records)]
            if number and not result["settled"]:
                result["settled"] = True
                ledger[PENDING] -= 1
                leader = records[max(result["episode"], ledger[OLDEST]) % len(records)]
                numbers[claim] = number
                first[claim] = result["episode"] < ledger[OLDEST] or not leader["episode_judged"]
                leader["episode_judged"] |= result["episode"] >= ledger[OLDEST]
            claim += 1
        if added < len(fresh):
            records[ledger[NEXT] % len(records)] = fresh[added]
            _link_newest(records, heads, ledger)
    return numbers, first


@inner
def _link_newest(records: Any, heads: Any, ledger: Any) -> None:
    """Put the result at the head of its chain, in place of an earlier one with its key."""
    link = newest = records[ledger[NEXT] % len(records)]
    bucket = newest["key"] & np.uint64(len(heads) - 1)
    newest["older"], heads[bucket] = heads[bucket], ledger[NEXT]
    ledger[NEXT] += 1
    ledger[PENDING] += not newest["settled"]
    while link["older"] >= ledger[OLDEST]:
        older = records[link["older"] % len(records)]
        if older["key"] == newest["key"]:
            link["older"] = older["older"]
            _give_up(older, ledger)
            return
        link = older


@compiled
def _find(records: Any, heads: Any, oldest: Any, key: Any) -> int:
    number: int = heads[key & np.uint64(len(heads) - 1)]
    while number >= oldest and records[number % len(records)]["key"] != key:
        number = records[number % len(records)]["older"]
    return number if number >= oldest else 0


@compiled
def _expire(records: Any, ledger: Any, before_number: int, before_time: float) -> None:
    while ledger[OLDEST] < ledger[NEXT]:
        oldest = records[ledger[OLDEST] % len(records)]
        if ledger[OLDEST] >= before_number and oldest["time"] >= before_time:
            return
        _give_up(oldest, ledger)
        ledger[OLDEST] += 1


@inner
def _give_up(result: Any, ledger: Any) -> None:
    if not result["settled"]:
        result["settled"] = True
        ledger[PENDING] -= 1
        ledger[EXPIRED] += 1
