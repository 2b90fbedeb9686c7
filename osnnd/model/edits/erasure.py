"""Find an erased class wherever it is, and recognise it later, without keeping any of it.

Classes are renamed and merged, so a class is found by its vectors as well as by its name. Both are
compared by their fingerprints.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from osnnd.core.sampling import evenly
from osnnd.core.types import NONE, Floats, Ints
from osnnd.errors import Refused, listing
from osnnd.model.fingerprints import FINGERPRINT, Fingerprints, name_fingerprints, row_fingerprints
from osnnd.model.model import Model
from osnnd.model.space import are_usable
from osnnd.names import codes_by_name, normal_name

_ROWS_REMEMBERED = 16  # of each erased class
_ROWS_SAMPLED = 128
_MOST_REMEMBERED = 200_000  # fingerprints in all: those of the last 10,000 erasures or more


@dataclass(frozen=True, eq=False)
class Outline:
    """Which vectors a model holds under which name, in a few bytes a row."""

    id: str
    classes: tuple[str, ...]
    codes: Ints
    rows: Fingerprints
    embedder: str | None
    sample: Floats  # of the vectors of the class that is sought
    has_unnamed_rows: bool  # negatives, or removed rows still in its segments; they may be anyone's

    @classmethod
    def of(cls, model: Model, sought: str = "") -> Self:
        header, its = model.header, np.flatnonzero(model.codes == model.code_of.get(sought, NONE))
        sample = model.rows[its[evenly(len(its), _ROWS_SAMPLED)]]
        columns = model.codes, model.table.fingerprints
        has_unnamed_rows = bool(model.table.gaps) or header.negatives
        return cls(model.id, header.classes, *columns, header.embedder, sample, has_unnamed_rows)

    def rows_of(self, name: str) -> Fingerprints:
        code = self.classes.index(name) if name in self.classes else NONE
        return self.rows.compress(self.codes == code)

    def is_free_of(self, rows: Fingerprints) -> bool:
        return not (self.has_unnamed_rows or self.holders(rows))

    def holders(self, rows: Fingerprints, share: float = 0.0) -> list[str]:
        """The classes of which more than this share is among the rows."""
        held = np.bincount(self.codes, np.isin(self.rows, rows)) > share * np.bincount(self.codes)
        return [self.classes[code] for code in np.flatnonzero(held).tolist()]


@dataclass(frozen=True, eq=False)
class Erasure:
    """What is to be erased of one class, traced through all the stored models."""

    name: str  # empty if only some rows are erased
    rows: Fingerprints  # the class's vectors in any of the models
    clean: frozenset[str]  # the ids of the models that hold nothing of it
    copies_in: list[str]  # other classes of the active model that have one of the same vectors
    to_remember: Fingerprints
    samples: list[tuple[str | None, Floats]]  # some of its vectors in other models, by embedder

    def former_rows(self, model: Model) -> Floats:
        """Those of the samples that this model can measure."""
        kind = model.header.embedder, model.header.dim
        found = [rows for embedder, rows in self.samples if (embedder, rows.shape[1]) == kind]
        rows = np.unique(np.concatenate([model.rows[:0], *found]), axis=0)
        rows = rows[are_usable(model, rows)]
        return rows[evenly(len(rows), _ROWS_SAMPLED)]


def trace(name: str, active: Outline, others: Sequence[Outline]) -> Erasure | None:
    """Trace a class through the models. Returns None if none of them has it."""
    models, own = [active, *others], active.rows_of(name)
    if not len(rows := np.unique(np.concatenate([model.rows_of(name) for model in models]))):
        return None
    copies_in = [other for other in active.holders(rows) if other != name]
    if not len(own) and 2 * np.isin(rows, active.rows).sum() > len(rows):
        raise Refused(
            "not_found",
            f"The model has no class {name!r} now; most of its vectors are in "
            f"{listing(map(repr, copies_in))}. If that is the same class, erase that instead.",
        )
    names, traced = {name, normal_name(name)}, set[str]()
    while names != traced:  # rows may have been removed while the class had another name
        traced = set(names)
        held = np.concatenate([model.rows_of(former) for model in models for former in names])
        # An earlier class of such a name may live on under another, and is not to be touched.
        rows = np.union1d(own, np.setdiff1d(held, active.rows))
        names.update(former for model in others for former in model.holders(rows, share=0.5))
    clean = [m.id for m in models if name not in m.classes and m.is_free_of(rows)]
    if len(own):
        copies_in = [other for other in active.holders(rows) if other != name]
    remembered = np.concatenate([name_fingerprints(sorted(names)), rows[:_ROWS_REMEMBERED]])
    samples = [
        (m.embedder, m.sample[np.isin(row_fingerprints(m.sample), rows)])
        for m in others
        if len(m.sample)
    ]
    return Erasure(name, rows, frozenset(clean), copies_in, remembered, samples)


def of_name_alone(name: str, models: Sequence[Outline]) -> Erasure:
    """For a name that none of the models has, but that is held somewhere else."""
    rows = np.zeros(0, FINGERPRINT)
    clean = frozenset(model.id for model in models if model.is_free_of(rows))
    return Erasure(name, rows, clean, [], name_fingerprints([name]), [])


def of_rows(
    active: Model,
    rows: Ints,
    removed: Fingerprints,
    ending: Sequence[str],
    others: Sequence[Outline],
) -> Erasure:
    """For single rows, for some that were `removed` before, and for the classes that end."""
    fingerprints = active.table.fingerprints
    gone = np.union1d(fingerprints[rows], removed)
    holding = np.isin(fingerprints, gone)
    holding[rows] = False
    copies_in = [active.header.classes[code] for code in np.unique(active.codes[holding]).tolist()]
    clean = [m.id for m in others if m.is_free_of(gone) and not {*ending} & {*m.classes}]
    remembered = np.concatenate([name_fingerprints(ending), gone])
    return Erasure("", gone, frozenset(clean), copies_in, remembered, [])


def remember(erased: bytes, erasure: Erasure) -> bytes:
    fingerprints = erased + erasure.to_remember.astype(FINGERPRINT).tobytes()
    return fingerprints[-_MOST_REMEMBERED * FINGERPRINT.itemsize :]


def require_nothing_erased(erased: bytes, model: Model, active: Model | None) -> None:
    """Refuse a model that would bring back what was erased, unless that is back already."""
    if not (fingerprints := np.frombuffer(erased, FINGERPRINT)).size:
        return
    if active:
        fingerprints = np.setdiff1d(
            fingerprints,
            np.r_[
                active.table.fingerprints,
                name_fingerprints(codes_by_name(active.header.classes)),
            ],
        )
    named = np.isin(name_fingerprints(model.header.classes), fingerprints)
    named |= np.isin(name_fingerprints(map(normal_name, model.header.classes)), fingerprints)
    back = {
        *np.array(model.header.classes, object)[named],
        *Outline.of(model).holders(fingerprints),
    }
    if back:
        raise Refused(
            "erased",
            f"The model has what was erased here of {listing(map(repr, sorted(back)))}. "
            "Fit it without that, or use --force to bring it back.",
        )
