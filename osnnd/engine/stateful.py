"""What every part of the engine that outlives a block must do: follow edits, and be saved."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from osnnd.core.types import Floats
from osnnd.model import Model
from osnnd.model.edits.erasure import Erasure
from osnnd.model.fingerprints import FingerprintedNames
from osnnd.model.learning import Learnt
from osnnd.model.segment import Note
from osnnd.wire.fields import Named, Sighting


@dataclass(frozen=True, eq=False)
class Picked:
    """A copy of the buffered vectors that an enrolment names, which another thread may use."""

    vectors: Floats
    names: list[Named]
    serials: list[int]  # of those that are in the pool
    groups: list[str]
    notes: list[Note]
    sightings: Collection[Sighting] = ()
    left_out: Collection[Sighting] = ()  # by `exclude`
    episodes: Collection[int] = ()  # the numbers of the named tracks' first results


@dataclass(frozen=True)
class Edit:
    """What a change did to the classes, which the new model alone does not show."""

    renamed: Mapping[str, str] = field(default_factory=dict)
    enrolled: Picked | None = None
    enrolled_as: str = ""
    erased: Erasure | None = None
    learnt: Learnt | None = None  # if that has changed
    learnt_through: int = 0  # the last serial of the truths that it has taken in


class Stateful(Protocol):
    """It is saved as a snapshot and the changes after it.

    What it returns shares nothing with its live state, so another thread may write it.
    """

    def on_edit(self, model: Model, edit: Edit, erased: FingerprintedNames) -> dict[str, Any]:
        """Follow a new active model, and forget what is erased. Returns keys for the reply."""

    def snapshot(self) -> dict[str, Any]: ...

    def changes(self, now: float) -> dict[str, Any] | None:
        """Since `mark_saved`. Empty if there is none; None if only a new snapshot will do."""

    def mark_saved(self, whole: bool) -> None: ...

    def restore(self, saved: list[dict[str, Any]], now: float) -> None:
        """Take a snapshot and its later changes, before any input."""
