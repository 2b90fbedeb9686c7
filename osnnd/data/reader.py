"""Find a file's format by its content, read it, and check that its vectors suit the model."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from osnnd.data.dataset import Dataset, Progress, Selection, Step
from osnnd.data.folder import read_folder
from osnnd.data.formats import FORMATS
from osnnd.data.formats.base import Source
from osnnd.data.labels import read_labels
from osnnd.data.opening import errors_named, opened
from osnnd.data.table.cells import as_classes, normal_labels, to_text
from osnnd.data.table.loading import Samples, load_samples
from osnnd.data.table.pruning import prune
from osnnd.data.table.roles import Roles, assign_roles
from osnnd.data.table.summary import summary
from osnnd.data.table.table import Table
from osnnd.data.table.warnings import feature_warnings, label_warnings
from osnnd.errors import Refused, listing
from osnnd.names import normal_name

_SAVETXT_NUMBER = re.compile(r"-?[0-9]\.[0-9]{6,18}e\+[0-9]{2}|-?[0-9]+\.0{6,}")


def read(path: Path, selection: Selection, step: Step = lambda _: None) -> Dataset:
    """Read a file or a folder; `-` is standard input. What cannot be read rightly is `Refused`."""
    with _table(path, selection, step) as (table, progress):
        roles = assign_roles(table, selection)
        may_hold_id = selection.shape and len(roles.features) == selection.shape.dim + 1
        may_be_one = len(roles.features) == 1 and not selection.needs_labels
        if not (roles.has_list_column or may_hold_id or may_be_one):
            _check_dimension(len(roles.features), selection)
        samples = load_samples(table, roles, selection, progress)
    if selection.shape and may_be_one and samples.vectors.shape == (selection.shape.dim, 1):
        samples = _as_one_row(samples)
    label_source = str(roles.label) if roles.label else None
    if selection.label_file and selection.reads_labels:
        with opened(selection.label_file, step) as file:
            source = Source(file, selection, None, table.notes)
            labels, label_source = read_labels(source, samples, roles.keys, table.is_ordered)
            samples = _with_labels(samples, normal_labels(labels), selection, table.notes)
    classes = selection.shape.classes if selection.shape else ()
    samples = replace(samples, labels=as_classes(_without_savetxt_padding(samples.labels), classes))
    with errors_named(path):
        _require_one_spelling(set(samples.labels))
        roles, samples = prune(roles, samples, selection.shape)
        _check_dimension(dim := samples.vectors.shape[1], selection)
        notes = [*table.notes, *_warnings(roles, samples, selection)]
        if selection.fitting or roles.is_guess or roles.left_out:
            notes.insert(0, summary(roles, label_source, dim, selection.format.dtype))
        if selection.only_class is not None:
            samples = _of_class(samples, normal_name(selection.only_class), notes)
    return Dataset(
        vectors=samples.vectors,
        labels=samples.labels,
        rows=samples.rows,
        extras={wanted: samples.texts[column] for wanted, column in roles.extras.items()},
        features=roles.names,
        index_base=table.index_base,
        notes=list(dict.fromkeys(notes)),
    )


@contextmanager
def _table(path: Path, selection: Selection, step: Step) -> Iterator[tuple[Table, Progress | None]]:
    if path.is_dir():
        table = read_folder(path, selection, read, step("Reading"))
        with errors_named(path):
            yield table, None
        return
    with opened(path, step, selection.scratch) as file:
        source = Source(file, selection, step("Reading"))
        yield next(f for f in FORMATS if f.matches(source)).read(source), source.progress


def _as_one_row(samples: Samples) -> Samples:
    """numpy.savetxt and pandas write a lone vector as a column."""
    if samples.labels or samples.texts or samples.row_count != len(samples.rows):
        return samples
    return Samples(samples.vectors.T, samples.rows[:1], [], {}, 1)


def _check_dimension(dim: int, selection: Selection) -> None:
    if selection.shape and dim != selection.shape.dim:
        raise Refused(
            "bad_dimension",
            f"It has {dim} features but the model takes {selection.shape.dim}. Use vectors "
            "from the model's extractor, or leave columns out with --ignore.",
        )


def _require_one_spelling(classes: set[str]) -> None:
    """Files that were saved in two encodings and then joined would split a class in two."""
    for name in classes:
        if not name.isascii() and (garbled := name.encode().decode("cp1252", "replace")) in classes:
            raise Refused(
                "bad_data",
                f"The labels {name!r} and {garbled!r} are one name in two encodings. "
                "Save all parts of the file as UTF-8.",
            )


def _with_labels(
    samples: Samples, labels: list[str], selection: Selection, notes: list[str]
) -> Samples:
    samples = replace(samples, labels=labels)
    if "" not in labels or not selection.needs_labels:
        return samples
    has_label = np.array(labels, object) != ""
    if not (selection.skip_incomplete and has_label.any()):
        raise Refused(
            "bad_data",
            f"Label {samples.rows[labels.index('')] + 1} is missing. "
            "Fill it in, or drop such rows with --skip-incomplete.",
        )
    notes.append(f"Dropped {labels.count(''):,} of {samples.row_count:,} rows as unlabelled.")
    return samples.where(has_label, selection.scratch)


def _of_class(samples: Samples, name: str, notes: list[str]) -> Samples:
    """Only the rows of this class, so that rows labelled otherwise are not enrolled under it."""
    if not any(samples.labels) or set(samples.labels) == {name}:
        return samples
    others = listing(repr(label) for label in dict.fromkeys(samples.labels) if label != name)
    if name not in samples.labels:
        raise Refused(
            "bad_data",
            f"No row is labelled {name!r}, only: {others}. Give one of these as the class, name "
            "the right column with --label, or take every row with --all-rows.",
        )
    own = samples.where(np.array([label == name for label in samples.labels]))
    count = len(samples.labels)
    notes.append(f"Left out {count - len(own.labels):,} of {count:,} rows, labelled {others}.")
    return own


def _without_savetxt_padding(labels: list[str]) -> list[str]:
    """numpy.savetxt writes class 3 as 3.000000000000000000e+00, which is read as 3."""
    if not labels or not _SAVETXT_NUMBER.fullmatch(labels[0]):
        return labels
    names = {name: to_text(float(name)) for name in set(labels) if _SAVETXT_NUMBER.fullmatch(name)}
    return [names.get(label, label) for label in labels]


def _warnings(roles: Roles, samples: Samples, selection: Selection) -> list[str]:
    warnings = list(label_warnings(roles.label, samples.labels, selection.fitting))
    if not (roles.has_list_column or roles.matched_by_name):
        warnings += feature_warnings(roles, samples.vectors)
    return warnings
