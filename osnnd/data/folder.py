"""A folder with a file or a subfolder for each class."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from osnnd.data.dataset import Dataset, Progress, Selection
from osnnd.data.formats.arrays import as_rows, load_array
from osnnd.data.formats.named_arrays import Entry, named_table
from osnnd.data.limits import MAX_FILES, check_size
from osnnd.data.opening import errors_named, size_of
from osnnd.data.table.headings import names_identity, names_label
from osnnd.data.table.table import Table
from osnnd.errors import Refused, listing

_SUFFIXES = (".npy", ".npz", ".parquet", ".json", ".jsonl", ".csv", ".tsv", ".vec", ".txt")


def read_folder(
    folder: Path,
    selection: Selection,
    read: Callable[[Path, Selection], Dataset],
    progress: Progress | None,
) -> Table:
    """The files of the commonest type must all be read. Others may be notes or pictures."""
    with errors_named(folder):
        files = [path for path in _files(folder) if not _is_same(path, selection.label_file)]
        readable = [path for path in files if path.suffix.lower() in _SUFFIXES]
        if not readable:
            raise Refused(
                "bad_data",
                f"The folder has no file of vectors ({listing(_SUFFIXES)}). osnnd does not embed "
                "pictures or sounds: save a vector for each.",
            )
        check_size("Its files have", sum(path.stat().st_size for path in readable))
        _require_no_label_file(readable, selection)
    suffixes = Counter(path.suffix.lower() for path in readable)
    usual = ".npy" if ".npy" in suffixes else max(_SUFFIXES, key=lambda suffix: suffixes[suffix])
    entries: dict[Path, Entry] = {}
    for done, path in enumerate(sorted(readable, key=lambda path: path.suffix.lower() != usual)):
        try:
            entry = _entry(folder, path, selection, read)
        except Refused:
            if path.suffix.lower() == usual:
                raise
            continue
        dim = next(iter(entries.values()), entry).vectors.shape[1]
        if path.suffix.lower() == usual or entry.vectors.shape[1] == dim:
            entries[path] = entry
        if progress:
            progress(done + 1, len(readable))
    with errors_named(folder):
        table = named_table([entries[path] for path in readable if path in entries], selection)
    if others := [repr(str(path.relative_to(folder))) for path in files if path not in entries]:
        table.notes.append(f"Left out the files that hold no such vectors: {listing(others, 5)}.")
    return table


def _files(folder: Path) -> list[Path]:
    """Without the hidden files that file managers leave."""

    def fail(error: OSError) -> None:
        raise error

    files: list[Path] = []
    for count, (parent, folders, names) in enumerate(os.walk(folder, True, fail, followlinks=True)):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
        if max(count, len(files)) > MAX_FILES:
            raise Refused(
                "too_large",
                f"It has over the limit of {MAX_FILES:,} files. Save one array instead.",
            )
    return sorted(filter(Path.is_file, files), key=lambda path: path.parts)


def _is_same(path: Path, other: Path | None) -> bool:
    return other is not None and path.name == other.name and path.resolve() == other.resolve()


def _require_no_label_file(files: list[Path], selection: Selection) -> None:
    labels = [path for path in files if names_label(path.stem) or names_identity(path.stem)]
    if len(files) == 2 and len(labels) == 1 and selection.needs_labels and not selection.label:
        (vectors,) = set(files) - set(labels)
        raise Refused(
            "bad_data",
            f"It seems to hold vectors and their labels. Give {vectors} with --labels {labels[0]}, "
            "or --label file if each file is a class.",
        )


def _without_partition_key(folder: str) -> str:
    """Spark and Arrow keep the rows of Zoé in the folder `label=Zo%C3%A9`."""
    key, _, value = folder.partition("=")
    return unquote(value) if value and key.isidentifier() else folder


def _entry(
    folder: Path, path: Path, selection: Selection, read: Callable[[Path, Selection], Dataset]
) -> Entry:
    name = (*map(_without_partition_key, path.parts[len(folder.parts) : -1]), path.stem)
    if path.suffix.lower() == ".npy":  # a quick way, since there may be a file for each vector
        with errors_named(path), path.open("rb") as file:
            return Entry(name, as_rows(load_array(file, "X", size_of(file)), "It", may_be_one=True))
    own = replace(selection, label=None, label_file=None, extra_columns=(), only_class=None)
    dataset = read(path, replace(own, needs_labels=False, wants_labels=True, shape=None))
    # numpy.savetxt writes a lone vector as a column.
    vectors = dataset.vectors.T if dataset.vectors.shape[1] == 1 else dataset.vectors
    labels = () if selection.label else dataset.labels
    return Entry(name, np.array(vectors), labels, dataset.features)
