"""Which models the daemon has, and in what role."""

from collections.abc import Container
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

from osnnd.model import Model


@dataclass(frozen=True)
class State:
    """Models are named by id."""

    lineage: tuple[str, ...] = ()  # the active model is last; rollback walks towards the first
    shadow: str | None = None
    configured: str | None = None  # what the configured file held when it was last read
    configured_path: str | None = None
    epoch: int = 0  # rises whenever the drift baselines must be learnt anew
    unsaved: frozenset[str] = frozenset()  # made by edits, and in no file of the user's
    erased: bytes = b""  # fingerprints by which erased classes are known again
    next_row_id: int = 0  # no model has had this one or a later, so a rollback reuses none

    @property
    def active(self) -> str | None:
        return self.lineage[-1] if self.lineage else None

    @property
    def models(self) -> set[str]:
        return {*self.lineage, *filter(None, [self.shadow])}

    @property
    def has_unsaved_edits(self) -> bool:
        return self.active in self.unsaved

    def serving(self, model: Model) -> Self:
        return self if model.id == self.active else replace(self, lineage=(*self.lineage, model.id))

    def edited(self, model: Model) -> Self:
        """An edit may lead back to a model that the user has."""
        new = {model.id} - {*self.lineage, self.configured}
        return replace(self.serving(model), unsaved=self.unsaved | new)

    def saved(self, model_id: str) -> Self:
        return replace(self, unsaved=self.unsaved - {model_id})

    def only(self, kept: Container[str | None]) -> Self:
        lineage = tuple(same for same, _ in groupby(m for m in self.lineage if m in kept))
        return replace(self, lineage=lineage, shadow=self.shadow if self.shadow in kept else None)
