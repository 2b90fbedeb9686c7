"""Everything that a study reports, in one value that is then printed, written or both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from osnnd.study.experiments import Experiment
from osnnd.study.report.tables import Table, measure_tables, significance_table
from osnnd.study.results import Mean, Result, grouped, means
from osnnd.study.significance import Comparison, compare

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Section:
    """Tables that belong together, with their plot."""

    tables: list[Table]
    details: list[Table] = field(default_factory=list)  # for the report only
    plot: "Callable[[], Figure] | None" = None  # raises ImportError without matplotlib


@dataclass(frozen=True)
class Findings:
    """A study's raw results, its tables and plots, and its notes."""

    title: str
    results: Sequence[Result]
    sections: list[Section]
    comparisons: Sequence[Comparison] = ()
    notes: Sequence[str] = ()

    def record(self) -> dict[str, Any]:
        return {
            "results": [mean.record() for mean in means(self.results)],
            "significance": [comparison.record() for comparison in self.comparisons],
        }


def findings_of(
    experiment: Experiment, results: Sequence[Result], notes: Sequence[str]
) -> Findings:
    sections = []
    for own in grouped(means(results), lambda mean: mean.dataset).values():
        tables, cut = measure_tables(experiment, own), experiment.leading
        sections.append(Section(tables[:cut], tables[cut:], partial(_curves, experiment, own)))
    comparisons = [] if experiment.varies_openness else compare(results, experiment.measures)
    if comparisons:
        sections.append(Section([significance_table(comparisons)]))
    return Findings(experiment.title, results, sections, comparisons, notes)


def _curves(experiment: Experiment, own: Sequence[Mean]) -> "Figure":
    from osnnd.study.report.plots import curves

    return curves(experiment, own)
