"""Draw what every threshold would do on labelled rows, with the model's own marked."""

from pathlib import Path
from typing import Any

import numpy as np

from osnnd.cli.plots import new_figure, save_figure
from osnnd.core.rules import Rule
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import LARGEST, NONE, Floats, Ints

_BINS = 50
_CURVE_POINTS = 500


def draw(rule: Rule, found: Neighbours, truths: Ints, path: Path) -> None:
    """`truths` are class codes, with `NONE` for a class that the model lacks."""
    figure = new_figure(11, 4.6)
    curve, histograms = figure.subplots(1, 2)
    known, scores = truths != NONE, rule.scores(found)
    if rule.single_class:
        name, critical_thresholds, chosen = (
            "distance",
            np.nan_to_num(scores, nan=np.inf),
            rule.max_distance,
        )
    else:
        name, critical_thresholds, chosen = "score", rule.critical_thresholds(found), rule.threshold
        name = "ratio" if rule.is_ratio else name
    right = np.where(rule.best_classes(found) == truths, critical_thresholds, np.inf)[known]
    _draw_curve(curve, np.sort(right), np.sort(critical_thresholds[~known]), chosen or 0.0)
    _draw_histograms(histograms, scores[known], scores[~known], chosen or 0.0, name)
    save_figure(figure, path)


def _draw_curve(axes: Any, known: Floats, unknown: Floats, chosen: float) -> None:
    axes.set(
        title="What each threshold gives",
        xlabel="AUS: unknown rows rejected",
        ylabel="AKS: known rows named rightly",
        xlim=(-0.02, 1.02),
        ylim=(-0.02, 1.02),
    )
    axes.grid(alpha=0.25)
    if not (len(known) and len(unknown)):
        axes.text(0.5, 0.5, "needs both known and unknown rows", ha="center", color="0.4")
        return

    def point(thresholds: Any) -> tuple[Any, Any]:
        aus = 1 - np.searchsorted(unknown, thresholds, "right") / len(unknown)
        return aus, np.searchsorted(known, thresholds, "right") / len(known)

    steps = np.r_[0, chosen, _subsampled(known), _subsampled(unknown), np.nextafter(LARGEST, 0)]
    axes.plot(*point(np.unique(steps[steps < LARGEST])), color="0.25")
    aus, aks = point(chosen)
    axes.plot(aus, aks, "o", color="tab:red", label=f"{chosen:.4g}: AKS {aks:.3f}, AUS {aus:.3f}")
    axes.legend(loc="lower left", title="the model's threshold")


def _draw_histograms(axes: Any, known: Floats, unknown: Floats, chosen: float, name: str) -> None:
    finite = np.r_[known[known < LARGEST], unknown[unknown < LARGEST], chosen]
    top = 1.0 if name == "ratio" else max(np.quantile(finite, 0.995), chosen * 1.05) or 1.0
    for scores, kind, colour in (known, "known", "tab:blue"), (unknown, "unknown", "tab:orange"):
        if len(scores):
            counts, edges = np.histogram(np.fmin(scores, top), _BINS, (0, top))
            label = f"{len(scores):,} {kind} rows"
            axes.stairs(
                counts / len(scores), edges, fill=True, alpha=0.55, color=colour, label=label
            )
    axes.axvline(chosen, color="tab:red", label="threshold")
    axes.set(title=f"The {name} of each kind", xlabel=name, ylabel="share of its kind")
    axes.legend()


def _subsampled(ordered: Floats) -> Floats:
    return ordered[:: max(1, len(ordered) // _CURVE_POINTS)]
