"""The figures of a study. Only this module imports matplotlib, which is optional."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import PercentFormatter

from osnnd.core.types import NONE, Floats, Ints
from osnnd.study.experiments import Experiment
from osnnd.study.results import MEASURES, Mean, grouped

_COLOURS = [colormaps["tab10"](index) for index in range(10)]
_LINES = [("-", "o"), ("--", "s"), (":", "^"), ("-.", "D")]
_MOST_COLUMNS = 4
_PLANE = (-0.6, 1.6)
_PIXELS = 200


def curves(experiment: Experiment, means: Sequence[Mean]) -> Figure:
    """Each measure against known classes or openness, with the searches side by side."""
    searches = dict.fromkeys(mean.entry.search for mean in means if mean.entry.search) or (None,)
    names = dict.fromkeys(mean.entry.name for mean in means)
    styles = dict(zip(names, cycle(product(_LINES, _COLOURS)), strict=False))
    panels = list(product(experiment.measures, searches))
    figure, grid = _panels(len(panels), width=3.1, height=2.9, margin=1.9)
    for index, (axes, (measure, search)) in enumerate(zip(grid, panels, strict=True)):
        shown = (mean for mean in means if mean.entry.search in (None, search))
        for name, own in grouped(shown, lambda mean: mean.entry.name).items():
            _draw_entry(axes, experiment, own, measure, styles[name])
        axes.set_title(MEASURES[measure] + (f", {search}-set search" if search else ""), size=10)
        axes.grid(alpha=0.25)
        if index % len(searches):
            axes.sharey(grid[index - 1])
            axes.autoscale()
        if experiment.varies_openness:
            axes.set_xlabel("openness (Scheirer's formula)")
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        else:
            axes.set(xlabel="known classes", xticks=sorted({m.known_classes for m in means}))
    handles, labels = grid[0].get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))
    figure.legend(legend.values(), legend, loc="outside right center", frameon=False, fontsize=9)
    figure.suptitle(_drawable(means[0].dataset), parse_math=False)
    return figure


def regions(points: Floats, codes: Ints, models: Mapping[str, Any]) -> Figure:
    figure, grid = _panels(len(models), width=2.0, height=2.2, columns=6)
    for axes, (title, model) in zip(grid, models.items(), strict=True):
        _draw_regions(axes, model, points, codes)
        axes.set_title(title, size=10)
    figure.suptitle("Where each class is the answer. White is unknown.", size=11)
    return figure


def surfaces(points: Floats, codes: Ints, models: Mapping[str, Any]) -> Figure:
    figure = Figure(figsize=(3.4 * len(models), 6.4), layout="constrained")
    x, y, plane = _plane(_PIXELS // 3)
    for index, (title, model) in enumerate(models.items(), 1):
        flat = figure.add_subplot(2, len(models), index)
        _draw_regions(flat, model, points, codes)
        flat.set_title(title, size=10)
        deep: Any = figure.add_subplot(2, len(models), len(models) + index, projection="3d")
        scores = model.class_scores(plane)[:, 0].reshape(x.shape)
        deep.plot_surface(x, y, scores, cmap="viridis", rstride=1, cstride=1, antialiased=False)
        deep.set(xticklabels=[], yticklabels=[])
        deep.set_box_aspect(None, zoom=0.9)
    figure.suptitle(
        "Above, the answers: white is unknown, as the crosses should be. "
        "Below, the blue class's score.",
        size=11,
    )
    return figure


def _drawable(name: str) -> str:
    """Short enough for a title, and with the characters that the font lacks spelled out."""
    font = get_font(findfont(FontProperties()))
    return "".join(c if font.get_char_index(ord(c)) else ascii(c)[1:-1] for c in name)[-60:]


def _panels(
    count: int, width: float, height: float, margin: float = 0, columns: int = _MOST_COLUMNS
) -> tuple[Figure, list[Any]]:
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    size = max(width * columns + margin, 5), height * rows + 0.4
    figure = Figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _draw_entry(
    axes: Any, experiment: Experiment, means: Sequence[Mean], measure: str, style: Any
) -> None:
    (line, marker), colour = style
    look = {"color": colour, "ls": line, "marker": marker, "ms": 3.5, "lw": 1.3}
    sweeps = experiment.varies_openness
    for curve in grouped(means, lambda mean: sweeps and mean.known_classes).values():
        x = [mean.openness_scheirer if sweeps else mean.known_classes for mean in curve]
        y = np.array([mean.scores[measure] for mean in curve], float)
        axes.plot(x, y, label=curve[0].entry.name, **look)
        if sweeps:
            spread = np.array([mean.deviations[measure] for mean in curve], float)
            axes.fill_between(x, y - spread, y + spread, color=colour, alpha=0.08, lw=0)


def _draw_regions(axes: Any, model: Any, points: Floats, codes: Ints) -> None:
    x, _, plane = _plane(_PIXELS)
    pale = ListedColormap([(1, 1, 1, 1), *((*colour[:3], 0.35) for colour in _COLOURS[:4])])
    answers = model.predict(plane).reshape(x.shape)
    frame = {"origin": "lower", "extent": _PLANE * 2, "interpolation": "nearest"}
    axes.imshow(answers, cmap=pale, vmin=NONE, vmax=3, **frame)
    is_known = codes != NONE
    axes.scatter(*points[is_known].T, s=4, c=[_COLOURS[code] for code in codes[is_known]])
    axes.scatter(*points[~is_known].T, s=10, c="0.2", marker="x", linewidths=0.7)
    axes.set(xticks=[], yticks=[])


def _plane(pixels: int) -> tuple[Floats, Floats, Floats]:
    x, y = np.meshgrid(*[np.linspace(*_PLANE, pixels)] * 2)
    return x, y, np.column_stack([x.ravel(), y.ravel()])
