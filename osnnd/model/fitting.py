"""From labelled rows to a model."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from osnnd.core.calibration import Calibration, calibrate
from osnnd.core.gallery import Gallery
from osnnd.core.holdout import hold_out
from osnnd.core.rows import compact_copy
from osnnd.core.rules import RuleName
from osnnd.core.threads import usable_cores
from osnnd.core.threshold import Search
from osnnd.core.training import Training, number_groups
from osnnd.core.types import Floats, Metric, Step
from osnnd.core.wishes import Wishes
from osnnd.errors import Refused
from osnnd.model.describing import check_limits, describe_rows, describe_rule
from osnnd.model.description import Description
from osnnd.model.model import Model
from osnnd.model.scaling import Scale, Scaling, column_ranges

_LOPSIDED = 20  # a range this many times another's has 400 times its weight in a distance


@dataclass(frozen=True)
class FitOptions:
    threshold: float | None = None  # None: search for it
    metric: Metric = "euclidean"
    scale: Scale = "none"
    known_weight: float = 0.5
    embedder: str | None = None
    seed: int = 0
    rule: RuleName | Literal["auto"] = "ratio"
    threshold_search: Search = "paper"
    target_aks: float | None = None
    target_aus: float | None = None
    max_distance: float | Literal["auto"] | None = None

    def wishes(self) -> Wishes:
        """Raises `ValueError` if the options make no sense together."""
        return Wishes(**{wish.name: getattr(self, wish.name) for wish in fields(Wishes)})


def fit(
    vectors: NDArray[Any],
    labels: Sequence[str],
    options: FitOptions | None = None,
    features: Sequence[str] | None = None,
    step: Step = lambda _: None,
    index_base: int | None = None,
    groups: Sequence[str] | None = None,
    unknowns: Floats | None = None,
) -> tuple[Model, list[str]]:
    """A model and the warnings that go with it. `groups` and `unknowns` are as for `OSNN.fit`."""
    options = options or FitOptions()
    rows = compact_copy(vectors)
    classes = tuple(sorted(set(labels)))
    check_limits(rows.shape[1], classes, options.embedder)
    code_of = {name: code for code, name in enumerate(classes)}
    codes = np.array([code_of[label] for label in labels], np.int32)
    scaling = Scaling.learn(rows, options.scale, options.metric)
    scaled = scaling.apply if scaling else np.asarray
    try:
        training = Training(
            Gallery(scaled(rows), codes, options.metric),
            None if groups is None else number_groups(groups, len(rows)),
            None if unknowns is None else scaled(unknowns),
            whiten=options.scale == "whiten",
        )
        random = np.random.RandomState(options.seed)
        made = calibrate(training, options.wishes(), random, step, usable_cores())
    except ValueError as error:
        raise Refused("bad_data", str(error)) from error

    held = made.held or hold_out(
        made.training,
        made.rule,
        progress=step("Holding out rows and classes"),
        threads=usable_cores(),
    )
    about = Description(
        **describe_rows(rows, classes),
        **describe_rule(made.rule, held),
        **_describe_fitting(options, made),
        features=None if features is None else tuple(features),
        index_base=index_base,
    )
    whitening, now = made.training.whitening, int(time.time())
    warnings = _range_warnings(rows, features) if options.scale == "none" else []
    remedy = " Set another with --threshold." * (made.source == "default")
    warnings += [warning + remedy for warning in made.warnings]
    return Model(about, rows, codes, scaling, now, whitening, training.groups), warnings


def _describe_fitting(options: FitOptions, made: Calibration) -> dict[str, Any]:
    as_given = "metric", "scale", "known_weight", "seed", "target_aks", "target_aus"
    return {
        **{name: getattr(options, name) for name in as_given},
        "embedder": options.embedder or None,
        "threshold_source": made.source,
        "threshold_search": made.search,
        "choice": made.choice,
        "whitened": made.training.whiten,
        "grouped": made.training.groups is not None,
    }


def _range_warnings(rows: Floats, features: Sequence[str] | None) -> list[str]:
    ranges = column_ranges(rows)
    varying = np.flatnonzero(ranges)
    if not len(varying):
        return []
    # The lower quartile, not the least: images and embeddings have a few almost dead columns.
    by_range = varying[np.argsort(ranges[varying], kind="stable")]
    narrow, wide = by_range[(len(by_range) - 1) // 4], by_range[-1]
    if ranges[wide] / _LOPSIDED < ranges[narrow]:
        return []
    widest, narrower = (repr(features[i]) if features else f"feature {i}" for i in (wide, narrow))
    return [
        f"Column ranges differ widely: {widest} spans {ranges[wide]:.4g} but {narrower} only "
        f"{ranges[narrow]:.4g}, so the wide columns decide every distance. "
        "Consider --scale standard or --scale minmax."
    ]
