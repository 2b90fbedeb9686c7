"""A model: training rows, their classes and a rule. It never changes once made."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from osnnd.core.calibration.distance_limits import FEWEST_ROWS_ALONE
from osnnd.core.gallery import Gallery
from osnnd.core.joined import Rows
from osnnd.core.rows import chunks
from osnnd.core.rules import Rule
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.transforms import Normalising, Scaling, Transform, Whitening
from osnnd.core.types import NONE, Floats, Ints, Progress
from osnnd.errors import Refused
from osnnd.model.container import Typed, pieces
from osnnd.model.header import Header
from osnnd.model.indexing import Space, gallery_of
from osnnd.model.row_table import RowTable

_FACT_BYTES = 29  # for each row of a file, beside its vector and its note
_INTERNAL_FIELDS = (
    "dtype",
    "ratios",
    "next_row_id",
    "unassessed_rows",
    "threshold_without_negatives",
)


class Answers(NamedTuple):
    """The results for some vectors, with one entry each. A figure is None if no row gives it."""

    labels: list[str | None]  # None for unknown
    nearest: list[str | None]
    ratios: list[float | None]
    distances: list[float | None]
    scores: list[float | None]  # what the threshold is applied to
    reasons: list[str | None]  # for an unknown, "ambiguous" or "far"
    runners_up: list[str | None]  # for an ambiguous one, the second class


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that is needed to classify. Its `id` is a hash of all that, apart from times."""

    header: Header
    table: RowTable
    scaling: Scaling | None
    fitted_at: int  # Unix seconds
    whitening: Whitening | None = None  # applied after the scaling
    version_1_id: str | None = None  # which it keeps until it is edited
    unlearnt: "Model | None" = None  # the operator's model, if this one has learnt from truth
    make_gallery: "Callable[[Model, RowTable], Gallery] | None" = None
    """Set by a back end that holds the rows elsewhere. The models edited from this one keep it."""

    @property
    def base(self) -> "Model":
        """The model without what this daemon has learnt."""
        return self.unlearnt or self

    @property
    def classes(self) -> tuple[str, ...]:
        """Those that it can name. `header.classes` may begin with that of the negatives."""
        return self.header.classes[self.header.negatives :]

    @cached_property
    def id(self) -> str:
        if self.version_1_id:
            return self.version_1_id
        rows = self.table.digest(len(self.header.classes)).to_bytes(8, "little")
        return hashlib.sha256(self.header.canonical() + self.space.key + rows).hexdigest()[:16]

    @property
    def rows(self) -> Rows:
        """The vectors as the user gave them, before scaling."""
        return self.table.vectors

    @property
    def codes(self) -> Ints:
        """Each row's place in `header.classes`."""
        return self.table.codes

    @property
    def groups(self) -> Ints | None:
        """Rows with one number are held out together."""
        return self.table.groups

    @property
    def next_row_id(self) -> int:
        last = self.table.segments[-1].row_ids[-1:].tolist()
        return max(self.header.next_row_id, *(row_id + 1 for row_id in last), 0)

    @property
    def file_bytes(self) -> int:
        """The size of its file, but for the header."""
        transforms = sum(8 * math.prod(array.shape) for array, _ in self.transform_arrays())
        return self.table.nbytes + _FACT_BYTES * len(self.table) + transforms

    @cached_property
    def gallery(self) -> Gallery:
        """Built on first use, which is slow for large segments that no other model has indexed."""
        return self.gallery_of(self.table)

    @cached_property
    def transforms(self) -> list[Transform]:
        return [step for step in (self.scaling, self.whitening) if step]

    @cached_property
    def space(self) -> Space:
        digest = hashlib.sha256(self.header.metric.encode())
        for piece in pieces(self.transform_arrays()):
            digest.update(piece)
        return Space(self.scaling, self.whitening, self.header.metric, digest.digest())

    @cached_property
    def rule(self) -> Rule:
        return self.header.restored_rule()

    @cached_property
    def code_of(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.classes, self.header.negatives)}

    def gallery_of(self, table: RowTable) -> Gallery:
        """Any rows, under this model's transforms and metric."""
        if self.make_gallery:
            return self.make_gallery(self, table)
        try:
            return gallery_of(table, self.space)
        except ValueError as error:
            raise Refused("bad_model", str(error)) from error

    def check_rows(self) -> None:
        """Refuse rows that the metric cannot use, as making a gallery does, in little memory."""
        if not (self.transforms or self.header.metric == "cosine"):
            return
        normalising = Normalising(self.header.metric)
        for segment in self.table.segments:
            for part in () if self.space.key in segment.usable_in else chunks(segment.vectors):
                points = normalising.apply(self.scaled(segment.vectors[part]))
                if len(unusable := np.flatnonzero(~np.isfinite(points).all(axis=1))):
                    raise Refused(
                        "bad_model",
                        f"Row {segment.row_ids[part][unusable[0]]} overflows when scaled, or is a "
                        "zero vector, which has no direction for cosine. Refit without it.",
                    )
            segment.usable_in.add(self.space.key)

    def with_gallery(self, gallery: Gallery) -> "Model":
        """Give a new model its gallery, if that has been built already."""
        vars(self)["gallery"] = gallery
        return self

    def ids_of(self, rows: Ints) -> Ints:
        """The row id of each, or `NONE` for `NONE`."""
        return rows if self._row_ids is None else self._row_ids.take(rows)

    def recut(self, table: RowTable) -> "Model":
        """The same model, with the same rows in other segments."""
        return replace(self, table=table)

    def transform_arrays(self) -> list[Typed]:
        """In the order of the file."""
        return [(array, "<f8") for step in self.transforms for array in step.arrays()]

    def input_facts(self) -> dict[str, Any]:
        """What a sender needs to know to make vectors for it."""
        return self.header.model_dump(include={"dim", "embedder", "features", "index_base"})

    @property
    def needs(self) -> str | None:
        """If it cannot name anything yet, a sentence that says what it lacks."""
        classes = self.header.classes
        if not classes:
            return "Nothing is named until a class is enrolled."
        if len(classes) > 1 or self.header.max_distance is not None:
            return None
        return (
            f"{classes[0]!r} is not named yet: a lone class needs at least {FEWEST_ROWS_ALONE} "
            "different vectors to show its spread. Enrol more of it, or a second class."
        )

    def takes_input_of(self, other: "Model") -> bool:
        return (self.header.dim, self.header.embedder) == (other.header.dim, other.header.embedder)

    def scaled(self, vectors: Floats) -> Floats:
        """The vectors in the space where distances are measured."""
        for step in self.transforms:
            vectors = step.apply(vectors)
        return vectors

    def search(
        self, vectors: Floats, progress: Progress | None = None, threads: int = 1
    ) -> Neighbours:
        return self.rule.search(self.gallery, self.scaled(vectors), None, progress, threads)

    def decide(self, found: Neighbours) -> Ints:
        """Each vector's place in `header.classes`, or `NONE` for unknown."""
        return self.rule.answers(found)

    def answer(self, found: Neighbours) -> Answers:
        names, answers = self._names.take, self.decide(found)
        labels, scored = names(answers).tolist(), self.rule.scores(found)
        ratios, distances = found.ratio.tolist(), found.distance.tolist()
        scores = ratios if scored is found.ratio else scored.tolist()
        nothing: list[Any] = [None] * len(labels)
        if self.rule.single_class:
            ratios, distances, scores = nothing, _or_none(distances), _or_none(scores)
        if None not in labels:
            nearest = names(found.code).tolist() if self.rule.nearest_rows else labels
            return Answers(labels, nearest, ratios, distances, scores, nothing, nothing)
        reasons = self.rule.reasons(found, answers)
        nearest, runners_up = names(found.code).tolist(), nothing
        if "ambiguous" in (told := reasons.tolist()):
            others = np.where(reasons == "ambiguous", self.codes[found.other_row], NONE)
            runners_up = names(others).tolist()
        return Answers(labels, nearest, ratios, distances, scores, told, runners_up)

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
        real, internal = self.header.real_unknowns, {*_INTERNAL_FIELDS, *self.rule.learnt}
        sizes = np.bincount(self.codes).tolist()
        return {
            "model": self.id,
            **self.header.model_dump(mode="json", exclude=internal),
            "real_unknowns": len(real.scores) if real else 0,
            "classes": list(self.classes),
            "class_rows": sizes[self.header.negatives :],
            "negatives": sizes[0] if self.header.negatives else 0,
            "fitted_at": datetime.fromtimestamp(self.fitted_at, UTC).isoformat(),
        }

    @cached_property
    def _row_ids(self) -> Ints | None:
        """With `NONE` after them. None if they count from 0 with no gap."""
        ids = self.table.view("row_ids")
        if not len(ids) or ids[-1:][0] == len(ids) - 1:
            return None
        return np.append(self.table.row_ids, np.int32(NONE))

    @cached_property
    def _names(self) -> NDArray[np.object_]:
        """Class names by code, then None, which `NONE` indexes."""
        return np.array([*[None] * self.header.negatives, *self.classes, None], dtype=object)


def _or_none(numbers: list[float]) -> list[float | None]:
    return [None if math.isnan(number) else number for number in numbers]
