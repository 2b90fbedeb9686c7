"""`osnnd fit`, `inspect`, `predict` and `evaluate`: models without a daemon."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import lru_cache
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from osnnd.cli.data_options import Data, Reading, reads_data
from osnnd.cli.model_report import show_measures, show_summary
from osnnd.cli.terminal import (
    Json,
    printable,
    progress,
    report,
    say_json,
    tell,
)
from osnnd.errors import Refused

if TYPE_CHECKING:
    from osnnd.core.neighbours import Neighbours
    from osnnd.core.types import Floats
    from osnnd.data import Dataset
    from osnnd.model import Model

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A file made by `osnnd fit`.")]

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def _number_or_auto(text: str | None) -> str | None:
    if text is None or text == "auto" or (_PLAIN_NUMBER.fullmatch(text) and 0 <= float(text) < inf):
        return text
    raise typer.BadParameter("give a number of at least 0, or auto.")


def _share(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise typer.BadParameter("give a number above 0 and below 1.")
    return value


@reads_data
def fit(
    data: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    reading: Reading,
    metric: Annotated[
        Literal["euclidean", "cosine", "manhattan"],
        typer.Option(help="Most embeddings want cosine."),
    ] = "euclidean",
    scale: Annotated[
        Literal["none", "minmax", "standard", "whiten"],
        typer.Option(help="Kept in the model, and applied to every later vector."),
    ] = "none",
    rule: Annotated[
        Literal[
            "ratio",
            "auto",
            "blend",
            "relative",
            "cv",
            "maxmin",
            "meanmin",
            "medmin",
            "max",
            "mean",
            "med",
        ],
        typer.Option(
            metavar="NAME",
            help="ratio (the paper's), blend, relative, or auto to choose among those; or one of "
            "the paper's variants: cv, maxmin, meanmin, medmin, max, mean, med.",
        ),
    ] = "ratio",
    threshold: Annotated[
        str | None,
        typer.Option(
            metavar="T",
            callback=_number_or_auto,
            help="The largest score accepted. Default: search.",
        ),
    ] = None,
    threshold_search: Annotated[
        Literal["paper", "sweep"],
        typer.Option(help="One random trial, or the exact best with every row held out in turn."),
    ] = "paper",
    known_weight: Annotated[
        float,
        typer.Option(callback=_share, help="The search's weight on AKS; higher rejects less."),
    ] = 0.5,
    target_aks: Annotated[
        float | None,
        typer.Option(metavar="SHARE", callback=_share, help="Name this share of known vectors."),
    ] = None,
    target_aus: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", callback=_share, help="Reject this share of unknown vectors."
        ),
    ] = None,
    unknowns: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Real unknown vectors, to guide the search.")
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(
            metavar="COL", help="A speaker, video or day: its rows are held out together."
        ),
    ] = None,
    max_distance: Annotated[
        str | None,
        typer.Option(
            metavar="D|auto",
            callback=_number_or_auto,
            help="Reject what is farther than this from every row. With it, one class is enough.",
        ),
    ] = None,
    embedder: Annotated[
        str | None, typer.Option(metavar="NAME", help="What made the vectors; the daemon checks.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seeds the search.")] = 0,
    as_json: Json = False,
) -> None:
    """Fit a model to labelled vectors.

    Example: osnnd fit faces.npz -o faces.osnn --metric cosine --rule auto --target-aus 0.99
    """
    from osnnd import model as models

    options = models.FitOptions(
        threshold=None if threshold is None or threshold == "auto" else float(threshold),
        metric=metric,
        scale=scale,
        known_weight=known_weight,
        embedder=embedder,
        seed=seed,
        rule=rule,
        threshold_search=threshold_search,
        target_aks=target_aks,
        target_aus=target_aus,
        max_distance="auto"
        if max_distance == "auto"
        else float(max_distance)
        if max_distance
        else None,
    )
    try:
        options.wishes()
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--threshold") from error
    _check_destination(output, [data, *filter(None, [reading.labels, unknowns])])

    keep = [group] if group else []
    dataset = reading.read(data, keep=keep)
    real = _read_unknowns(unknowns, reading, dataset, keep) if unknowns else None
    with progress() as step:
        model, warnings = models.fit(
            dataset.vectors,
            dataset.labels,
            options,
            dataset.features,
            step,
            dataset.index_base,
            groups=dataset.kept[group] if group else None,
            unknowns=real,
        )
    for warning in warnings:
        tell(f"Warning: {warning}")
    try:
        models.save(model, output)
    except OSError as error:
        raise Refused(
            "unwritable", f"Cannot write {output}: {error.strerror}. Choose another place."
        ) from error
    report(as_json, model.summary(), show_summary)


def inspect(model: ModelPath, as_json: Json = False) -> None:
    """Describe a model file.

    Example: osnnd inspect faces.osnn
    """
    from osnnd.model import load

    report(as_json, load(model).summary(), show_summary)


@reads_data
def predict(
    model: ModelPath,
    data: Data,
    reading: Reading,
    id_column: Annotated[
        str | None, typer.Option("--id", metavar="COL", help="A column to copy to the output.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Classify each row of a file. In the CSV, an empty label means unknown.

    Example: osnnd predict faces.osnn visitors.csv --id photo > answers.csv
    """
    keep = [id_column] if id_column else []
    loaded, dataset, found = _classify(model, data, reading, needs_labels=False, keep=keep)
    columns: dict[str, Iterable[Any]] = {}
    if id_column:
        columns["id"] = dataset.kept[id_column]
    if reading.skip_incomplete:  # else nothing would tell which answer is whose
        columns["row"] = dataset.rows.tolist()
    columns |= _result_columns(loaded, found)
    rows = zip(*columns.values(), strict=True)
    if as_json:
        for row in rows:
            say_json({**dict(zip(columns, row, strict=True)), "model": loaded.id})
        return
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # a file's content must not depend on the locale
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    as_text = lru_cache(len(loaded.about.classes) + 1_000)(_cell)
    writer.writerows([as_text(c) if isinstance(c, str) else c for c in row] for row in rows)


