"""Tell a file's format by its content, read it, and check that what it held suits the model."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from osnnd.data.dataset import Dataset, Progress, Selection, Step
from osnnd.data.formats.arff import is_arff, read_arff
from osnnd.data.formats.arrays import NPY_MARK, read_npy, read_npz
from osnnd.data.formats.delimited import read_delimited
from osnnd.data.formats.json_lines import is_json, read_json
from osnnd.data.formats.libsvm import is_libsvm, read_libsvm
from osnnd.data.formats.parquet import PARQUET_MARK, read_parquet
from osnnd.data.formats.xlsx import read_xlsx
from osnnd.data.label_file import read_labels
from osnnd.data.source import ZIP_MARKS, naming, opened, start_of
from osnnd.data.table.gather import Gathered, gather
from osnnd.data.table.pruning import prune
from osnnd.data.table.roles import Roles, assign_roles
from osnnd.data.table.table import Table, as_names, spell
from osnnd.data.table.warnings import doubtful_features, doubtful_labels
from osnnd.data.text.decoding import Text
from osnnd.errors import Refused, listing
from osnnd.names import normal_name

_OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an .xls workbook, or one with a password",
    rb"\x80[\x02-\x05]": "a pickle, which is never loaded because it can run code",
    rb"\x89HDF": "an HDF5 file",
    rb"ARROW1": "a Feather file",
    rb"MATLAB \d": "a MATLAB file",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd",
    rb"\x89OSNN": "an osnnd model",
}
_SAVETXT_NUMBER = re.compile(r"-?[0-9]\.[0-9]{18}e\+[0-9]{2}")


def read(path: Path, selection: Selection, step: Step = lambda _: None) -> Dataset:
    """Read a feature file; `-` is standard input. What cannot be read rightly is `Refused`."""
    with opened(path, step) as file:
        progress = step("Reading")
        table = _open_table(file, selection, progress)
        roles = assign_roles(table, selection)
        may_hold_id = selection.shape and len(roles.features) == selection.shape.dim + 1
        if not (roles.is_listed or may_hold_id):
            _check_dimension(len(roles.features), selection)
        found = gather(table, roles, selection, progress)
    if selection.label_file and selection.reads_labels:
        with opened(selection.label_file, step) as file:
            labels = as_names(read_labels(file, found.row_count, selection, table.notes))
            found = _with_labels(found, labels, selection, table.notes)
    found = replace(found, labels=_without_savetxt_padding(found.labels))
    with naming(path):
        roles, found = prune(roles, found, selection.shape, table.notes)
        _check_dimension(found.vectors.shape[1], selection)
        doubts = _doubts(roles, found, selection)
        if selection.only_class is not None:
            found = _of_class(found, normal_name(selection.only_class), table.notes)
    return Dataset(
        vectors=found.vectors,
        labels=found.labels,
        rows=found.rows,
        kept=found.kept,
        features=roles.names,
        index_base=table.index_base,
        notes=[*table.notes, *doubts],
    )


def _open_table(file: IO[bytes], selection: Selection, progress: Progress | None) -> Table:
    start = start_of(file)
    if start.startswith(NPY_MARK):
        return read_npy(file, selection)
    if start.startswith(PARQUET_MARK) and start[4:5] < b" " and start[4:5] not in b"\t\r\n":
        return read_parquet(file)
    if start.startswith(ZIP_MARKS):
        is_workbook = "xl/workbook.xml" in zipfile.ZipFile(file).namelist()
        return (read_xlsx if is_workbook else read_npz)(file, selection)
    for mark, what in _OTHER_FORMATS.items():
        if re.match(mark, start):
            raise Refused("bad_data", f"It is {what}. Save the features as CSV, Parquet or .npz.")
    notes: list[str] = []
    text = Text(file, selection.form.encoding, notes)
    if not selection.form.delimiter:
        if is_arff(text.first):
            return read_arff(text, notes)
        if is_json(text.first):
            return read_json(file, text, notes)
        if is_libsvm(text.first):
            return read_libsvm(text, selection, notes, progress)
    return read_delimited(text, selection, notes)


def _check_dimension(dim: int, selection: Selection) -> None:
    if selection.shape and dim != selection.shape.dim:
        raise Refused(
            "bad_dimension",
            f"It has {dim} features but the model takes {selection.shape.dim}. Use vectors "
            "from the model's extractor, or leave columns out with --ignore.",
        )


def _with_labels(
    found: Gathered, labels: list[str], selection: Selection, notes: list[str]
) -> Gathered:
    labels = [labels[row] for row in found.rows]
    found = replace(found, labels=labels)
    if "" not in labels or not selection.needs_labels:
        return found
    has_label = np.array(labels, object) != ""
    if not (selection.skip_incomplete and has_label.any()):
        raise Refused(
            "bad_data",
            f"Label {found.rows[labels.index('')] + 1} is missing. "
            "Fill it in, or drop such rows with --skip-incomplete.",
        )
    notes.append(f"Dropped {labels.count(''):,} of {found.row_count:,} rows as unlabelled.")
    return found.where(has_label)


def _of_class(found: Gathered, name: str, notes: list[str]) -> Gathered:
    """Rows that say they are of another class must not be filed under this one."""
    if not any(found.labels) or set(found.labels) == {name}:
        return found
    others = listing(repr(label) for label in dict.fromkeys(found.labels) if label != name)
    if name not in found.labels:
        raise Refused(
            "bad_data",
            f"No row is labelled {name!r}, only: {others}. Give one of these as the class, name "
            "the right column with --label, or take every row with --all-rows.",
        )
    own = found.where(np.array([label == name for label in found.labels]))
    count = len(found.labels)
    notes.append(f"Left out {count - len(own.labels):,} of {count:,} rows, labelled {others}.")
    return own


def _without_savetxt_padding(labels: list[str]) -> list[str]:
    """numpy.savetxt writes class 3 as 3.000000000000000000e+00, which is nobody's spelling."""
    if not labels or not _SAVETXT_NUMBER.fullmatch(labels[0]):
        return labels
    names = {name: spell(float(name)) for name in set(labels) if _SAVETXT_NUMBER.fullmatch(name)}
    return [names.get(label, label) for label in labels]


def _doubts(roles: Roles, found: Gathered, selection: Selection) -> list[str]:
    fitting = selection.needs_labels and selection.shape is None
    doubts = list(doubtful_labels(roles.label, found.labels, fitting))
    if not (roles.is_listed or roles.matched_by_name):
        doubts += doubtful_features(roles, found.vectors)
    return doubts
