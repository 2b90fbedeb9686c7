"""From labelled rows to a model."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from osnnd.core.calibration.calibrator import Calibration, calibrate
from osnnd.core.calibration.holdout import hold_out
from osnnd.core.calibration.options import CalibrationOptions
from osnnd.core.calibration.paper_search import Search
from osnnd.core.gallery import Gallery
from osnnd.core.rows import compact_copy
from osnnd.core.rules import RULES
from osnnd.core.threads import usable_cores
from osnnd.core.training import Training, number_groups
from osnnd.core.transforms import Scale, Scaling, scaled_rows
from osnnd.core.types import Floats, Ints, Metric, Step
from osnnd.errors import Refused
from osnnd.model.header import Header
from osnnd.model.header_fields import check_limits, record_unknowns, row_fields, rule_fields
from osnnd.model.model import Model
from osnnd.model.row_table import RowTable
from osnnd.model.scale_choice import choose_scale, range_warnings
from osnnd.model.segment import Note, Segment


@dataclass(frozen=True)
class FitOptions:
    """What `osnnd fit` can be told. The options mean what those of `OSNN` do."""

    threshold: float | None = None  # None: search for it
    metric: Metric = "euclidean"
    scale: Scale | Literal["auto"] = "auto"
    known_weight: float = 0.5
    embedder: str | None = None
    seed: int = 0
    rule: str = "ratio"
    threshold_search: Search | Literal["auto"] = "auto"
    target_aks: float | None = None
    target_aus: float | None = None
    max_distance: float | Literal["auto"] | None = None

    def for_calibration(self) -> CalibrationOptions:
        """Raises `ValueError` if the options make no sense together."""
        return CalibrationOptions(
            **{key.name: getattr(self, key.name) for key in fields(CalibrationOptions)}
        )


def fit(
    vectors: NDArray[Any],
    labels: Sequence[str],
    options: FitOptions | None = None,
    features: Sequence[str] | None = None,
    step: Step = lambda _: None,
    index_base: int | None = None,
    groups: Sequence[str] | None = None,
    unknowns: Floats | None = None,
    notes: Sequence[Note] = (),
) -> tuple[Model, list[str]]:
    """A model and the warnings that go with it. `groups` and `unknowns` are as for `OSNN.fit`.

    `notes` has one for each row, or none.
    """
    options = options or FitOptions()
    rows = compact_copy(vectors)
    classes = tuple(sorted(set(labels)))
    check_limits(rows.shape[1], classes, options.embedder)
    code_of = {name: code for code, name in enumerate(classes)}
    codes = np.array([code_of[label] for label in labels], np.int32)
    try:
        asked = options.for_calibration()
        numbered = None if groups is None else number_groups(groups, len(rows))
        scale, warnings = _settle_scale(rows, codes, numbered, options, features)
        scaling = Scaling.learn(rows, scale, options.metric)
        training = Training(
            Gallery(scaled_rows(rows, scaling), codes, options.metric),
            numbered,
            None if unknowns is None else scaled_rows(unknowns, scaling)[:],
            whiten=scale == "whiten",
        )
        random = np.random.RandomState(options.seed)
        fitted = calibrate(training, asked, random, step, usable_cores())
    except ValueError as error:
        raise Refused("bad_data", str(error)) from error

    held = fitted.held or hold_out(
        fitted.training,
        fitted.rule,
        progress=step("Holding out rows and classes"),
        threads=usable_cores(),
    )
    header = Header(
        **row_fields(rows, classes),
        **rule_fields(fitted.rule, held),
        **_fitting_fields(options, fitted),
        scale=scale,
        real_unknowns=record_unknowns(fitted.rule, held),
        features=None if features is None else tuple(features),
        index_base=index_base,
    )
    whitening, now = fitted.training.whitening, int(time.time())
    remedy = " Set another with --threshold." * (fitted.source == "estimated")
    warnings += [warning + remedy for warning in fitted.warnings]
    table = RowTable.of(Segment.of(rows, codes, now, training.groups, notes))
    return Model(header, table, scaling, now, whitening).with_gallery(
        fitted.training.gallery
    ), warnings


def _fitting_fields(options: FitOptions, fitted: Calibration) -> dict[str, Any]:
    as_given = "metric", "known_weight", "seed", "target_aks", "target_aus"
    return {
        **{name: getattr(options, name) for name in as_given},
        "embedder": options.embedder or None,
        "threshold_source": fitted.source,
        "threshold_search": fitted.search,
        "choice": fitted.choice,
        "whitened": fitted.training.whiten,
        "grouped": fitted.training.groups is not None,
    }


def _settle_scale(
    rows: Floats,
    codes: Ints,
    groups: Ints | None,
    options: FitOptions,
    features: Sequence[str] | None,
) -> tuple[Scale, list[str]]:
    """The scaling to use, and a warning if wide columns may be swamping the others."""
    if options.scale not in ("auto", "none"):
        return options.scale, []
    # A scaling would change the meaning of a number that was given in the columns' units.
    in_units = options.max_distance not in (None, "auto") or (
        options.threshold is not None and not RULES[options.rule].is_ratio
    )
    if options.scale == "auto" and not in_units:
        chosen = choose_scale(rows, codes, groups, options.metric)
        if chosen:
            return chosen, []
    return "none", range_warnings(rows, features)
