"""`inspect`, `audit`, `predict` and `evaluate`, which use a model file without a daemon."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from osnnd.cli.answers_output import IdColumn, print_answers, row_columns
from osnnd.cli.audit_output import show_audit
from osnnd.cli.data_options import Data, Reading, reads_data
from osnnd.cli.osnnd.model_output import show_measures, show_summary
from osnnd.cli.terminal import Json, jsonable, progress, report, tell
from osnnd.errors import Refused
from osnnd.files import check_destination

if TYPE_CHECKING:
    from osnnd.core.search.neighbours import Neighbours
    from osnnd.data import Dataset
    from osnnd.model import Model

ModelPath = Annotated[
    Path, typer.Argument(metavar="MODEL", help="Use this model file, made by `osnnd fit`.")
]


def inspect(model: ModelPath, as_json: Json = False) -> None:
    """Describe a model file.

    Example: osnnd inspect faces.osnn
    """
    from osnnd.model import load_mapped

    report(as_json, load_mapped(model).summary(), show_summary)


def audit(
    model: ModelPath,
    limit: Annotated[int, typer.Option(min=0, help="List at most this many of each.")] = 20,
    as_json: Json = False,
) -> None:
    """List a model's rows that look misfiled, and pairs of classes that look like one.

    Example: osnnd audit faces.osnn
    """
    from osnnd.core.threads import usable_cores
    from osnnd.model import load_mapped
    from osnnd.model.audit import audit_report
    from osnnd.wire.codec.echo import unpacked

    with progress() as step:
        findings = audit_report(
            load_mapped(model), limit, progress=step("Checking the rows"), threads=usable_cores()
        )
    report(as_json, jsonable(unpacked(findings)), show_audit)


@reads_data
def predict(
    model: ModelPath,
    data: Data,
    reading: Reading,
    id_column: IdColumn = None,
    as_json: Json = False,
) -> None:
    """Classify each row of a file. In the CSV, an empty label means unknown.

    Example: osnnd predict faces.osnn visitors.csv --id photo > answers.csv
    """
    extra_columns = [id_column] if id_column else []
    loaded, dataset, found = _classify(
        model, data, reading, needs_labels=False, extra_columns=extra_columns
    )
    columns = row_columns(dataset, id_column, reading) | _result_columns(loaded, found)
    print_answers(columns, repeat(loaded.id), as_json)


@reads_data
def evaluate(
    model: ModelPath,
    data: Data,
    reading: Reading,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Draw AKS against AUS, and the scores of known and unknown rows, to this file.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Score a model on labelled rows. A class that the model lacks counts as unknown.

    Example: osnnd evaluate faces.osnn held-out.npz --plot trade-off.png
    """
    import numpy as np

    from osnnd.core import measures
    from osnnd.core.types import NONE

    if plot:
        check_destination(plot, [model, data, *filter(None, [reading.labels])])
    loaded, dataset, found = _classify(model, data, reading, needs_labels=True)
    if not loaded.header.classes:
        raise Refused("bad_model", f"{model} has no class to score. Enrol one first.")
    truths = np.array([loaded.code_of.get(label, NONE) for label in dataset.labels])
    answers = loaded.decide(found)
    scored = measures.evaluate(truths, answers, list(loaded.code_of.values()))
    if not scored.known_truths:
        tell("Warning: no row has one of the model's classes. Check how the labels are spelled.")
    reasons = measures.tally_reasons(loaded.rule.reasons(found, answers), truths != NONE)
    report(as_json, {"model": loaded.id, **asdict(scored), "reasons": reasons}, show_measures)
    if plot:
        from osnnd.cli.osnnd.tradeoff_plot import draw

        draw(loaded.rule, found, truths, plot)


def _classify(
    model: Path, data: Path, reading: Reading, needs_labels: bool, extra_columns: Sequence[str] = ()
) -> tuple["Model", "Dataset", "Neighbours"]:
    from osnnd.core.threads import usable_cores
    from osnnd.data import Shape
    from osnnd.model import load_mapped

    loaded = load_mapped(model)
    header = loaded.header
    shape = Shape(header.dim, header.features, header.index_base, set(loaded.classes))
    dataset = reading.read(data, shape, needs_labels=needs_labels, extra_columns=extra_columns)
    with progress() as step:
        found = loaded.search(dataset.vectors, step("Classifying"), usable_cores())
    return loaded, dataset, found


def _result_columns(model: "Model", found: "Neighbours") -> dict[str, Iterable[Any]]:
    answers = model.answer(found)

    def where_matched(values: list[Any]) -> Iterable[Any]:
        return (
            None if name is None else v for name, v in zip(answers.nearest, values, strict=True)
        )

    return {
        "label": answers.labels,
        "nearest": answers.nearest,
        "ratio": answers.ratios,
        "distance": where_matched(answers.distances),
        "score": where_matched(answers.scores),
        "reason": answers.reasons,
        "runner_up": answers.runners_up,
    }
