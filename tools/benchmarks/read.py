"""Time osnnd's reader against pyarrow's plain read of the same large files.

Usage: tools/bench read [--gigabytes 1] [--repeats 3] [CASE...]

Each read runs in a new process with the file in the page cache, and the best time counts. Memory
is that process's peak, interpreter included. The files are made in $TMPDIR and deleted.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from osnnd.data import Selection, read

DIM = 128
BYTES_A_NUMBER = {
    "csv": 19.6,  # all 17 digits
    "csv-short": 7.4,  # four decimals
    "parquet-float64": 8.25,
    "parquet-float32": 4.6,
    "parquet-list": 4,  # of float32
}
CASES = tuple(BYTES_A_NUMBER)


def write(case: str, path: Path, gigabytes: float) -> None:
    rows = int(gigabytes * 1e9 / BYTES_A_NUMBER[case] / DIM)
    random = np.random.default_rng(0)
    labels = pa.array([f"class {i}" for i in range(100)]).take(random.integers(100, size=rows))
    if case == "parquet-list":
        numbers = pa.array(random.standard_normal(rows * DIM, np.float32))
        offsets = np.arange(rows + 1, dtype=np.int32) * DIM
        columns = {"embedding": pa.ListArray.from_arrays(offsets, numbers)}
    else:
        dtype = np.float32 if case == "parquet-float32" else np.float64
        columns = {f"f{i}": random.standard_normal(rows, dtype) for i in range(DIM)}
    if case == "csv-short":
        columns = {name: numbers.round(4) for name, numbers in columns.items()}
    table = pa.table({**columns, "label": labels})
    (pyarrow.csv.write_csv if "csv" in case else pyarrow.parquet.write_table)(table, path)


def measure(reader: str, path: Path) -> dict[str, float]:
    began, array_bytes = time.perf_counter(), 0
    if reader == "osnnd":
        array_bytes = read(path, Selection()).vectors.nbytes
    else:
        (pyarrow.csv.read_csv if "csv" in path.name else pyarrow.parquet.read_table)(path)
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {"seconds": seconds, "peak": peak, "array": array_bytes}


def in_new_process(*arguments: object) -> str:
    """Also for writing, since a child would inherit our peak memory as its own."""
    command = [sys.executable, __file__, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def compare(case: str, path: Path, gigabytes: float, repeats: int) -> None:
    in_new_process(case, "--write", path, "--gigabytes", gigabytes)
    runs: dict[str, list[dict[str, float]]] = {"plain": [], "osnnd": []}
    for _ in range(repeats):
        for reader, results in runs.items():
            results.append(json.loads(in_new_process("--measure", reader, path)))
    plain, ours = (min(run["seconds"] for run in results) for results in runs.values())
    peak, array = (max(run[key] for run in runs["osnnd"]) for key in ("peak", "array"))
    print(
        f"{case:16} file {path.stat().st_size / 1e9:.2f} GB  pyarrow {plain:.2f} s  "
        f"osnnd {ours:.2f} s  time x{ours / plain:.2f}  "
        f"array {array / 1e9:.2f} GB  peak {peak / 1e9:.2f} GB  memory x{peak / array:.2f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--gigabytes", type=float, default=1.0, help="of each file")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not set(options.cases) <= set(CASES):
        parser.error(f"choose cases from: {', '.join(CASES)}")
    if options.write:
        write(options.cases[0], options.write, options.gigabytes)
    elif options.measure:
        print(json.dumps(measure(options.measure[0], Path(options.measure[1]))))
    else:
        for case in options.cases or CASES:
            with TemporaryDirectory(prefix="osnnd-bench-") as folder:
                compare(case, Path(folder, case), options.gigabytes, options.repeats)


if __name__ == "__main__":
    main()
