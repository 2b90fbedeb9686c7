"""Whatever a file holds, it is read or refused, and nothing crashes."""

import base64
import csv
import gzip
import io
import json
import zipfile
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osnnd.cli.osnnctl.truth_file import read_truths
from osnnd.data import Shape
from osnnd.errors import Refused
from osnnd.files import csv_line
from osnnd.names import normal_name
from tests.damage import MARKS, WORDS, damaged, fewer_examples
from tests.data.gallery import saved

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def with_a_damaged_member(archive):
    """Damage to the archive itself seldom gets past its checksums."""
    with zipfile.ZipFile(io.BytesIO(archive)) as whole:
        members = {n: whole.read(n) for n in whole.namelist() if not n.startswith("docProps")}

    def packed(name, content):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as result:
            for member in (members | {name: content}).items():
                result.writestr(*member)
        return buffer.getvalue()

    read = [name for name in members if name.endswith((".npy", "sheet1.xml", "workbook.xml"))]
    inside = [st.builds(packed, st.just(name), damaged(members[name])) for name in read]
    return st.one_of(damaged(archive), *inside)


@st.composite
def grids(draw):
    cell = st.sampled_from([*MARKS, *WORDS, "1.5", "1,5", "1.234,5", '"[1, 2]"', "label", "fold"])
    width, delimiter = draw(st.integers(1, 4)), draw(st.sampled_from(",;\t |"))
    rows = draw(st.lists(st.lists(cell, min_size=width, max_size=width), max_size=5))
    return "\n".join(map(delimiter.join, rows * draw(st.sampled_from([1, 12])))).encode()


FRAME = pd.DataFrame({"p": [1.5, 2, 3], "q": [4, 5, 6], "label": ["a", "b c", "é"]})
LISTED = pd.DataFrame({"x": [[1.5, 2], [3, 4]], "label": ["a", "b"]})
LONG = "".join(f"{row**7 % 9_999_991},{row % 7}.5,{row % 4},{row % 3}\n" for row in range(60))
ARFF = b"@relation r\n@attribute x real\n@attribute y {a,'b'}\n@data\n1,a\n{0 2,1 b}"
NESTED = [
    b'{"a": [[1.5, 2], [3, 4]], "b": {"1.jpg": [5, 6]}}',
    b'{"names": ["a", "b"], "encodings": [{"0": 1, "1": 2}, [3, 4]]}',
]
PRINTED = [
    b'y,x\na,"[array([1.5, 2.])]"\nb,[3, 4]\n',
    b"y,x\na,%b\n" % base64.b64encode(np.linspace(-1, 1, 8, dtype="f4")),
]
KEYS = st.sampled_from(["a", "b", "0", "1", "label", "key", "embedding", "columns", "data", ""])
ANY_JSON = st.lists(
    st.recursive(
        st.sampled_from([None, 1, 0.5, "a", [0.5, 2], [], True]),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
        max_leaves=12,
    ).map(json.dumps),
    min_size=1,
    max_size=3,
).map(lambda values: "\n".join(values).encode())
FILES = {
    "csv": lambda: damaged(FRAME.to_csv().encode()) | damaged(LISTED.to_csv().encode()),
    "csv in chunks": lambda: damaged(LONG.encode()),
    "any cells": grids,
    "json": lambda: (
        damaged(LISTED.to_json(orient="records", lines=True).encode())
        | damaged(FRAME.to_json(orient="records").encode())
    ),
    "nested json": lambda: st.one_of(*map(damaged, NESTED)) | ANY_JSON,
    "named lines": lambda: damaged(b"2 2\na 0.5 1\nb 2 3\n") | damaged(b"a [ 1 2 ]\nb [ 3 4 ]\n"),
    "printed cells": lambda: st.one_of(*map(damaged, PRINTED)),
    "libsvm": lambda: damaged(b"1 1:2.5 2:1\n2 2:1 # c\n-1 qid:3 1:1\n"),
    "arff": lambda: damaged(ARFF),
    "gzip": lambda: damaged(gzip.compress(FRAME.to_csv().encode("utf-16"), mtime=0)),
    "parquet": lambda: damaged(LISTED.to_parquet()) | damaged(FRAME.to_parquet()),
    "npz": lambda: with_a_damaged_member(saved(lambda f: np.savez(f, X=np.eye(2), y=["a", "b"]))),
    "xlsx": lambda: with_a_damaged_member(saved(FRAME.to_excel)),
}
USES = [
    {},
    {"skip_incomplete": True},
    {"shape": Shape(2, ("p", "q"))},
    {"shape": Shape(2), "needs_labels": False},
    {"needs_labels": False, "only_class": "a"},
]
LABELS = [b'who\na\n"b"\n', b"id,label\n1,a\n2,b\n", saved(lambda f: np.save(f, ["a", "b"]))]
TRUTHS = [
    b"source;id;truth\ncam;1;a\n;2;false\n",
    b'{"id": 1, "truth": "a"}\n{"id": "b", "label": 7}',
]


@cache
def files(kind):
    return FILES[kind]()


@pytest.mark.parametrize("kind", FILES)
@fewer_examples
@given(data=st.data(), use=st.sampled_from(USES))
def test_a_feature_file(load, small_chunks, kind, data, use):
    with suppress(Refused):
        dataset = load(data.draw(files(kind)), **use)

        assert len(dataset.rows) == len(dataset.vectors) > 0
        assert np.isfinite(dataset.vectors).all()
        assert dataset.vectors.shape[1] == 2 or "shape" not in use
        if use.get("needs_labels", True):
            assert len(dataset.labels) == len(dataset.vectors)
            assert all(label and label == normal_name(label) for label in dataset.labels)


@fewer_examples
@given(content=st.one_of(*map(damaged, LABELS)) | ANY_JSON | grids())
def test_a_file_of_labels(load, tmp_path, content):
    (tmp_path / "labels").write_bytes(content)

    with suppress(Refused):
        first, second = load("1,2,p.jpg\n3,4,q.jpg\n", label_file=tmp_path / "labels").labels

        assert "" not in (normal_name(first), normal_name(second))


@fewer_examples
@given(content=st.one_of(*map(damaged, TRUTHS)) | ANY_JSON)
def test_a_file_of_truths(path, content):
    path.write_bytes(content)

    with suppress(Refused):
        for late in read_truths(path, "cam", ["a"])[0]:
            assert late.truth is False or late.truth == normal_name(late.truth) != ""


@given(st.lists(st.text(st.sampled_from(MARKS) | st.characters()), min_size=2))
def test_any_text_that_is_written_stays_in_its_cell(texts):
    (cells,) = csv.reader(io.StringIO(csv_line(texts), newline=""))

    assert all(cell in (text, f"'{text}") for cell, text in zip(cells, texts, strict=True))
    assert not any(cell.lstrip().startswith(("=", "@")) for cell in cells)
