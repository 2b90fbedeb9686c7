"""`osnnd fit`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from osnnd.cli.data_options import Data, Reading, reads_data
from osnnd.cli.osnnd.fit_options import RULE_HELP, Metric, Rule, Scale, number_or_auto, share
from osnnd.cli.osnnd.model_report import show_summary
from osnnd.cli.terminal import Json, progress, report, tell
from osnnd.errors import Refused
from osnnd.files import check_destination, require_no_other_data

if TYPE_CHECKING:
    from osnnd.core.types import Floats
    from osnnd.data import Dataset


@reads_data
def fit(
    data: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    reading: Reading,
    metric: Annotated[Metric, typer.Option(help="Most embeddings want cosine.")] = "euclidean",
    scale: Annotated[
        Literal["auto", Scale],
        typer.Option(
            help="Kept in the model, and applied to every later vector. auto scales columns of "
            "unlike ranges where held-out rows clearly gain; none never does."
        ),
    ] = "auto",
    rule: Annotated[Rule, typer.Option(metavar="NAME", help=RULE_HELP)] = "ratio",
    threshold: Annotated[
        str | None, typer.Option(metavar="T", help="The largest score accepted. Default: search.")
    ] = None,
    threshold_search: Annotated[
        Literal["auto", "paper", "sweep"],
        typer.Option(
            help="paper is one random trial; auto also checks it where rows are few; sweep is the "
            "exact best with every row held out in turn."
        ),
    ] = "auto",
    known_weight: Annotated[
        float,
        typer.Option(callback=share, help="The search's weight on AKS; higher rejects less."),
    ] = 0.5,
    target_aks: Annotated[
        float | None,
        typer.Option(metavar="SHARE", callback=share, help="Name this share of known vectors."),
    ] = None,
    target_aus: Annotated[
        float | None,
        typer.Option(metavar="SHARE", callback=share, help="Reject this share of unknown vectors."),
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

    given = number_or_auto(threshold, "--threshold")
    options = models.FitOptions(
        threshold=None if given == "auto" else given,
        metric=metric,
        scale=scale,
        known_weight=known_weight,
        embedder=embedder,
        seed=seed,
        rule=rule,
        threshold_search=threshold_search,
        target_aks=target_aks,
        target_aus=target_aus,
        max_distance=number_or_auto(max_distance, "--max-distance"),
    )
    try:
        options.for_calibration()
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--threshold") from error
    check_destination(output, [data, *filter(None, [reading.labels, unknowns])])
    require_no_other_data(output)

    extra_columns = [group] if group else []
    dataset = reading.read(data, extra_columns=extra_columns)
    real = _read_unknowns(unknowns, reading, dataset, extra_columns) if unknowns else None
    with progress() as step:
        model, warnings = models.fit(
            dataset.vectors,
            dataset.labels,
            options,
            dataset.features,
            step,
            dataset.index_base,
            groups=dataset.extras[group] if group else None,
            unknowns=real,
        )
    if scale == "auto" and model.header.scale != "none":
        tell(
            f"The columns' ranges differ widely, and held-out rows do clearly better with "
            f"{model.header.scale} scaling, so the model has it. To fit without, use --scale none."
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


def _read_unknowns(
    path: Path, reading: Reading, known: "Dataset", extra_columns: list[str]
) -> "Floats":
    """The file may be laid out as the training data is, or hold the features alone."""
    from osnnd.data import Shape

    shape = Shape(known.vectors.shape[1], known.features, known.index_base)
    alike = replace(reading, labels=None)
    with suppress(Refused):
        return alike.read(path, shape, needs_labels=False, extra_columns=extra_columns).vectors
    bare = replace(alike, label=None, ignore=None, forced=None)
    return bare.read(path, shape, needs_labels=False).vectors
