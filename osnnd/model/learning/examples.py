"""Vectors whose truth has come."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import msgpack
import numpy as np
from numpy.typing import NDArray

from osnnd.core.types import Floats, Ints, Mask

FACTS = np.dtype(
    [
        ("number", "<i8"),  # of its result
        ("serial", "<i8"),  # rises with the arrival of truths
        ("time", "<i8"),  # of its truth, in Unix seconds
        ("row_id", "<i4"),
        ("is_stranger", "?"),  # its truth names no class of the model
        ("is_unbiased", "?"),  # it was not picked for being doubtful
        ("is_comparable", "?"),  # it was answered while the present unlearnt model served
        ("was_right", "?"),
        ("is_contradicted", "?"),  # by its neighbours, so it is held back
        ("is_inside_another", "?"),  # deep in another class, so it is held back
        ("is_confirmed", "?"),  # by the operator, so it is never held back
    ]
)


@dataclass(frozen=True, eq=False)
class Examples:
    """Column by column, in the order in which their truths came. It never changes."""

    facts: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, FACTS))
    vectors: Floats = field(default_factory=lambda: np.zeros((0, 1)))
    names: Sequence[str] = ()  # the truths; empty for a stranger without a name
    notes: Sequence[Sequence[Any]] = ()  # each one's source, id and packed meta

    def __len__(self) -> int:
        return len(self.facts)

    @property
    def is_held_back(self) -> Mask:
        return np.asarray(self.facts["is_contradicted"] | self.facts["is_inside_another"])

    def take(self, kept: Ints | Mask | slice) -> Self:
        places = np.arange(len(self))[kept].tolist()
        names, notes = [self.names[at] for at in places], [self.notes[at] for at in places]
        return type(self)(self.facts[kept], self.vectors[kept], names, notes)

    def with_facts(self, **columns: Any) -> Self:
        facts = self.facts.copy()
        for name, column in columns.items():
            facts[name] = column
        return replace(self, facts=facts)

    def renamed(self, names: Mapping[str, str]) -> Self:
        return replace(self, names=list(map(names.get, self.names, self.names)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if not (parts := list(filter(len, parts))):
            return cls()
        return cls(
            np.concatenate([part.facts for part in parts]),
            np.concatenate([part.vectors for part in parts]),
            list(chain.from_iterable(part.names for part in parts)),
            list(chain.from_iterable(part.notes for part in parts)),
        )

    def stored(self) -> dict[str, Any]:
        texts = np.frombuffer(msgpack.packb([self.names, self.notes]), np.uint8)
        return {"facts": self.facts, "vectors": self.vectors, "texts": texts}

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["facts"], stored["vectors"], *msgpack.unpackb(stored["texts"].data))


def are_standing(facts: NDArray[np.void], corrected: Mapping[int, int]) -> Mask:
    """Which truths were not corrected later. `corrected` has the serials, by result number."""
    pairs = zip(facts["number"].tolist(), facts["serial"].tolist(), strict=True)
    return np.array([serial >= corrected.get(number, 0) for number, serial in pairs], bool)
