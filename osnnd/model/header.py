"""All that a model is apart from its arrays. It is the header of the model file.

A field added later must have a default, and defaults are not written: that keeps the ids of
existing models unchanged.
"""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from osnnd.core.calibration.calibrator import Source
from osnnd.core.calibration.holdout import RATIO_BINS
from osnnd.core.calibration.paper_search import Search
from osnnd.core.rules import RULES, Rule, restore_rule
from osnnd.core.transforms import Scale
from osnnd.core.types import Metric
from osnnd.limits import MAX_DIMENSION

NEGATIVES = ""
"""The name of the class that holds the negatives, in a model that has learnt some."""

Share = Annotated[float, Field(ge=0, le=1)]
Length = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")


class Expected(_Record):
    """AKS and AUS on training rows and classes that were held out; None below 20 samples."""

    aks: Share | None
    aus: Share | None


Histogram = Annotated[
    tuple[Annotated[int, Field(ge=0, lt=2**32)], ...],
    Field(min_length=RATIO_BINS, max_length=RATIO_BINS, fail_fast=True),
]


class HeldOutRatios(_Record):
    """How the ratios of the same held-out rows and classes were spread."""

    known: Histogram
    unknown: Histogram
    accepted: tuple[Share, Share] = (0.0, 0.0)  # of the known, and of the unknown


Lengths = Annotated[tuple[Length, ...], Field(fail_fast=True)]


class RealUnknowns(_Record):
    """How the unknowns given to the fit were scored. The vectors themselves are not kept."""

    scores: Lengths = Field(min_length=1)
    distances: Lengths


class Header(_Record):
    """A model's settings and figures. Any further keys hold the numbers that its rule learnt."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Annotated[tuple[FiniteFloat, ...], Field(fail_fast=True)]]

    rows: int = Field(ge=0)
    dim: int = Field(ge=1, le=MAX_DIMENSION)
    dtype: Literal["<f4", "<f8"]
    classes: tuple[str, ...] = Field(fail_fast=True)
    metric: Metric
    scale: Scale
    threshold: Length
    threshold_source: Source
    known_weight: Share
    seed: int = Field(ge=0, lt=2**32)
    expected: Expected
    ratios: HeldOutRatios
    embedder: str | None = None
    features: tuple[str, ...] | None = None
    index_base: int | None = Field(default=None, ge=0, le=1)  # if fitted from a libsvm file
    rule: str = "ratio"
    threshold_search: Search = "paper"
    target_aks: Share | None = None
    target_aus: Share | None = None
    choice: str | None = None  # what `--rule auto` chose, and why
    max_distance: Length | None = None
    far_distance: Length = 0.0
    whitened: bool = False
    grouped: bool = False
    max_distance_estimated: bool = False  # from a single class's spread, until there are two
    real_unknowns: RealUnknowns | None = None
    next_row_id: int = Field(default=0, ge=0)  # set by edits; no row has had this id or a later one
    unassessed_rows: int = Field(default=0, ge=0)  # that changed since the figures were measured
    negatives: bool = False
    threshold_without_negatives: Length | None = None

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if len(set(self.classes)) != len(self.classes):
            raise ValueError("a class is named twice")
        if self.features is not None and len(self.features) != self.dim:
            raise ValueError("the feature names do not match the dimension")
        if self.rule not in RULES or {*self.__pydantic_extra__} != {
            *RULES[self.rule].learnt_keys()
        }:
            raise ValueError("the rule is unknown, or the keys do not match it")
        is_first = self.classes[:1] == (NEGATIVES,) and len(self.classes) > 2
        if self.negatives and not (is_first and self.threshold_without_negatives is not None):
            raise ValueError("the negatives do not match the classes")
        self.restored_rule().check(len(self.classes))
        if (real := self.real_unknowns) and len(real.scores) != len(real.distances):
            raise ValueError("the unknowns' scores do not match their distances")
        return self

    def restored_rule(self) -> Rule:
        return restore_rule(dict(self), len(self.classes))

    def changed(self, **fields: Any) -> Self:
        """A copy, checked as a new one is."""
        return type(self)(**{**dict(self), **fields})

    def canonical(self) -> bytes:
        """The same bytes for the same content, on any machine."""
        content = self.model_dump(exclude_defaults=True)
        return json.dumps(content, sort_keys=True, separators=(",", ":")).encode()
