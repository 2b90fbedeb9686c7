"""Results as tables of text, for a terminal and for the report alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from osnnd.study.experiments import Experiment
from osnnd.study.results import MEASURES, Mean, grouped
from osnnd.study.significance import LEVEL, Comparison


@dataclass(frozen=True)
class Table:
    """A titled grid of text. The first cell of each row names it."""

    title: str
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]
    caption: str = ""


def measure_tables(experiment: Experiment, means: Sequence[Mean]) -> list[Table]:
    """For one data set, a table of each measure. The first also has the later ones' means."""
    by_entry = grouped(means, lambda mean: mean.entry)
    columns = grouped(means, lambda mean: (mean.known_classes, mean.unknown_classes))
    headings = [_heading(experiment, cases[0], columns) for cases in columns.values()]
    against = "openness" if experiment.varies_openness else "known classes"
    tables = []
    for index, measure in enumerate(experiment.measures):
        others = () if index else experiment.measures[experiment.leading :]
        others = tuple(name for name in others if name not in ("mis", "fu"))
        averaged = (measure, *others) if len(columns) > 1 else others
        rows = []
        for entry, own in by_entry.items():
            cells = {(m.known_classes, m.unknown_classes): m.scores[measure] for m in own}
            figures = [*map(cells.get, columns), *(_mean(own, m) for m in averaged)]
            rows.append((str(entry), *map(_figure, figures)))
        header = ("method", *headings, *("mean" if m == measure else MEASURES[m] for m in averaged))
        title = f"{means[0].dataset}: {MEASURES[measure]} by {against}"
        tables.append(Table(title + ", and other means" * bool(others), header, rows))
    return tables


def significance_table(comparisons: Sequence[Comparison]) -> Table:
    baselines = list(dict.fromkeys(c.baseline for c in comparisons))
    measures = list(dict.fromkeys(c.measure for c in comparisons))
    counts = sorted({c.known_classes for c in comparisons})
    reference = comparisons[0].reference
    title = f"{reference} against each baseline, over all data sets"
    header = ("baseline", *(MEASURES[measure] for measure in measures))
    needed = math.floor(math.log2(len(baselines) / LEVEL)) + 2  # n pairs give p >= 2^(1 - n)
    marks = {
        (c.baseline, c.measure, c.known_classes): c.mark for c in comparisons if c.pairs >= needed
    }
    if not marks:
        advice = f"The Wilcoxon test needs {needed} draws in all to tell any apart. Raise --draws."
        return Table(title, header, [], advice)
    rows = [
        (
            str(baseline),
            *("".join(marks.get((baseline, m, n), "-") for n in counts) for m in measures),
        )
        for baseline in baselines
    ]
    caption = (
        f"A mark for each of {', '.join(map(str, counts))} known classes: {reference} wins (w), "
        f"loses (l), neither (.), or there are fewer than the {needed} draws needed to tell (-). "
        f"Two-sided Wilcoxon signed-rank test at {LEVEL}, paired by data set and draw, with p "
        "multiplied by the number of baselines."
    )
    return Table(title, header, rows, caption)


def _heading(experiment: Experiment, case: Mean, columns: dict[tuple[int, int], list[Mean]]) -> str:
    if not experiment.varies_openness:
        return str(case.known_classes)
    has_one_count = len({known for known, _ in columns}) == 1
    return f"{'' if has_one_count else f'{case.known_classes}:'}{case.openness_scheirer:.1%}"


def _mean(means: Sequence[Mean], measure: str) -> float | None:
    values = [value for mean in means if (value := mean.scores[measure]) is not None]
    return fmean(values) if len(values) == len(means) else None


def _figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"
