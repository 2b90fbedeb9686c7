"""A model's rows: segments, and the class that each of their rows has in this model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from osnnd.core.joined import Gaps, Rows, joined
from osnnd.core.rows import compact_copy
from osnnd.core.types import NONE, Ints
from osnnd.model.fingerprints import Fingerprints, mixed
from osnnd.model.segment import Note, Segment

SMALL_BYTES = 2 << 20
"""Up to this size, writing all the rows again costs less than keeping track of segments."""

_MOST_SMALL_SEGMENTS = 8
_SHARE_BESIDE_THE_BASE = 1 / 16  # of rows that were added or removed since it was written
_CHUNK_ROWS = 1 << 16


@dataclass(frozen=True, eq=False)
class RowTable:
    """It reads as the rows that are not removed, in the order of their ids."""

    segments: tuple[Segment, ...]
    classes: Ints  # for each row of each segment; `NONE` if it is removed

    @classmethod
    def of(cls, segment: Segment) -> Self:
        return cls((segment,), segment.codes)

    def __len__(self) -> int:
        return len(self.classes) - len(self.gaps)

    @cached_property
    def gaps(self) -> Gaps:
        return Gaps(np.flatnonzero(self.classes == NONE))

    @cached_property
    def starts(self) -> list[int]:
        """The place of each segment's first row, and then their count."""
        return [0, *np.cumsum([len(segment) for segment in self.segments]).tolist()]

    @cached_property
    def codes(self) -> Ints:
        return self._without_gaps([self.classes])

    @cached_property
    def vectors(self) -> Rows:
        return self.view("vectors")

    @cached_property
    def row_ids(self) -> Ints:
        return self.column("row_ids")

    @cached_property
    def groups(self) -> Ints | None:
        return None if self.segments[0].groups is None else self.column("groups")

    @property
    def fingerprints(self) -> Fingerprints:
        return self.column("fingerprints")

    @property
    def nbytes(self) -> int:
        """Of the vectors and the notes, with those of removed rows."""
        return sum(segment.nbytes for segment in self.segments)

    @property
    def is_small(self) -> bool:
        return self.nbytes <= SMALL_BYTES

    def column(self, name: str) -> NDArray[Any]:
        return self._without_gaps([getattr(segment, name) for segment in self.segments])

    def view(self, name: str) -> Rows:
        """A column of which only the rows that are asked for are copied."""
        return joined([getattr(segment, name) for segment in self.segments], self.gaps)

    def notes(self, rows: Ints) -> Iterator[Note]:
        places = self.gaps.places_of(rows)
        owners = np.searchsorted(self.starts, places, "right") - 1
        for owner, place in zip(owners.tolist(), places.tolist(), strict=True):
            yield self.segments[owner].note(place - self.starts[owner])

    def by_segment(self) -> Iterator[tuple[Segment, Ints]]:
        """Each segment, with its rows' classes."""
        for segment, start in zip(self.segments, self.starts, strict=False):
            yield segment, self.classes[start : start + len(segment)]

    def digest(self, class_count: int) -> int:
        """A hash of the rows and their classes. It is a sum, so it ignores how they are cut."""
        weights = np.append(mixed(np.arange(1, class_count + 1, dtype=np.uint64)) | 1, np.uint64(0))
        total = 0
        for segment, classes in self.by_segment():
            for start in range(0, len(segment), _CHUNK_ROWS):
                part = slice(start, start + _CHUNK_ROWS)
                total += int(weights.take(classes[part]) @ segment.digests[part])
        return total % 2**64

    # Edits

    def with_classes(self, successors: Ints) -> Self:
        """Each class under its new code. The rows of one that has `NONE` are removed."""
        if np.array_equal(successors, np.arange(len(successors))):
            return self
        table = np.append(successors, NONE).astype(np.int32)
        return replace(self, classes=table.take(self.classes))

    def with_class_at(self, rows: Ints, code: int) -> Self:
        classes = self.classes.copy()
        classes[self.gaps.places_of(rows)] = code
        return replace(self, classes=classes)

    def with_segment(self, segment: Segment) -> Self:
        return type(self)((*self.segments, segment), np.concatenate([self.classes, segment.codes]))

    def joined(self, first: int = 0, end: int | None = None) -> Self:
        """With these segments as one, less their removed rows. Many vectors are not yet copied."""
        end = len(self.segments) if end is None else end
        start, stop = self.starts[first], self.starts[end]
        segment = type(self)(self.segments[first:end], self.classes[start:stop]).as_segment()
        if segment.nbytes <= SMALL_BYTES:  # which may never be stored, and must not keep the others
            segment = replace(segment, vectors=segment.vectors[:])
        classes = np.concatenate([self.classes[:start], segment.codes, self.classes[stop:]])
        return type(self)((*self.segments[:first], segment, *self.segments[end:]), classes)

    def without_removed(self) -> Self:
        """With each segment that has a removed row made anew, so that those can leave the disk."""
        table = self
        owners = np.searchsorted(self.starts, self.gaps.places, "right") - 1
        for owner in np.unique(owners).tolist():
            table = table.joined(owner, owner + 1)
        return replace(table, segments=tuple(filter(len, table.segments)) or table.segments[:1])

    def compact(self) -> Self:
        """One segment in memory, in float32 if that loses nothing."""
        segment = self.as_segment()
        vectors = compact_copy(segment.vectors[:], copy=False)
        return self.of(replace(segment, vectors=vectors))

    def first_to_join(self) -> int | None:
        """From which segment on they should be joined, if it is time for that.

        A segment is joined only to others that are together as large, so each row is written
        again only a few times.
        """
        sizes = [len(segment) for segment in self.segments]
        if sum(sizes[1:]) + len(self.gaps) > _SHARE_BESIDE_THE_BASE * sizes[0]:
            return 0
        first = next((i for i in range(1, len(sizes)) if sizes[i] <= sum(sizes[i + 1 :])), None)
        return first if first and len(sizes) - first > _MOST_SMALL_SEGMENTS else None

    def as_segment(self) -> Segment:
        """The rows that are not removed. Their vectors stay where they are."""
        if len(self.segments) == 1 and self.classes is self.segments[0].codes:
            return self.segments[0]
        lengths = self._without_gaps([np.diff(s.note_ends, prepend=0) for s in self.segments])
        notes = [piece for pair in self.by_segment() for piece in _kept_notes(*pair)]
        segment = Segment(
            self.vectors,
            self.codes,
            self.row_ids,
            self.column("added"),
            self.column("origins"),
            self.groups,
            np.cumsum(lengths),
            np.concatenate(notes),
        )
        if not self.is_small:  # hashing them again would take longer than all the rest
            vars(segment).update(fingerprints=self.fingerprints, digests=self.column("digests"))
        return segment

    def _without_gaps(self, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        whole = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
        return whole[self.classes != NONE] if self.gaps else whole


def _kept_notes(segment: Segment, classes: Ints) -> Iterable[NDArray[np.uint8]]:
    removed = np.flatnonzero(classes == NONE) if len(segment.notes) else np.empty(0, int)
    starts = [0, *segment.note_ends[removed].tolist()]
    ends = [*np.append(0, segment.note_ends)[removed].tolist(), len(segment.notes)]
    return (segment.notes[start:end] for start, end in zip(starts, ends, strict=True))
