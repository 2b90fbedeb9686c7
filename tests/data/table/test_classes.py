"""How the names of classes are spelled, and how the rows of one class are picked."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from osnnd.cli.osnnctl.truth_file import read_truths
from osnnd.data import Shape
from osnnd.errors import Refused


def frame(labels, name="label"):
    return pd.DataFrame({"p": np.arange(len(labels)) + 0.5, "q": 1.5, name: labels})


def npz(labels):
    np.savez(buffer := io.BytesIO(), X=frame(labels)[["p", "q"]], y=labels)
    return buffer.getvalue()


def arff(labels):
    rows = "".join(f"{i}.5,1.5,'{label}'\n" for i, label in enumerate(labels))
    return f"@attribute p real\n@attribute q real\n@attribute class string\n@data\n{rows}"


FORMS = {
    "csv": lambda labels: frame(labels).to_csv(index=False),
    "csv with its own heading": lambda labels: frame(labels, "visitor").to_csv(index=False),
    "csv with files": lambda labels: (
        frame(labels, "visitor").rename(index="{}.jpg".format).to_csv(index_label="file")
    ),
    "csv without a header": lambda labels: frame(labels).to_csv(index=False, header=False),
    "json": lambda labels: frame(labels).to_json(orient="records", lines=True),
    "parquet": lambda labels: frame(labels).to_parquet(),
    "npz": npz,
    "arff": arff,
}
ENROLLING = {"needs_labels": False, "only_class": "Jose\u0301"}


@pytest.mark.parametrize("form", ["csv", "json", "parquet", "npz", "arff"])
def test_every_spelling_of_a_name_is_one_class_and_a_blank_one_is_missing(load, form):
    content = FORMS[form](["Jos\xe9 B", "Jose\u0301\xa0B", " Jos\xe9 B\0 ", "\xa0\0 "])

    assert load(content, skip_incomplete=True).labels == ["Jos\xe9 B"] * 3
    with pytest.raises(Refused, match="has no label"):
        load()


def test_a_file_of_labels_is_spelled_the_same_way(load, tmp_path):
    (tmp_path / "labels").write_text("Jose\u0301\xa0B\n\0\n", encoding="utf-8")
    options = {"label_file": tmp_path / "labels"}

    assert load("1,2\n3,4\n", skip_incomplete=True, **options).labels == ["Jos\xe9 B"]
    assert load(needs_labels=False, only_class="Jos\xe9 B", **options).rows.tolist() == [0]


@pytest.mark.parametrize("as_json", [False, True])
def test_a_file_of_truths_is_spelled_the_same_way(path, as_json):
    truths = {1: "Jose\u0301\xa0B\0", 2: "\xa0\0"}
    lines = ["id,truth", *(f"{row},{truth}" for row, truth in truths.items())]
    if as_json:
        lines = [json.dumps({"id": row, "truth": truth}) for row, truth in truths.items()]
    path.write_text("\n".join(lines), encoding="utf-8")

    (late,), notes = read_truths(path, "cam", [])

    assert (late.truth, notes) == ("Jos\xe9 B", ["Skipped 1 row(s) with no truth."])


@pytest.mark.parametrize("shape", [None, Shape(2), Shape(2, ("p", "q"))])
@pytest.mark.parametrize("form", FORMS)
def test_only_the_rows_of_the_class_are_taken(load, form, shape):
    dataset = load(FORMS[form](["eve", "Jos\xe9", "", "Jos\xe9"]), shape=shape, **ENROLLING)

    assert dataset.vectors.tolist() == [[1.5, 1.5], [3.5, 1.5]]
    assert "Left out 2 of 4 rows, labelled 'eve', ''." in dataset.notes
    with pytest.raises(Refused, match=r"No row is labelled 'José', only: 'eve', 'bob'.*--all-rows"):
        load(FORMS[form](["eve", "bob"]), shape=shape, **ENROLLING)


@pytest.mark.parametrize(
    "text", ["1,2,7\n3,4,8\n", "p,q,person_id\n1,2,7\n3,4,8\n5,6,8\n", "7 1:1 2:2\n8 1:3\n"]
)
def test_labels_may_be_numbers(load, text):
    dataset = load(text, needs_labels=False, only_class="7", shape=Shape(2))

    assert dataset.vectors.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    "text",
    [
        "1,2\n3,4\n",
        "p,q,label\n1,2,\n3,4,\n",
        "id,file,p,q\n1,a.jpg,1,2\n2,b.jpg,3,4\n",
        "text,p,q\nwhere can I park,1,2\nany parking?,3,4\n",
        "1:1 2:2\n1:3 2:4\n",
    ],
)
def test_every_row_of_a_file_without_labels_is_taken(load, text):
    assert load(text, shape=Shape(2), **ENROLLING).vectors.tolist() == [[1, 2], [3, 4]]
