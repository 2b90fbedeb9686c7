"""A small gallery, and ways to write it, for the tests of how people store embeddings."""

import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

NAMES = ["Ana Lind", "Bo", "Zoé Ek", "Dag"]
DIM = 16
CODES = np.tile(np.arange(4), 6)
Y = [NAMES[code] for code in CODES]
X = (0.2 * np.random.default_rng(0).normal(size=(24, DIM))).astype(np.float32)
ROWS = list(zip(Y, X.tolist(), strict=True))
OF = {name: X[np.equal(CODES, code)].tolist() for code, name in enumerate(NAMES)}
FILES = [f"img{i * 7 % 24}.jpg" for i in range(24)]
COLUMNS = [f"f{i}" for i in range(DIM)]


def cells(*values, between=","):
    return between.join(map(str, values))


def lines(*parts):
    """Each part is a line, or many."""
    return "".join(f"{line}\n" for p in parts for line in ([p] if isinstance(p, str) else p))


def jsonl(records):
    return lines(map(json.dumps, records))


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def npy(array):
    return saved(lambda file: np.save(file, array))


def npz(*arrays, **named):
    return saved(lambda file: np.savez(file, *arrays, **named))


def parquet(columns, **metadata):
    metadata = {key: json.dumps(value) for key, value in metadata.items()}
    return saved(lambda file: pq.write_table(pa.table(columns, metadata=metadata), file))


def assert_holds(dataset, rows=ROWS):
    """The dataset has these labelled vectors, in any order."""
    found = sorted(zip(dataset.labels, dataset.vectors.tolist(), strict=True))
    assert [label for label, _ in found] == [label for label, _ in sorted(rows)]
    assert np.allclose([x for _, x in found], [x for _, x in sorted(rows)], atol=6e-4)
