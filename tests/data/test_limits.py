import csv
import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from osnnd.data import Selection, limits, opening, read
from osnnd.errors import Refused


def test_a_file_past_the_limit_is_refused_unread(path, load):
    with path.open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)

    with pytest.raises(Refused, match="over the limit of 8,589,934,592"):
        load()


@pytest.mark.parametrize(
    ("start", "said"),
    ids=["json", "binary"],
    argvalues=[(b"[" + b'{"x": 1},' * 500, "As one JSON document"), (b"\xff\xd8", "neither text")],
)
def test_a_huge_json_array_or_binary_file_is_refused_unread(path, load, start, said):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(limits.MAX_BYTES)

    with pytest.raises(Refused, match=said):
        load()


def test_an_archive_heading_far_past_the_limit_is_refused_early(load, monkeypatch):
    monkeypatch.setattr(opening, "_FORECAST_AFTER_BYTES", 1)
    megabyte = gzip.compress(b"0,a\n" * (1 << 18))

    with pytest.raises(Refused, match="unpacks to about"):
        load(megabyte * 30_000)


@pytest.mark.parametrize(("rows", "said"), [(10**12, "over the limit"), (10**8, "cut short")])
def test_a_false_shape_allocates_nothing(path, load, rows, said):
    header = io.BytesIO()
    description = {"descr": "<f8", "fortran_order": False, "shape": (rows, 4)}
    np.lib.format.write_array_header_1_0(header, description)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("X.npy", header.getvalue())

    with pytest.raises(Refused, match=said):
        load()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (lambda: "1 999999999:1\n", "65,536 features"),
        (lambda: "1 65536:1\n" * 20_000, "vectors would take"),
        (lambda: "1," * 70_000 + "a\n", "65,536 features"),
        (lambda: "1" * (30 << 20), "Line 1 is over the limit"),
    ],
)
def test_what_is_too_wide_or_long_is_refused(load, content, said):
    with pytest.raises(Refused, match=said):
        load(content())


def test_parquet_is_refused_by_its_footer(load, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)

    with pytest.raises(Refused, match="cells would take"):
        load(pd.DataFrame({"x": np.zeros(50_000), "y": 1}).to_parquet())


@pytest.mark.parametrize("count", [b"\x09", b"\x02", b"\x0a"], ids=["-5", "1", "5"])
def test_parquet_with_a_false_count_of_rows_is_refused(load, count):
    whole = pd.DataFrame({"x": [0.5, 1, 2], "y": 1}).to_parquet()
    total = b"\x16%b\x19\x1c"  # in the footer: the count, then the list of row groups

    with pytest.raises(Refused, match="wrongly promises"):
        load(whole.replace(total % b"\x06", total % count, 1))


def test_progress_runs_to_the_end(path, small_chunks):
    path.write_bytes(gzip.compress(b"1,a\n" * 500))
    shares = {}

    read(path, Selection(), lambda step: lambda n, of: shares.setdefault(step, []).append(n / of))

    assert list(shares) == ["Unpacking", "Reading"]
    assert shares["Reading"] == sorted(shares["Reading"])
    assert shares["Reading"][0] < shares["Reading"][-1] == 1


def test_a_long_cell_is_read_and_the_limit_of_pythons_csv_stays_as_it_was(load):
    dataset = load(f'y,x\na,"{[0.123456789] * 20_000}"\n')

    assert dataset.vectors.shape == (1, 20_000)
    assert csv.field_size_limit() == 128 << 10
