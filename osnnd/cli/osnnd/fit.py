"""`osnnd fit`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from osnnd.cli.data_options import Data, Reading, reads_data
from osnnd.cli.osnnd.fit_options import RULE_HELP, Metric, Rule, Scale, number_or_auto, share
from osnnd.cli.osnnd.model_output import show_summary
from osnnd.cli.row_notes import IdColumn, MetaColumns, NoteColumns
from osnnd.cli.terminal import Json, progress, report, tell
from osnnd.errors import Refused
from osnnd.files import check_destination, require_no_other_data

if TYPE_CHECKING:
    from osnnd.core.types import Floats
    from osnnd.data import Dataset
    from osnnd.model import Model
    from osnnd.model.segment import Note

_CHECKING_WORK = 1e10  # multiplications: a fraction of a second
_MOST_FOR_A_HINT, _FEWEST_FOR_A_HINT = 1_000, 300  # held-out rows


@reads_data
def fit(
    data: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="Write the model to this file.")
    ],
    reading: Reading,
    metric: Annotated[
        Metric, typer.Option(help="Measure distance this way. Cosine suits most embeddings.")
    ] = "euclidean",
    scale: Annotated[
        Literal["auto", Scale],
        typer.Option(
            help="Scale the features this way, in the model and in every later vector. auto "
            "scales columns of very different ranges only if held-out rows clearly gain from "
            "it."
        ),
    ] = "auto",
    rule: Annotated[Rule, typer.Option(metavar="NAME", help=RULE_HELP)] = "ratio",
    threshold: Annotated[
        str | None,
        typer.Option(
            metavar="T", help="Accept scores up to T. By default, the fit searches for a threshold."
        ),
    ] = None,
    threshold_search: Annotated[
        Literal["auto", "paper", "sweep"],
        typer.Option(
            help="Search for the threshold this way. paper makes one random trial, and auto also "
            "checks that trial if rows are few. sweep holds out every row in turn, and finds "
            "the exact best."
        ),
    ] = "auto",
    known_weight: Annotated[
        float,
        typer.Option(
            callback=share,
            help="Give AKS this weight in the threshold search. A higher weight rejects less.",
        ),
    ] = 0.5,
    target_aks: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            callback=share,
            help="Choose a threshold that names this share of known vectors correctly.",
        ),
    ] = None,
    target_aus: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            callback=share,
            help="Choose a threshold that rejects this share of unknown vectors.",
        ),
    ] = None,
    unknowns: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Use the real unknown vectors in this file to guide the threshold search.",
        ),
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(
            metavar="COL",
            help="Hold out rows together if they agree in this column, such as a speaker, a video "
            "or a day.",
        ),
    ] = None,
    id_column: IdColumn = None,
    meta_columns: MetaColumns = None,
    max_distance: Annotated[
        str | None,
        typer.Option(
            metavar="D|auto",
            help="Reject a vector that is farther than D from every row. With this limit, a model "
            "may have a single class.",
        ),
    ] = None,
    embedder: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Record what made the vectors. The daemon refuses vectors that name another "
            "embedder.",
        ),
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, help="Seed the threshold search with this number.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Fit a model to labelled vectors.

    Example: osnnd fit faces.npz -o faces.osnn --metric cosine --rule auto --target-aus 0.99
    """
    from osnnd import model as models
    from osnnd.core.threads import usable_cores
    from osnnd.model.audit import audit, grave_finding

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

    noted = NoteColumns(id_column, meta_columns or [])
    extra_columns = [*filter(None, [group]), *noted.names]
    dataset = reading.read(data, extra_columns=extra_columns, scratch=output.parent)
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
            notes=_notes(noted, dataset),
        )
        findings = audit(model, _CHECKING_WORK, step("Checking the rows"), usable_cores())
        hint = (
            _auto_hint(model)
            if rule == "ratio" and model.header.threshold_source == "searched"
            else None
        )
    if finding := grave_finding(model, findings):
        warnings.append(f"{finding}. `osnnd audit {output}` lists them.")
    if scale == "auto" and model.header.scale != "none":
        tell(
            f"The columns' ranges differ widely, and held-out rows do clearly better with "
            f"{model.header.scale} scaling, so the model has it. To fit without, use --scale none."
        )
    if hint:
        tell(hint)
    for warning in warnings:
        tell(f"Warning: {warning}")
    try:
        models.save(model, output)
    except OSError as error:
        raise Refused(
            "unwritable", f"Cannot write {output}: {error.strerror}. Choose another place."
        ) from error
    report(as_json, model.summary(), show_summary)


def _auto_hint(model: "Model") -> str | None:
    from osnnd.core.calibration.rule_choice import clear_gain
    from osnnd.core.threads import usable_cores
    from osnnd.core.training import Training

    header, affordable = model.header, int(_CHECKING_WORK / model.gallery.work_a_query)
    # A target is not a trade of AKS for AUS, and a whitening has seen the rows that it would judge.
    if header.target_aks or header.target_aus or header.whitened:
        return None
    most = min(_MOST_FOR_A_HINT, max(_FEWEST_FOR_A_HINT, affordable))
    training = Training(model.gallery, model.groups)
    if not (gain := clear_gain(training, model.rule, most, header.known_weight, usable_cores())):
        return None
    return (
        f"--rule auto would gain clearly here: on held-out rows and classes, NA rises from "
        f"{gain[0]:.2f} to {gain[1]:.2f}. The default bears drift better."
    )


def _notes(noted: NoteColumns, dataset: "Dataset") -> "list[Note]":
    """Ids and metas have the limits of those that are sent."""
    from osnnd.model.segment import Note
    from osnnd.wire.codec.echo import pack
    from osnnd.wire.codec.fields import read_echo, read_id

    if not noted.names:
        return []
    notes, nothing = [], [None] * len(dataset.rows)
    columns = noted.ids_in(dataset) or nothing, noted.metas_in(dataset) or nothing
    for row, row_id, meta in zip(dataset.rows.tolist(), *columns, strict=True):
        try:
            notes.append(Note(None, read_id(pack(row_id)), read_echo(pack(meta), "meta")))
        except Refused as refusal:
            raise Refused(refusal.code, f"Row {row} (counting from 0): {refusal}") from refusal
    return notes


def _read_unknowns(
    path: Path, reading: Reading, known: "Dataset", extra_columns: list[str]
) -> "Floats":
    """The file may be laid out as the training data is, or hold the features alone."""
    from osnnd.data import Shape

    shape = Shape(known.vectors.shape[1], known.features, known.index_base)
    alike = replace(reading, labels=None)
    with suppress(Refused):
        return alike.read(path, shape, needs_labels=False, extra_columns=extra_columns).vectors
    bare = replace(alike, label=None, vectors=None, ignore=None, forced=None)
    return bare.read(path, shape, needs_labels=False).vectors
