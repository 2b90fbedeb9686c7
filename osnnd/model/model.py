"""A model: training rows, their classes and a threshold. It never changes once made."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from osnnd.core.gallery import Gallery
from osnnd.core.neighbours import Neighbours
from osnnd.core.types import Floats, Ints, Progress
from osnnd.errors import Refused
from osnnd.model.description import Description
from osnnd.model.scaling import Scaling


class Answers(NamedTuple):
    """One entry a vector. `label` is None for unknown, and `nearest` if nothing was matched."""

    labels: list[str | None]
    nearest: list[str | None]
    ratios: list[float]
    distances: list[float]


@dataclass(frozen=True, eq=False)
class Model:
    about: Description
    rows: Floats  # as the user gave them, before scaling
    codes: Ints  # each row's place in `about.classes`
    scaling: Scaling | None
    fitted_at: int  # Unix seconds; not part of the id

    @cached_property
    def id(self) -> str:
        digest = hashlib.sha256(self.about.canonical())
        for array in self.arrays():
            digest.update(array.data)
        return digest.hexdigest()[:16]

    @cached_property
    def gallery(self) -> Gallery:
        """Built on first use, which is slow for a large model."""
        try:
            return Gallery(self.scaled(self.rows), self.codes, self.about.metric)
        except ValueError as error:
            raise Refused("bad_model", str(error)) from error

    @cached_property
    def code_of(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.about.classes)}

    def arrays(self) -> list[NDArray[Any]]:
        """The arrays in the order and byte layout of the file."""
        stored = [(self.rows, self.about.dtype), (self.codes, "<i4")]
        if self.scaling:
            stored += [(self.scaling.offset, "<f8"), (self.scaling.divisor, "<f8")]
        return [np.ascontiguousarray(array, dtype) for array, dtype in stored]

    def input_facts(self) -> dict[str, Any]:
        """What a sender needs to know to make vectors for it."""
        return self.about.model_dump(include={"dim", "embedder", "features", "index_base"})

    def takes_input_of(self, other: "Model") -> bool:
        return (self.about.dim, self.about.embedder) == (other.about.dim, other.about.embedder)

    def scaled(self, vectors: Floats) -> Floats:
        return self.scaling.apply(vectors) if self.scaling else vectors

    def search(
        self, vectors: Floats, progress: Progress | None = None, threads: int = 1
    ) -> Neighbours:
        return self.gallery.search(self.scaled(vectors), progress=progress, threads=threads)

    def answer(self, found: Neighbours) -> Answers:
        return Answers(
            self._names.take(found.answers(self.about.threshold)).tolist(),
            self._names.take(found.code).tolist(),
            found.ratio.tolist(),
            found.distance.tolist(),
        )

    def why_unmatched(self, vector: Floats) -> Refused:
        """Why `search` found no neighbour for this vector."""
        if not np.isfinite(vector).all():
            return Refused("not_finite", "x holds NaN or infinity. Send finite numbers only.")
        if not np.isfinite(self.scaled(vector)).all():
            return Refused("not_finite", "x overflows when scaled. Check the sender's units.")
        return Refused(
            "zero_vector", "x is zero, so it has no direction for cosine. Check the extractor."
        )

    def summary(self) -> dict[str, Any]:
        """What `fit` and `inspect` report."""
        return {
            "model": self.id,
            **self.about.model_dump(mode="json", exclude={"dtype", "ratios"}),
            "class_rows": np.bincount(self.codes).tolist(),
            "fitted_at": datetime.fromtimestamp(self.fitted_at, UTC).isoformat(),
        }

    @cached_property
    def _names(self) -> NDArray[np.object_]:
        """Class names by code, then None, which `NONE` indexes."""
        return np.array([*self.about.classes, None], dtype=object)
