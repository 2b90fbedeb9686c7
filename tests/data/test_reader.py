import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from osnnd.data import Selection, Shape, read
from osnnd.errors import Refused


@pytest.fixture
def from_text(tmp_path):
    def parse(text, **selection):
        (tmp_path / "data.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(tmp_path / "data.csv", Selection(**selection))

    return parse


@pytest.fixture
def from_arrays(tmp_path):
    def parse(label=None, **arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        return read(tmp_path / "data.npz", Selection(label))

    return parse


@pytest.mark.parametrize(
    "text",
    [
        "p,q,label\n1,2.5,a\n3,4,b\n",
        "Class,p,q\r\na,1,2.5\r\nb,3,4\r\n",
        "p,kind,q\n1,a,2.5\n\n3,b,4\n\n",
        "a,1,2.5\nb,3,4",
        '\ufeff"label",p,q\n"a", 1 ,25e-1\nb,+3,4.\n',
        ",p,q,y\n0,1,2.5,a\n1,3,4,b\n",
        "0,1,label\n1,2.5,a\n3,4,b\n",
    ],
)
def test_ordinary_forms_read_alike(from_text, text):
    dataset = from_text(text)

    assert (dataset.vectors.tolist(), dataset.labels) == ([[1, 2.5], [3, 4]], ["a", "b"])


def test_every_digit_survives(from_text):
    values = np.random.default_rng(0).normal(size=(200, 3)) * [1, 1e-300, 1e300]
    text = pd.DataFrame(values).assign(label="a").to_csv(index=False)

    assert from_text(text).vectors.tolist() == values.tolist()


def test_the_last_of_all_numeric_columns_is_the_label_and_the_user_is_told(from_text):
    dataset = from_text("1,2,7\n3,4,8\n")

    assert dataset.labels == ["7", "8"]
    assert "column 3" in dataset.notes[0]


def test_columns_are_chosen_by_name_or_number(from_text):
    dataset = from_text("id,who,where,x\n1,a,here,5\n", label="who", ignore=["id", "3"])

    assert (dataset.vectors.tolist(), dataset.labels, dataset.features) == ([[5]], ["a"], ("x",))


@pytest.mark.parametrize(
    ("text", "features"),
    [
        ("q,extra,p\n2,9,1\n", ("p", "q")),
        ("1,2\n", ("p", "q")),
        ("a,1,2\n", ("p", "q")),
        ("u,v\n1,2\n", None),
        ("u,v,label\n1,2,3\n", None),
    ],
)
def test_columns_are_matched_to_a_model_by_name_or_else_by_position(from_text, text, features):
    dataset = from_text(text, needs_labels=False, shape=Shape(2, features))

    assert dataset.vectors.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("text", "selection", "said"),
    [
        ("", {}, "data.csv"),
        ("x,label\n", {}, "no rows"),
        ("x,label\n1,a\n\nnan,b\n2,b\n", {}, "Line 4, column 'x'"),
        ("x,label\n1,a\n1e999,b\n", {}, "Line 3, column 'x'"),
        ("x,label\n1,a\n2,\n", {}, "Line 3 has no label"),
        ("x,label\n1,a\n2,b,c\n", {}, "columns"),
        ("who,where,x\na,b,1\n", {}, "'who'.*'where'.*--label"),
        ("x,label\n1,a\n", {"label": "lable"}, "Did you mean 'label'"),
        ("p,label\n1,a\n", {"shape": Shape(2, ("p", "q"))}, "lacks.*'q'"),
        ("1,2,3,a\n", {"shape": Shape(2)}, "3 features.*takes 2"),
        (bytes(range(256)), {}, "data.csv"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(from_text, text, selection, said):
    with pytest.raises(Refused, match=said):
        from_text(text, **selection)


@pytest.mark.parametrize("y", [[1, 20], [1.0, 20.0], ["1", "20"], [b"1", b"20"], [[1], [20]]])
def test_whole_numbers_in_an_archive_mean_their_decimal_text(from_arrays, y):
    assert from_arrays(X=np.eye(2), y=y).labels == ["1", "20"]


def test_another_array_can_be_the_labels(from_arrays):
    assert from_arrays("who", X=np.eye(2), y=[1, 2], who=["a", "b"]).labels == ["a", "b"]


@pytest.mark.parametrize(
    ("arrays", "said"),
    [
        ({"features": np.eye(2)}, "no array 'X', only: features"),
        ({"X": np.eye(2), "y": np.array(["a", None])}, "never unpickled"),
        ({"X": np.eye(2), "y": [1, 2, 3]}, "each of the 2 rows"),
        ({"X": np.ones(2), "y": [1, 2]}, "row for each sample"),
        ({"X": [[0, 0], [np.inf, 1]], "y": [1, 2]}, "row 1"),
        ({"X": np.eye(2), "y": [1, np.nan]}, r"y\[1\]"),
    ],
)
def test_a_bad_archive_is_refused_with_its_cause(from_arrays, arrays, said):
    with pytest.raises(Refused, match=said):
        from_arrays(**arrays)


@pytest.mark.parametrize(("rows", "said"), [(10**12, "over the limit"), (10**8, "cut short")])
def test_a_false_shape_allocates_nothing(tmp_path, rows, said):
    header = io.BytesIO()
    description = {"descr": "<f8", "fortran_order": False, "shape": (rows, 4)}
    np.lib.format.write_array_header_1_0(header, description)
    with zipfile.ZipFile(tmp_path / "data.npz", "w") as archive:
        archive.writestr("X.npy", header.getvalue())

    with pytest.raises(Refused, match=said):
        read(tmp_path / "data.npz", Selection())
