"""From labelled rows to a model."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from osnnd.core.gallery import Gallery, compact_copy
from osnnd.core.holdout import hold_out, ratio_histogram
from osnnd.core.threads import usable_cores
from osnnd.core.threshold import DEFAULT_THRESHOLD, search_obstacle, search_threshold
from osnnd.core.types import Floats, Metric, Progress
from osnnd.errors import Refused
from osnnd.limits import MAX_CLASS_BYTES, MAX_DIMENSION, MAX_NAME_BYTES
from osnnd.model.description import Description, Expected, HeldOutRatios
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


def fit(
    vectors: NDArray[Any],
    labels: Sequence[str],
    options: FitOptions | None = None,
    features: Sequence[str] | None = None,
    step: Callable[[str], Progress | None] = lambda _: None,
    index_base: int | None = None,
) -> tuple[Model, list[str]]:
    """A model and the warnings that go with it. `step` is told each slow step as it begins."""
    options = options or FitOptions()
    rows = compact_copy(vectors)
    classes = tuple(sorted(set(labels)))
    _check_limits(rows, classes, options)
    code_of = {name: code for code, name in enumerate(classes)}
    codes = np.array([code_of[label] for label in labels], np.int32)
    scaling = Scaling.learn(rows, options.scale)
    try:
        gallery = Gallery(scaling.apply(rows) if scaling else rows, codes, options.metric)
    except ValueError as error:
        raise Refused("bad_data", str(error)) from error

    warnings = [] if scaling else _range_warnings(rows, features)
    random = np.random.RandomState(options.seed)
    source: Literal["searched", "given", "default"]
    if options.threshold is not None:
        threshold, source = options.threshold, "given"
    elif obstacle := search_obstacle(gallery):
        threshold, source = DEFAULT_THRESHOLD, "default"
        warnings.append(f"{obstacle} Set another with --threshold.")
    else:
        progress = step("Searching the threshold")
        threshold = search_threshold(
            gallery, options.known_weight, random, progress, usable_cores()
        )
        source = "searched"
    held = hold_out(gallery, random, step("Testing on held-out rows and classes"), usable_cores())

    about = Description(
        rows=len(rows),
        dim=rows.shape[1],
        dtype="<f4" if rows.dtype == np.float32 else "<f8",
        classes=classes,
        metric=options.metric,
        scale=options.scale,
        threshold=threshold,
        threshold_source=source,
        known_weight=options.known_weight,
        seed=options.seed,
        expected=Expected(aks=held.aks(threshold), aus=held.aus(threshold)),
        ratios=HeldOutRatios(
            known=tuple(ratio_histogram(held.known_ratios).tolist()),
            unknown=tuple(ratio_histogram(held.unknown_ratios).tolist()),
        ),
        embedder=options.embedder or None,
        features=None if features is None else tuple(features),
        index_base=index_base,
    )
    return Model(about, rows, codes, scaling, int(time.time())), warnings


def _check_limits(rows: Floats, classes: Sequence[str], options: FitOptions) -> None:
    """A model past these could be fitted, but no message could reach it."""
    if rows.shape[1] > MAX_DIMENSION:
        raise Refused(
            "too_large",
            f"The data has {rows.shape[1]:,} features, over the limit of {MAX_DIMENSION:,}. "
            "Reduce the dimension first.",
        )
    for kind, names, limit in (
        ("class", classes, MAX_CLASS_BYTES),
        ("embedder", [options.embedder or ""], MAX_NAME_BYTES),
    ):
        for name in names:
            encoded = name.encode(errors="replace")
            if len(encoded) > limit or encoded.decode() != name:
                raise Refused(
                    "bad_data",
                    f"The {kind} name starting {name[:30]!r} must be valid text of at most "
                    f"{limit:,} bytes. Rename it.",
                )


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
