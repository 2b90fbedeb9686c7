"""Pick the reader for a file, and check that what it read suits the model."""

from pathlib import Path

from osnnd.data.dataset import Dataset, Selection
from osnnd.data.npz import read_npz
from osnnd.errors import Refused
from osnnd.files import reading


def read(path: Path, selection: Selection) -> Dataset:
    with reading(path) as file:
        is_archive = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
        file.seek(0)
        try:
            if is_archive:
                dataset = read_npz(file, selection)
            else:
                # Imported here, since pyarrow is slow to load.
                from osnnd.data.columns import select
                from osnnd.data.delimited import read_csv

                dataset = select(read_csv(file, selection), selection)
        except Refused as refusal:
            raise Refused(refusal.code, f"{path}: {refusal}") from refusal
    dim = dataset.vectors.shape[1]
    if selection.shape and dim != selection.shape.dim:
        raise Refused(
            "bad_dimension",
            f"{path} has {dim} features but the model takes {selection.shape.dim}. Use vectors "
            "from the model's extractor, or leave columns out with --ignore.",
        )
    return dataset
