"""Ids, folds and copies of the label are no features, and real features are not taken for them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine

from osnnd.data import Shape
from osnnd.data.table import pruning
from osnnd.errors import Refused

RANDOM = np.random.default_rng(0)
COUNT = np.arange(30)
X = RANDOM.integers(10, size=(30, 2))
TICKETS = RANDOM.integers(10**6, 10**7, size=29)[[0, *range(29)]]


def table(name, values, place=0, label=COUNT % 3):
    """A name of None gives a table without a header."""
    frame = pd.DataFrame(X, columns=["p", "q"])
    frame.insert(place, name, values)
    frame = frame if label is None else frame.assign(label=label)
    return frame.to_csv(index=False, header=name is not None)


@pytest.mark.parametrize(
    ("name", "values", "place"),
    [
        ("n", COUNT + 1, 2),
        ("n", RANDOM.permutation(30) + 500, 0),
        ("patientId", COUNT // 2, 1),
        ("class_id", COUNT % 3, 1),
        ("S.No.", COUNT * 7, 1),
        ("Sample code number", TICKETS, 0),
        ("fold", COUNT % 5, 2),
        ("cv_fold", COUNT % 5, 0),
        ("timestamp", COUNT * 60 + 10**9, 1),
        (None, COUNT, 0),
        (None, TICKETS, 0),
    ],
)
def test_an_id_or_a_fold_is_left_out_unless_it_is_kept(load, monkeypatch, name, values, place):
    monkeypatch.setattr(pruning, "_BLOCK_CELLS", 20)
    text, column = table(name, values, place), name or "1"

    for options in ({}, {"shape": Shape(2)}, {"shape": Shape(2), "needs_labels": False}):
        dataset = load(text, **options)
        assert dataset.vectors.tolist() == X.tolist()
        assert any("--keep" in note and column in note for note in dataset.notes)
    assert load(text, forced=[column]).vectors[:, place].tolist() == values.tolist()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("acid", COUNT % 7),
        ("key", COUNT % 11),
        ("NO", RANDOM.permutation(300)[:30]),
        ("Id", COUNT / 7),
        ("skin_fold", COUNT % 5),
        ("year", COUNT % 4 + 2000),
        ("income", TICKETS),
        ("weight", np.sort(RANDOM.permutation(300)[:30])),
        ("legs", COUNT % 3 // 2),
        (None, X[:, 0] * 10**5 + TICKETS // 100),
        (None, COUNT % 3 * 10**7 + TICKETS),
    ],
)
def test_a_real_feature_stays(load, name, values):
    assert load(table(name, values)).vectors[:, 0] == pytest.approx(values)


@pytest.mark.parametrize("source", [load_breast_cancer, load_digits, load_wine])
@pytest.mark.parametrize("header", [True, False])
def test_real_measurements_all_stay(load, source, header):
    frame = source(as_frame=True).frame
    widest_first = frame.drop(columns="target").std().sort_values(ascending=False).index
    frame = frame[[*widest_first, "target"]].round({widest_first[0]: 0})

    dataset = load(frame.to_csv(index=False, header=header))

    assert dataset.vectors.shape[1] == len(widest_first)


@pytest.mark.parametrize("values", [COUNT % 3 * 10, 0.5 - COUNT % 3])
def test_a_copy_of_the_label_is_refused_unless_it_is_kept(load, values):
    with pytest.raises(Refused, match=r"label as a number.*--ignore code.*--keep code"):
        load(table("code", values))

    assert load(forced=["code"]).features == ("code", "p", "q")
    assert load(shape=Shape(3, ("code", "p", "q"))).vectors.shape == (30, 3)


def test_a_last_column_may_be_the_label_if_it_is_an_id_but_not_if_it_is_a_fold(load):
    assert load("x,person_id\n0.5,7\n1.5,8\n").labels == ["7", "8"]
    assert load("x,kind,fold\n0.5,7,0\n1.5,8,1\n").labels == ["7", "8"]


@pytest.mark.parametrize("rows", [30, 1])
def test_a_table_with_either_an_id_or_a_label_too_many_is_refused(load, rows):
    text = "".join(table(None, TICKETS, label=None).splitlines(True)[:rows])
    query = {"shape": Shape(2), "needs_labels": False}

    with pytest.raises(Refused, match="column 1 is an id, or column 3 is a label"):
        load(text, **query)
    assert load(ignore=["1"], **query).vectors.tolist() == X[:rows].tolist()


@pytest.mark.parametrize(
    ("options", "said"), [({"ignore": ["x"], "forced": ["x"]}, "Both"), ({"forced": ["y"]}, "text")]
)
def test_what_cannot_be_a_feature_cannot_be_kept(load, options, said):
    with pytest.raises(Refused, match=said):
        load("x,z,y\n1,2,a\n", **options)
