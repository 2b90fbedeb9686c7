"""Time each layout of a gallery at two sizes, beside a plain .npz of the same vectors.

Each read runs in a new process. Its memory is the peak, less what the process had before.
"""

import argparse
import base64
import json
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from osnnd.data import Selection, read

DIM = 128
ROWS_A_CLASS = 10


def write_lines(path, lines):
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in lines)


def by_name(X, y):
    return {y[i]: X[i : i + ROWS_A_CLASS] for i in range(0, len(X), ROWS_A_CLASS)}


def npz(path, X, y):
    with path.open("wb") as file:
        np.savez(file, X=X, y=y)


def npz_by_name(path, X, y):
    with path.open("wb") as file:
        np.savez(file, **by_name(X, y))


def folder(path, X, y):
    for i, (name, x) in enumerate(zip(y, X, strict=True)):
        (path / name).mkdir(parents=True, exist_ok=True)
        np.save(path / name / f"{i}.npy", x)


def json_by_name(path, X, y):
    path.write_text(json.dumps({name: rows.tolist() for name, rows in by_name(X, y).items()}))


def typed_arrays(path, X, y):
    people = [
        {"label": name, "descriptors": [dict(enumerate(x)) for x in rows.tolist()]}
        for name, rows in by_name(X, y).items()
    ]
    path.write_text(json.dumps(people))


def nested_json_lines(path, X, y):
    bodies = ({"status": 200, "data": [{"embedding": x.tolist()}]} for x in X)
    write_lines(path, (json.dumps({"label": n, "body": b}) for n, b in zip(y, bodies, strict=True)))


def base64_cells(path, X, y):
    write_lines(path, (f"{n},{base64.b64encode(x).decode()}" for n, x in zip(y, X, strict=True)))


def printed_arrays(path, X, y):
    write_lines(path, (f'{name},"{[x]}"' for name, x in zip(y, X, strict=True)))


def unquoted_lists(path, X, y):
    write_lines(path, (f"{name},{x.tolist()}" for name, x in zip(y, X, strict=True)))


def glove(path, X, y):
    write_lines(path, (" ".join([name, *map(str, x)]) for name, x in zip(y, X, strict=True)))


def kaldi_pair(path, X, y):
    write_lines(path, (f"utt{i}  [ {' '.join(map(str, x))} ]" for i, x in enumerate(X)))
    write_lines(path.with_name("labels"), (f"utt{i} {y[i]}" for i in reversed(range(len(y)))))


def nested_parquet(path, X, y):
    people = by_name(X, y)
    pq.write_table(
        pa.table({"name": list(people), "faces": list(map(list, people.values()))}), path
    )


LAYOUTS = {
    write.__name__: write
    for write in (
        *(npz, npz_by_name, folder, json_by_name, typed_arrays, nested_json_lines, base64_cells),
        *(printed_arrays, unquoted_lists, glove, kaldi_pair, nested_parquet),
    )
}


def write(layout, path, rows):
    X = np.random.default_rng(0).standard_normal((rows, DIM), np.float32)
    LAYOUTS[layout](path, X, [f"person_{i // ROWS_A_CLASS}" for i in range(rows)])
    return sum(file.stat().st_size for file in path.parent.rglob("*") if file.is_file())


def measure(path, rows):
    labels = path.with_name("labels")
    before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    dataset = read(path, Selection(label_file=labels if labels.exists() else None))
    seconds = time.process_time() - began
    assert dataset.vectors.shape == (rows, DIM)
    assert len(set(dataset.labels)) == rows // ROWS_A_CLASS
    return seconds, 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run(layout, rows):
    with TemporaryDirectory(prefix="osnnd-bench-") as home:
        size = in_new_process(write, layout, Path(home, "data"), rows)
        return size, *in_new_process(measure, Path(home, "data"), rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layouts", nargs="*", metavar="LAYOUT", help=", ".join(LAYOUTS))
    parser.add_argument("--rows", type=int, default=10_000, help="then ten times as many")
    options = parser.parse_args()
    plain = run("npz", 10 * options.rows)[1]
    for layout in options.layouts or LAYOUTS:
        (_, usual, _), (size, seconds, memory) = (run(layout, n * options.rows) for n in (1, 10))
        print(
            f"{layout:18} {size / 1e6:4.0f} MB  {seconds:5.1f} s of CPU, "
            f"x{seconds / usual:4.1f} the usual size's, x{seconds / plain:5.1f} an npz's  "
            f"memory x{memory / size:.1f} the file",
            flush=True,
        )


if __name__ == "__main__":
    main()