@reads_data
def evaluate(
    model: ModelPath,
    data: Data,
    reading: Reading,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw AKS against AUS, and the ratios of both kinds."),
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
        _check_destination(plot, [model, data, *filter(None, [reading.labels])])
    loaded, dataset, found = _classify(model, data, reading, needs_labels=True)
    if not loaded.about.classes:
        raise Refused("bad_model", f"{model} has no class to score. Enrol one first.")
    truths = np.array([loaded.code_of.get(label, NONE) for label in dataset.labels])
    answers = loaded.decide(found)
    scored = measures.evaluate(truths, answers, range(len(loaded.about.classes)))
    if not scored.known_truths:
        tell("Warning: no row has one of the model's classes. Check how the labels are spelled.")
    reasons = measures.tally_reasons(loaded.rule.reasons(found, answers), truths != NONE)
    report(as_json, {"model": loaded.id, **asdict(scored), "reasons": reasons}, show_measures)
    if plot:
        from osnnd.cli.tradeoff_plot import draw

        draw(loaded.rule, found, truths, plot)


def _read_unknowns(path: Path, reading: Reading, known: "Dataset", keep: list[str]) -> "Floats":
    """The file may be laid out as the training data is, or hold the features alone."""
    from osnnd.data import Shape

    shape = Shape(known.vectors.shape[1], known.features, known.index_base)
    alike = replace(reading, labels=None)
    with suppress(Refused):
        return alike.read(path, shape, needs_labels=False, keep=keep).vectors
    return replace(alike, label=None, ignore=None).read(path, shape, needs_labels=False).vectors


def _classify(
    model: Path, data: Path, reading: Reading, needs_labels: bool, keep: Sequence[str] = ()
) -> tuple["Model", "Dataset", "Neighbours"]:
    from osnnd.core.threads import usable_cores
    from osnnd.data import Shape
    from osnnd.model import load

    loaded = load(model)
    shape = Shape(loaded.about.dim, loaded.about.features, loaded.about.index_base)
    dataset = reading.read(data, shape, needs_labels=needs_labels, keep=keep)
    with progress() as step:
        found = loaded.search(dataset.vectors, step("Classifying"), usable_cores())
    return loaded, dataset, found


def _check_destination(output: Path, inputs: list[Path]) -> None:
    """Before the slow part, not after it."""
    present = filter(Path.exists, inputs)
    if output.exists() and (not output.is_file() or any(map(output.samefile, present))):
        raise Refused(
            "unwritable", f"{output} is the data or the model, or not a file. Name a new file."
        )
    if not output.parent.is_dir():
        raise Refused("unwritable", f"There is no folder {output.parent}. Make it first.")


def _result_columns(model: "Model", found: "Neighbours") -> dict[str, Iterable[Any]]:
    answers, grounds = model.answer(found), model.grounds(found)

    def where_matched(values: list[Any]) -> Iterable[Any]:
        return (
            None if name is None else v for name, v in zip(answers.nearest, values, strict=True)
        )

    return {
        "label": answers.labels,
        "nearest": answers.nearest,
        "ratio": answers.ratios,
        "distance": where_matched(answers.distances),
        "score": where_matched(grounds.scores),
        "reason": grounds.reasons,
        "runner_up": grounds.runners_up,
    }


def _cell(name: str) -> str:
    """A class name or id that neither a spreadsheet nor a terminal will act on."""
    if _FORMULA.match(name) and not _PLAIN_NUMBER.fullmatch(name):
        name = "'" + name
    return printable(name) if sys.stdout.isatty() else name
