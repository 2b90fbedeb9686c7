"""Large vectors stay on disk. Here a few kilobytes count as large."""

import errno
import gzip
import io
import os

import numpy as np
import pandas as pd
import pytest

from osnnd.data import Selection, limits, read
from osnnd.data.formats import arrays, parquet
from osnnd.errors import Refused
from tests.support import mapped_file

X = np.random.default_rng(0).normal(size=(600, 20)).astype(np.float32)
Y = [f"c{row % 3}" for row in range(len(X))]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAPPED_BYTES", 1_000)
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    monkeypatch.setattr(arrays, "_BLOCK_CELLS", 2_000)
    monkeypatch.setattr(parquet, "_BLOCK_BYTES", 8_000)
    (scratch := tmp_path / "scratch").mkdir()

    def load(content, labels=Y, **options):
        (path := tmp_path / "data").write_bytes(content)
        if labels:
            (tmp_path / "labels").write_text("".join(f"{label}\n" for label in labels))
            options["label_file"] = tmp_path / "labels"
        vectors = read(path, Selection(**{"scratch": scratch, **options})).vectors
        assert list(scratch.iterdir()) == []
        return vectors, mapped_file(vectors).relative_to(tmp_path).parts[0]

    return load


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_an_npy_file_is_used_where_it_lies(load, dtype):
    vectors, place = load(npy(given := X.astype(dtype) / np.array(3, dtype)))

    assert (vectors.dtype, place) == (dtype, "data")
    np.testing.assert_array_equal(vectors, given)


@pytest.mark.parametrize(
    "given", [np.asfortranarray(X), X.astype("f2"), X.astype(">f4"), X.astype("f8")]
)
def test_an_npy_file_that_a_fit_would_copy_is_copied_to_disk(load, given):
    vectors, place = load(npy(given))

    assert (vectors.dtype, vectors.flags.c_contiguous, place) == ("f4", True, "scratch")
    np.testing.assert_array_equal(vectors, given)


def test_a_packed_file_is_unpacked_beside_the_output(load):
    vectors, place = load(gzip.compress(npy(X)))

    assert place == "scratch"
    np.testing.assert_array_equal(vectors, X)


def test_rows_that_are_skipped_late_in_the_file_leave_the_others_on_disk(load):
    given, labels = X.copy(), [*Y[:500], "", *Y[501:]]
    given[450, 3] = np.nan

    vectors, place = load(npy(given), labels, skip_incomplete=True)

    assert place == "scratch"
    np.testing.assert_array_equal(vectors, np.delete(X, [450, 500], axis=0))


@pytest.mark.parametrize("as_lists", [False, True])
def test_parquet_past_the_limit_for_memory_is_read_to_disk_and_widened_there(load, as_lists):
    given = np.tile(X, (3, 1)).astype("f8")
    given[-1] /= 3
    frame = pd.DataFrame({"v": list(given)} if as_lists else given).rename(columns=str)
    content = frame.assign(label=Y * 3).to_parquet()

    vectors, place = load(content, labels=None)

    assert place == "scratch"
    np.testing.assert_array_equal(vectors, given)
    with pytest.raises(Refused, match="over the limit of 100,000"):
        load(content, labels=None, scratch=None)


def test_a_full_disk_is_refused_only_for_what_memory_may_not_hold(tmp_path, load, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "posix_fallocate", full)
    selection = Selection(needs_labels=False, scratch=tmp_path)
    np.save(tmp_path / "small.npy", np.asfortranarray(X))
    np.save(tmp_path / "large.npy", np.asfortranarray(np.tile(X, (3, 1))))

    np.testing.assert_array_equal(read(tmp_path / "small.npy", selection).vectors, X)
    with pytest.raises(Refused, match=r"No space left on device\. Write the output to a folder"):
        read(tmp_path / "large.npy", selection)
