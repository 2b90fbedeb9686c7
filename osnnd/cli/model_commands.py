"""`osnnd fit`, `inspect`, `predict` and `evaluate`: models without a daemon."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from osnnd.cli.data_options import Data, Reading, reads_data
from osnnd.cli.terminal import (
    Json,
    figure,
    printable,
    progress,
    report,
    say_json,
    say_table,
    tell,
)
from osnnd.errors import Refused, listing

if TYPE_CHECKING:
    from osnnd.data import Dataset
    from osnnd.model import Model
    from osnnd.model.model import Answers

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A file made by `osnnd fit`.")]

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def _threshold(text: str | None) -> float | None:
    if text is None or text == "auto":
        return None
    if not (_PLAIN_NUMBER.fullmatch(text) and 0 <= float(text) <= 1):
        raise typer.BadParameter("give a number from 0 to 1, or auto.", param_hint="--threshold")
    return float(text)


def _weight(value: float) -> float:
    if not 0 < value < 1:
        raise typer.BadParameter("give a number above 0 and below 1.")
    return value


@reads_data
def fit(
    data: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    reading: Reading,
    threshold: Annotated[
        str | None,
        typer.Option(metavar="T", help="The largest ratio accepted, 0 to 1. Default: search."),
    ] = None,
    metric: Annotated[
        Literal["euclidean", "cosine", "manhattan"],
        typer.Option(help="Most embeddings want cosine."),
    ] = "euclidean",
    scale: Annotated[
        Literal["none", "minmax", "standard"],
        typer.Option(help="Kept in the model, and applied to every later vector."),
    ] = "none",
    known_weight: Annotated[
        float,
        typer.Option(callback=_weight, help="The search's weight on AKS; higher rejects less."),
    ] = 0.5,
    embedder: Annotated[
        str | None, typer.Option(metavar="NAME", help="What made the vectors; the daemon checks.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seeds the search.")] = 0,
    as_json: Json = False,
) -> None:
    """Fit a model to labelled vectors.

    Example: osnnd fit faces.npz -o faces.osnn --metric cosine
    """
    given = _threshold(threshold)
    _check_destination(output, [data, *filter(None, [reading.labels])])
    from osnnd import model as models

    dataset = reading.read(data)
    options = models.FitOptions(given, metric, scale, known_weight, embedder, seed)
    with progress() as step:
        model, warnings = models.fit(
            dataset.vectors, dataset.labels, options, dataset.features, step, dataset.index_base
        )
    for warning in warnings:
        tell(f"Warning: {warning}")
    try:
        models.save(model, output)
    except OSError as error:
        raise Refused(
            "unwritable", f"Cannot write {output}: {error.strerror}. Choose another place."
        ) from error
    report(as_json, model.summary(), _show_summary)


def inspect(model: ModelPath, as_json: Json = False) -> None:
    """Describe a model file.

    Example: osnnd inspect faces.osnn
    """
    from osnnd.model import load

    report(as_json, load(model).summary(), _show_summary)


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
    loaded, dataset, answers = _classify(model, data, reading, needs_labels=False, keep=keep)
    columns: dict[str, Iterable[Any]] = {}
    if id_column:
        columns["id"] = dataset.kept[id_column]
    if reading.skip_incomplete:  # else nothing would tell which answer is whose
        columns["row"] = dataset.rows.tolist()
    columns |= _result_columns(answers)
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
def evaluate(model: ModelPath, data: Data, reading: Reading, as_json: Json = False) -> None:
    """Score a model on labelled rows. A class that the model lacks counts as unknown.

    Example: osnnd evaluate faces.osnn held-out.npz
    """
    import numpy as np

    from osnnd import core

    loaded, dataset, answers = _classify(model, data, reading, needs_labels=True)
    labels = np.array(answers.labels, dtype=object)
    measures = core.evaluate(dataset.labels, labels, loaded.about.classes)
    if not measures.known_truths:
        tell("Warning: no row has one of the model's classes. Check how the labels are spelled.")
    report(as_json, {"model": loaded.id, **asdict(measures)}, _show_measures)


def _classify(
    model: Path, data: Path, reading: Reading, needs_labels: bool, keep: Sequence[str] = ()
) -> tuple["Model", "Dataset", "Answers"]:
    from osnnd.core.threads import usable_cores
    from osnnd.data import Shape
    from osnnd.model import load

    loaded = load(model)
    shape = Shape(loaded.about.dim, loaded.about.features, loaded.about.index_base)
    dataset = reading.read(data, shape, needs_labels=needs_labels, keep=keep)
    with progress() as step:
        found = loaded.search(dataset.vectors, step("Classifying"), usable_cores())
    return loaded, dataset, loaded.answer(found)


def _check_destination(output: Path, inputs: list[Path]) -> None:
    """Before the slow part, not after it."""
    present = filter(Path.exists, inputs)
    if output.exists() and (not output.is_file() or any(map(output.samefile, present))):
        raise Refused(
            "unwritable", f"{output} is the data, or not a file. Name a new file with -o."
        )
    if not output.parent.is_dir():
        raise Refused("unwritable", f"There is no folder {output.parent}. Make it first.")


def _result_columns(answers: "Answers") -> dict[str, Iterable[Any]]:
    pairs = zip(answers.nearest, answers.distances, strict=True)
    return {
        "label": answers.labels,
        "nearest": answers.nearest,
        "ratio": answers.ratios,
        "distance": (None if nearest is None else distance for nearest, distance in pairs),
    }


def _cell(name: str) -> str:
    """A class name or id that neither a spreadsheet nor a terminal will act on."""
    if _FORMULA.match(name) and not _PLAIN_NUMBER.fullmatch(name):
        name = "'" + name
    return printable(name) if sys.stdout.isatty() else name


def _show_summary(summary: dict[str, Any]) -> None:
    expected = summary["expected"]
    scaled = "" if summary["scale"] == "none" else f", {summary['scale']} scaling"
    say_table(
        [
            ("model", summary["model"]),
            ("rows", f"{summary['rows']:,} of {summary['dim']:,} features"),
            ("classes", f"{len(summary['classes']):,}: {listing(summary['classes'])}"),
            ("metric", summary["metric"] + scaled),
            *([("embedder", summary["embedder"])] if summary["embedder"] else []),
            ("threshold", f"{summary['threshold']:.4f} ({summary['threshold_source']})"),
            ("expected", f"AKS {figure(expected['aks'])}, AUS {figure(expected['aus'])}"),
            ("fitted", summary["fitted_at"]),
        ]
    )


def _show_measures(measures: dict[str, Any]) -> None:
    meanings = {
        "aks": ("AKS", f"named rightly, of {measures['known_truths']:,} known rows"),
        "fu": ("  FU", "called unknown"),
        "mis": ("  MIS", "given another class"),
        "aus": ("AUS", f"called unknown, of {measures['unknown_truths']:,} unknown rows"),
        "na": ("NA", "the mean of AKS and AUS"),
        "osfm_macro": ("OSFM macro", "open-set F-measure, each class alike"),
        "osfm_micro": ("OSFM micro", "open-set F-measure, each row alike"),
    }
    say_table((name, figure(measures[key]), text) for key, (name, text) in meanings.items())
