"""Several arrays that read as one, so that an edit need not copy the rows that it keeps."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from osnnd.core.types import Ints


class Gaps:
    """Where rows were removed. A row's place counts the gaps before it, and its number does not."""

    def __init__(self, places: Ints) -> None:
        self.places = places  # in rising order
        self._rows_before = places - np.arange(len(places))

    def __len__(self) -> int:
        return len(self.places)

    def places_of(self, rows: Ints) -> Ints:
        """`NONE` stays as it is, here and in `rows_of`."""
        return rows + np.searchsorted(self._rows_before, rows, "right") if len(self) else rows

    def rows_of(self, places: Ints) -> Ints:
        return places - np.searchsorted(self.places, places) if len(self) else places


class LazyRows(ABC):
    """Rows that are not one array. Indexing makes an array of those that it names."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    @abstractmethod
    def __getitem__(self, chosen: slice | NDArray[Any]) -> NDArray[Any]:
        """By a slice, a mask, or row numbers from 0."""


Rows: TypeAlias = NDArray[Any] | LazyRows


class Joined(LazyRows):
    """The rows of the arrays in turn, without the gaps."""

    def __init__(self, arrays: Sequence[Rows], gaps: Gaps) -> None:
        self._arrays, self._gaps = arrays, gaps
        self._starts = np.cumsum([0, *map(len, arrays)])
        self.dtype = np.result_type(*(array.dtype for array in arrays))
        self.shape = (int(self._starts[-1]) - len(gaps), *arrays[0].shape[1:])

    def __getitem__(self, chosen: slice | NDArray[Any]) -> NDArray[Any]:
        if isinstance(chosen, slice):
            chosen = np.arange(*chosen.indices(len(self)))
        places = self._gaps.places_of(np.flatnonzero(chosen) if chosen.dtype == bool else chosen)
        owners = np.searchsorted(self._starts, places, "right") - 1
        taken = np.empty((len(places), *self.shape[1:]), self.dtype)
        for owner in np.flatnonzero(np.bincount(owners)).tolist():
            its = np.flatnonzero(owners == owner)
            taken[its] = self._arrays[owner][places[its] - self._starts[owner]]
        return taken


def joined(arrays: Sequence[Rows], gaps: Gaps) -> Rows:
    """A lone array without gaps is returned as it is."""
    return arrays[0] if len(arrays) == 1 and not gaps else Joined(arrays, gaps)
