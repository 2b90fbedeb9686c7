"""A data set under study, and its random divisions into known and unknown classes.

A draw depends only on the seed, the set, the number of known classes and its own number. So
methods meet the same draws whether or not they are run together.
"""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from osnnd.core.sampling import places_in_class
from osnnd.core.transforms import Scaling
from osnnd.core.types import Floats, Ints, Mask
from osnnd.errors import Refused, listing
from osnnd.study.splits import Split, codes_among, halve
from osnnd.study.tuning import as_codes


@dataclass(frozen=True, eq=False)
class Draw:
    """One random choice of known classes, training rows and test rows."""

    known: Ints  # class codes, sorted
    unknown: Ints  # the others, in the order in which they join the test
    training: Ints
    testing: Ints
    seed: int  # for the methods' own choices


@dataclass(frozen=True, eq=False)
class StudySet:
    """A labelled data set, with what is needed to draw from it."""

    name: str
    vectors: NDArray[Any]
    scaling: Scaling | None  # one for all draws, as in the OSNN paper; it has seen the test rows
    classes: list[str]
    codes: Ints
    trainable: Ints  # the classes that may be drawn as known
    groups: Ints | None
    parts: Split | None  # the set's own training and test rows, if it has them
    notes: list[str]

    @classmethod
    def of(
        cls,
        name: str,
        vectors: NDArray[Any],
        labels: Sequence[str],
        scaling: Scaling | None = None,
        split: Sequence[str] | None = None,
        groups: Sequence[str] | None = None,
        unknown_labels: Collection[str] = (),
    ) -> Self:
        classes = sorted(set(labels))
        codes, notes = _coded(labels), list[str]()
        group_codes = None if groups is None else _coded(groups)
        parts = None if split is None else _own_parts(name, split, group_codes, notes)
        if parts is None:
            can_train = np.bincount(codes) >= 2
        else:
            can_train = np.isin(np.arange(len(classes)), codes[parts.train])
        is_unknown = np.array([label in unknown_labels for label in classes])
        for reason, chosen in (
            ("by its label", is_unknown),
            ("for want of training rows", ~can_train & ~is_unknown),
        ):
            if names := [classes[code] for code in np.flatnonzero(chosen)]:
                notes.append(f"{name}: always unknown, {reason}: {listing(names)}.")
        trainable = np.flatnonzero(can_train & ~is_unknown)
        return cls(name, vectors, scaling, classes, codes, trainable, group_codes, parts, notes)

    def draw(
        self,
        seed: int,
        known_count: int,
        number: int,
        train_rows: int | None = None,
        test_rows: int | None = None,
    ) -> Draw:
        """Draw number `number`. `train_rows` and `test_rows` limit the rows of each class."""
        random = np.random.default_rng([seed, known_count, number])
        of_classes, of_rows, of_methods = random.spawn(3)
        order = of_classes.permutation(self.trainable)
        known = np.sort(order[:known_count])
        never_known = np.setdiff1d(np.arange(len(self.classes)), self.trainable)
        training, testing = self.parts or halve(self.codes, known, self.groups, of_rows)
        training = training[np.isin(self.codes[training], known)]
        return Draw(
            known=known,
            unknown=np.concatenate([order[known_count:], of_classes.permutation(never_known)]),
            training=self._capped(training, train_rows, of_rows),
            testing=self._capped(testing, test_rows, of_rows),
            seed=int(of_methods.integers(2**31)),
        )

    def scaled(self, rows: Ints, of_draw: Scaling | None = None) -> Floats:
        chosen, scaling = self.vectors[rows], self.scaling or of_draw
        return chosen if scaling is None else scaling.apply(chosen)

    def truth(self, rows: Ints, known: Ints) -> Ints:
        """Each row's index among the known classes, or `NONE`."""
        return codes_among(self.codes[rows], known)

    def summary(self) -> str:
        rows, dim = self.vectors.shape
        classes = f"{len(self.classes):,} classes: {listing(self.classes)}"
        return f"{self.name}, {rows:,} rows of {dim:,} features, {classes}"

    def fingerprint(self) -> str:
        """A hash that differs between sets that could give different results."""
        scaling = (self.scaling.offset, self.scaling.divisor) if self.scaling else ()
        arrays = (
            self.vectors,
            self.codes,
            self.trainable,
            self.groups,
            *(self.parts or ()),
            *scaling,
        )
        digest = hashlib.sha256(json.dumps(self.classes).encode())
        for array in arrays:
            digest.update(b"none" if array is None else f"{array.dtype}{array.shape}".encode())
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def _capped(self, rows: Ints, most: int | None, random: np.random.Generator) -> Ints:
        """At most `most` random rows of each class."""
        if most is None:
            return rows
        return rows[places_in_class(self.codes[rows], random.permutation(len(rows))) < most]


def _coded(texts: Sequence[str]) -> Ints:
    return as_codes(np.array(texts, dtype=object))


def _own_parts(name: str, split: Sequence[str], groups: Ints | None, notes: list[str]) -> Split:
    words = np.array([word.strip().lower() for word in split], dtype=object)
    is_training: Mask = words == "train"
    is_testing: Mask = words == "test"
    if not (is_training.any() and is_testing.any()):
        raise Refused(
            "bad_data",
            f"{name}: the split column must mark some rows train and some test, but it holds "
            f"{listing(sorted(set(split)))}. Name another column, or leave --split out.",
        )
    if groups is not None:
        is_leaking = is_testing & np.isin(groups, groups[is_training])
        is_testing &= ~is_leaking
        if not is_testing.any():
            raise Refused(
                "bad_data",
                f"{name}: every test row shares its group with a training row. "
                "Leave out --split, to divide by group.",
            )
        if count := int(is_leaking.sum()):
            notes.append(f"{name}: left out {count:,} test rows whose group is also in training.")
    return Split(np.flatnonzero(is_training), np.flatnonzero(is_testing))
