"""The models in service, and which of them sees a vector."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from osnnd.errors import Refused
from osnnd.model import Model
from osnnd.model.edits.classes import is_blank

_SHOWN = {"rule", "threshold", "threshold_source", "max_distance", "metric", "expected"}


@dataclass(frozen=True)
class ServedModels:
    """The active model, whose answers are published, and perhaps a shadow beside it."""

    active: Model
    shadow: Model | None = None

    @cached_property
    def is_blank(self) -> bool:
        """Whether nothing has been taught yet, so that vectors of any dimension are taken."""
        return is_blank(self.active)

    @property
    def models(self) -> list[Model]:
        return [self.active, self.shadow] if self.shadow else [self.active]

    @property
    def shadow_has_own_input(self) -> bool:
        """Whether it names another embedder, and so sees just the vectors that name it too."""
        return self.shadow is not None and self.shadow.header.embedder not in (
            None,
            self.active.header.embedder,
        )

    @property
    def shadow_mirrors(self) -> bool:
        """Whether it sees the active model's vectors."""
        return (
            self.shadow is not None
            and not (self.shadow_has_own_input or self.is_blank)
            and self.shadow.header.dim == self.active.header.dim
        )

    def facts(self) -> dict[str, Any]:
        """About the active model, for `status`."""
        return {
            "model": self.active.id,
            **self.active.input_facts(),
            **({"dim": None} if self.is_blank else {}),
            **self.active.header.model_dump(include=_SHOWN),
            "classes": self.active.classes,
            "needs": self.active.needs,
        }

    def succeeded_by(self, model: Model) -> "ServedModels":
        """With another active model. The shadow stays only if it still has something to show."""
        stays = self.shadow and self.shadow.id != model.id and model.takes_input_of(self.active)
        return ServedModels(model, self.shadow if stays else None)

    def model_for(self, embedder: str | None) -> Model | Refused:
        """The model for a message that names this embedder."""
        expected = self.active.header.embedder
        if embedder is None or embedder == expected:
            return self.active
        if self.shadow and embedder == self.shadow.header.embedder:
            return self.shadow
        fitted = f"on {expected!r}" if expected else "without --embedder"
        return Refused(
            "wrong_embedder",
            f"x comes from {embedder!r} but the model was fitted {fitted}. "
            "Send the model's embeddings, or load a model of this embedder.",
        )
