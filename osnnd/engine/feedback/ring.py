"""The latest results in a ring, with a hash index from source and id to the newest of each.

Results are numbered from 1. Each bucket heads a chain of ever older numbers, and a number below
the ring's oldest ends it. So nothing is ever deleted or rehashed, and no step takes long.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from osnnd.core.jit import compiled, inner
from osnnd.core.rules.local import HEAVIEST_ROWS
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
        ("score", "<f8"),  # this and the heavy rows only under a rule that weighs the nearest rows
        ("heavy_rows", "<i4", HEAVIEST_ROWS),  # their row ids
        ("row", "<i4"),  # its row id, as is the next
        ("other_row", "<i4"),
        ("code", "<i4"),
        ("other_code", "<i4"),
        ("answer", "<i4"),
        ("model", "<i4"),
        ("truth", "<i4"),  # the class's code, or a `stranger_code`
        ("slot", "u1"),  # of its source
        ("settled", "?"),  # it no longer waits for truth
        ("episode_judged", "?"),
        ("judgement", "u1"),  # the flags below
        ("heavy_weights", "i1", HEAVIEST_ROWS),  # in hundredths
    ],
    align=True,
)
JUDGED, WAS_RIGHT, COUNTED = 1, 2, 4  # it has a truth; the answer fits it; alarms counted it
_IN_THIS_BLOCK = 8  # set from `add` until `judge` ends
OLDEST, NEXT, PENDING, EXPIRED = range(4)  # the places in `Ring.ledger`


class Judged(NamedTuple):
    """What became of some truths."""

    stands: Mask  # it is the last here for its result, and no repeat of the truth before them
    replaces: Ints  # the flags of the earlier truth that it takes the place of, or 0
    earlier: Ints  # that truth
    corrected: int  # how many differed from the truth before them


class Ring:
    """Records by their numbers, from `ledger[OLDEST]` up to `ledger[NEXT]`."""

    def __init__(self, capacity: int) -> None:
        # Zeroed memory costs nothing until it is used.
        self._records = np.zeros(capacity, RECORD)
        self._heads = np.zeros(1 << capacity.bit_length(), np.int64)
        self.ledger = np.array([1, 1, 0, 0], np.int64)

    def add(self, fresh: Records, claims: Keys, after: Ints, exact: Ints) -> Ints:
        """Add results, and settle the result of each claimed key once `after` of them are in.

        That is the newest with the key, unless the claim has a number in `exact`.
        Returns each claim's result number, or 0 if there is none.
        """
        return _add(self._records, self._heads, self.ledger, fresh, claims, after, exact)

    def judge(self, numbers: Ints, truths: Ints, right: Mask) -> Judged:
        """Note the truths of results that have been claimed, in order."""
        return Judged(*_judge(self._records, self.ledger[OLDEST], numbers, truths, right))

    def reopen(self, number: int) -> None:
        """Make a result that has a truth wait for one again."""
        result = self._records[number % len(self._records)]
        if result["judgement"] & COUNTED and result["episode"] >= self.ledger[OLDEST]:
            self._records["episode_judged"][result["episode"] % len(self._records)] = False
        result["settled"], result["judgement"] = False, 0
        self.ledger[PENDING] += 1

    def find(self, keys: Keys, exact: Ints) -> Ints:
        return _find_all(self._records, self._heads, self.ledger, keys, exact)

    def expire(self, before_number: int, before_time: float = -np.inf) -> None:
        _expire(self._records, self.ledger, before_number, before_time)

    def take(self, numbers: Ints) -> Records:
        return self._records.take(numbers % len(self._records))

    def column(self, name: str, numbers: Ints) -> Any:
        return self._records[name][numbers % len(self._records)]

    def run(self, first: int, end: int) -> Records:
        """A copy of consecutive records. Copied as bytes, it is many times faster."""
        rows = self._records.view(np.uint8).reshape(-1, RECORD.itemsize)
        head = rows[first % len(rows) :][: end - first]
        return np.concatenate([head, rows[: end - first - len(head)]]).ravel().view(RECORD)


def keys_of(runs: list[tuple[str, int]], ids: list[Id]) -> Keys:
    """A 64-bit hash of each source and id. A million keys collide once in 10^13 look-ups."""
    texts = [source for source, _ in runs]
    texts += map(as_text if float in set(map(type, ids)) else str, ids)
    characters = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return _hash_all(characters, lengths, np.array([size for _, size in runs], np.int64))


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
    records: Any, heads: Any, ledger: Any, fresh: Any, claims: Any, after: Any, exact: Any
) -> Ints:
    numbers, claim = np.zeros(len(claims), np.int64), 0
    for added in range(len(fresh) + 1):
        while claim < len(claims) and after[claim] == added:
            number = _find(records, heads, ledger, claims[claim], exact[claim])
            result = records[number % len(records)]
            if number and not result["settled"]:
                result["settled"], result["judgement"] = True, _IN_THIS_BLOCK
                ledger[PENDING] -= 1
            elif number and exact[claim] and not result["judgement"]:  # its id was used again
                result["judgement"] = _IN_THIS_BLOCK
            # A result that format version 1 stored as settled lacks its truth, so that stays.
            numbers[claim] = number if result["judgement"] else 0
            claim += 1
        if added < len(fresh):
            records[ledger[NEXT] % len(records)] = fresh[added]
            _link_newest(records, heads, ledger)
    return numbers


@compiled
def _judge(
    records: Any, oldest: int, numbers: Any, truths: Any, right: Any
) -> tuple[Mask, Ints, Ints, int]:
    stands, corrected = np.zeros(len(numbers), np.bool_), 0
    replaces, earlier = np.zeros(len(numbers), np.int64), np.zeros(len(numbers), np.int64)
    for i, number in enumerate(numbers):  # before any record changes
        result = records[number % len(records)]
        earlier[i] = result["truth"]
        replaces[i] = result["judgement"] if result["judgement"] & JUDGED else 0
    for i, number in enumerate(numbers):
        result = records[number % len(records)]
        if result["judgement"] & JUDGED:
            corrected += result["truth"] != truths[i]
        elif _is_first_of_episode(records, oldest, result):
            result["judgement"] |= COUNTED
        result["truth"] = truths[i]
        result["judgement"] &= COUNTED
        result["judgement"] |= JUDGED | _IN_THIS_BLOCK | WAS_RIGHT * right[i]
    for i in range(len(numbers) - 1, -1, -1):
        result = records[numbers[i] % len(records)]
        is_last = result["judgement"] & _IN_THIS_BLOCK > 0
        result["judgement"] &= ~_IN_THIS_BLOCK
        stands[i] = is_last and (replaces[i] != result["judgement"] or earlier[i] != truths[i])
        replaces[i] *= stands[i]
    return stands, replaces, earlier, corrected


@inner
def _is_first_of_episode(records: Any, oldest: int, result: Any) -> bool:
    if result["episode"] < oldest:
        return True
    leader = records[result["episode"] % len(records)]
    first, leader["episode_judged"] = not leader["episode_judged"], True
    return first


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
def _find_all(records: Any, heads: Any, ledger: Any, keys: Any, exact: Any) -> Ints:
    numbers = np.empty(len(keys), np.int64)
    for i, key in enumerate(keys):
        numbers[i] = _find(records, heads, ledger, key, exact[i])
    return numbers


@inner
def _find(records: Any, heads: Any, ledger: Any, key: Any, exact: int) -> int:
    oldest = ledger[OLDEST]
    if exact:  # after a crash the number may have been used again, so the key must fit too
        is_here = oldest <= exact < ledger[NEXT] and records[exact % len(records)]["key"] == key
        return exact if is_here else 0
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
