"""Experiments on made-up points in a plane, where what a method accepts can be seen."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from osnnd.core.types import NONE, Floats, Ints
from osnnd.study.baselines.base import Baseline
from osnnd.study.baselines.calibrated import PISVM, delta_from_openness
from osnnd.study.baselines.svms import OneClassSVMs, OneVsAllSVM
from osnnd.study.fitting import Fitter, describe
from osnnd.study.methods import Entry, Options
from osnnd.study.report.findings import Findings, Section
from osnnd.study.report.tables import Table
from osnnd.study.results import Result
from osnnd.study.scoring import score_answers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FOUR_CENTRES = np.array([[0.25, 0.3], [0.72, 0.22], [0.3, 0.75], [0.75, 0.68]])
_THREE_CENTRES = {  # the last of each is unknown
    "known classes apart": np.array([[0.25, 0.3], [0.75, 0.3], [0.55, 1.0]]),
    "known classes overlapping": np.array([[0.25, 0.3], [0.5, 0.3], [0.55, 1.0]]),
}
_SPREAD = 0.07
_TRAINING_ROWS = 25  # of each class
_TEST_ROWS = 500
_FAR_ROWS = 20_000  # enough that some fall in a narrow slab
_FAR = (5.0, 50.0)
_GAMMA = 16.0


class Scene(NamedTuple):
    """Points to draw, and fitted estimators by their titles."""

    points: Floats
    codes: Ints
    models: dict[str, Any]


def regions(entries: Sequence[Entry], options: Options) -> Findings:
    """Four Gaussians. The unknown rows lie far away, so an AUS below 1 shows an open region."""
    random = np.random.default_rng(options.seed)
    rows, codes = _blobs(_FOUR_CENTRES, _TRAINING_ROWS, random)
    near, truth = _blobs(_FOUR_CENTRES, _TEST_ROWS, random)
    angles, radii = random.uniform(0, 2 * np.pi, _FAR_ROWS), random.uniform(*_FAR, _FAR_ROWS)
    far = 0.5 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    queries, truth = np.vstack([near, far]), np.concatenate([truth, np.full(_FAR_ROWS, NONE)])

    options = replace(options, baseline_rows=len(rows))
    fitter = Fitter(rows, codes, None, list("ABCD"), options, options.seed)
    models = {entry: fitter.fit(entry) for entry in entries}
    results = _results("four Gaussians", models, len(rows), queries, truth)
    table = Table(
        "Four Gaussians",
        ("method", "AKS", "far points accepted"),
        [
            (str(r.entry), f"{r.scores['aks']:.3f}", f"{1 - (r.scores['aus'] or 0):.2%}")
            for r in results
        ],
        f"The classes lie in the unit square, and the far points {_FAR[0]:.0f} to {_FAR[1]:.0f} "
        "from its centre.",
    )
    scene = Scene(rows, codes, {str(entry): model for entry, model in models.items()})
    section = Section([table], plot=partial(_plot, "regions", scene))
    return Findings("Decision regions", results, [section])


def surfaces(seed: int) -> Findings:
    """Two known classes and an unknown one. Two are too few to search on, so settings are fixed."""
    scenes = [_surfaces(name, centres, seed) for name, centres in _THREE_CENTRES.items()]
    results = [result for own, _ in scenes for result in own]
    return Findings("Score surfaces", results, [section for _, section in scenes])


def _surfaces(name: str, centres: Floats, seed: int) -> tuple[list[Result], Section]:
    random = np.random.default_rng(seed)
    points, codes = _blobs(centres, 2 * _TRAINING_ROWS, random)
    queries, truth = _blobs(centres, _TEST_ROWS, random)
    codes[codes == 2], truth[truth == 2] = NONE, NONE
    rows, labels = points[codes != NONE], codes[codes != NONE]
    baselines: dict[str, Baseline] = {
        "ocsvm": OneClassSVMs(gamma=_GAMMA, nu=0.1),
        "svm": OneVsAllSVM(gamma=_GAMMA, C=1.0),
        "pi-svm": PISVM(gamma=_GAMMA, C=1.0, delta=delta_from_openness(2, 3)),
    }
    models = {Entry(method): baseline.fit(rows, labels) for method, baseline in baselines.items()}
    results = _results(name, models, len(rows), queries, truth)
    table = Table(
        name.capitalize(),
        ("method", "AKS", "AUS", "top score far away", "lowest accepted"),
        [
            (
                str(result.entry),
                *(f"{result.scores[measure]:.3f}" for measure in ("aks", "aus")),
                f"{baseline.class_scores([[_FAR[1], _FAR[1]]]).max():.3f}",
                f"{baseline.threshold_:.3f}",
            )
            for result, baseline in zip(results, baselines.values(), strict=True)
        ],
    )
    return results, Section(
        [table], plot=partial(_plot, "surfaces", Scene(points, codes, baselines))
    )


def _blobs(centres: Floats, size: int, random: np.random.Generator) -> tuple[Floats, Ints]:
    codes = np.repeat(np.arange(len(centres)), size)
    return random.normal(centres[codes], _SPREAD), codes


def _results(
    name: str, models: dict[Entry, Any], learnt: int, queries: Floats, truth: Ints
) -> list[Result]:
    known = int(truth.max()) + 1
    return [
        Result(
            *(name, entry, known, 1, 0),
            scores=score_answers(truth, model.predict(queries), known),
            training_rows=learnt,
            test_rows=len(truth),
            choice=describe(model),
        )
        for entry, model in models.items()
    ]


def _plot(kind: str, scene: Scene) -> "Figure":
    from osnnd.study.report import plots

    return (plots.regions if kind == "regions" else plots.surfaces)(*scene)
