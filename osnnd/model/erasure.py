"""Find an erased class wherever it is, and know it again later, without keeping any of it.

Classes are renamed and merged, so a class is found by its vectors as well as by its name. Both are
compared as marks: 64-bit hashes, from which neither can be read back.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from osnnd.core.types import NONE, Floats, Ints
from osnnd.errors import Refused, listing
from osnnd.model.model import Model

Marks: TypeAlias = NDArray[np.uint64]

_MARK = np.dtype("<u8")
_ROWS_REMEMBERED = 16  # of each erased class
_MOST_REMEMBERED = 200_000  # marks in all: those of the last 10,000 erasures or more
_CHUNK_CELLS = 1 << 16
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Outline:
    """Which vectors a model holds under which name, in a few bytes a row."""

    id: str
    classes: tuple[str, ...]
    codes: Ints
    rows: Marks

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(model.id, model.about.classes, model.codes, row_marks(model.rows))

    def rows_of(self, name: str) -> Marks:
        code = self.classes.index(name) if name in self.classes else NONE
        return self.rows.compress(self.codes == code)

    def holders(self, rows: Marks, share: float = 0.0) -> list[str]:
        """The classes of which more than this share is among the rows."""
        held = np.bincount(self.codes, np.isin(self.rows, rows)) > share * np.bincount(self.codes)
        return [self.classes[code] for code in np.flatnonzero(held).tolist()]


@dataclass(frozen=True, eq=False)
class Erasure:
    name: str
    rows: Marks  # the class's vectors in any of the models
    clean: frozenset[str]  # the ids of the models that hold nothing of it
    copies_in: list[str]  # other classes of the active model that have one of the same vectors
    to_remember: Marks


def trace(name: str, active: Outline, others: Sequence[Outline]) -> Erasure | None:
    """None if no model has such a class."""
    models, own = [active, *others], active.rows_of(name)
    if not len(rows := np.unique(np.concatenate([model.rows_of(name) for model in models]))):
        return None
    if not len(own) and (heirs := active.holders(rows)):
        raise Refused(
            "not_found",
            f"The model has no class {name!r} now; its vectors are in {listing(map(repr, heirs))}. "
            "Erase that instead.",
        )
    # An earlier class of this name may live on under another, and is not to be touched.
    rows = np.union1d(own, np.setdiff1d(rows, active.rows))
    clean = [m.id for m in models if name not in m.classes and not m.holders(rows)]
    names = {name, *(former for model in others for former in model.holders(rows, share=0.5))}
    copies_in = [other for other in active.holders(rows) if other != name]
    remembered = np.concatenate([_name_marks(sorted(names)), rows[:_ROWS_REMEMBERED]])
    return Erasure(name, rows, frozenset(clean), copies_in, remembered)


def remember(erased: bytes, erasure: Erasure) -> bytes:
    marks = erased + erasure.to_remember.astype(_MARK).tobytes()
    return marks[-_MOST_REMEMBERED * _MARK.itemsize :]


def require_nothing_erased(erased: bytes, model: Model, active: Model | None) -> None:
    """Refuse a model that would bring back what was erased, unless that is back already."""
    if not (marks := np.frombuffer(erased, _MARK)).size:
        return
    if active:
        marks = np.setdiff1d(marks, np.r_[row_marks(active.rows), _name_marks(active.code_of)])
    named = np.isin(_name_marks(model.about.classes), marks)
    back = {*np.array(model.about.classes, object)[named], *Outline.of(model).holders(marks)}
    if back:
        raise Refused(
            "erased",
            f"The model has {listing(map(repr, sorted(back)))}, which was erased here. "
            "Fit it without that, or use --force to bring it back.",
        )


@np.errstate(over="ignore", under="ignore")
def row_marks(rows: Floats) -> Marks:
    """The same for a vector whether it came as float32 or float64."""
    marks, step = np.empty(len(rows), np.uint64), max(1, _CHUNK_CELLS // rows.shape[1])
    columns = np.arange(1, rows.shape[1] + 1, dtype=np.uint64) << np.uint64(32)
    for start in range(0, len(rows), step):
        narrow = rows[start : start + step].astype(np.float32) + np.float32(0)  # -0 becomes 0
        cells = narrow.view(np.uint32) | columns
        for _ in range(2):
            cells *= _ODD
            cells ^= cells >> np.uint64(29)
        marks[start : start + step] = cells.sum(axis=1)
    return marks


def _name_marks(names: Iterable[str]) -> Marks:
    digests = (hashlib.sha256(name.encode()).digest()[: _MARK.itemsize] for name in names)
    return np.frombuffer(b"".join(digests), _MARK)
