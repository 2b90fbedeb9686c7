import numpy as np
import pytest
from sklearn.datasets import load_digits

from osnnd.model import FitOptions, edits, fit
from osnnd.model.audit import audit, audit_report, grave_finding

X, Y = load_digits(return_X_y=True)


def model_of(labels, rows=X, **options):
    return fit(rows, list(map(str, labels)), FitOptions(0.8, **options))[0]


def test_swapped_labels_are_listed_first_with_their_true_class():
    random = np.random.default_rng(0)
    swapped, labels = random.choice(len(Y), 36, replace=False), Y.copy()
    labels[swapped] = (Y[swapped] + random.integers(1, 10, 36)) % 10
    model = model_of(labels)

    rows = audit_report(model, 72)["rows"]

    found = [row for row in rows if row["row_id"] in swapped]
    assert len(found) >= 34
    assert sum(row["looks_like"] == str(Y[row["row_id"]]) for row in found) >= 33
    assert "rows checked look misfiled" in grave_finding(model, audit(model))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_a_class_under_two_names_is_the_first_pair(metric):
    labels = np.where((Y == 3) & (np.arange(len(Y)) % 2 == 0), "three", Y.astype(str))
    model = model_of(labels, metric=metric)

    assert audit_report(model, 1)["pairs"][0]["classes"] == ["3", "three"]
    assert "'3' and 'three' look like one" in grave_finding(model, audit(model))


def test_clean_rows_give_no_warning():
    model = model_of(Y)

    assert grave_finding(model, audit(model)) is None


def test_the_neighbour_of_a_misfiled_row_is_not_listed_and_a_copy_hides_nothing():
    rows = np.array([[0.0], [2], [4], [50], [52], [2.1], [2.1]])

    report = audit_report(model_of("aaabbbb", rows), 9)

    assert {row["row_id"] for row in report["rows"]} >= {5, 6}
    assert [row["row_id"] for row in audit_report(model_of("aaabbb", rows[:6]), 9)["rows"]] == [5]


@pytest.mark.parametrize("labels", ["", "a", "aa", "ab"])
def test_a_model_with_nothing_to_compare_has_no_findings(labels):
    model = edits.blank_model("euclidean", 0.8)
    for row, name in enumerate(labels):
        model = edits.enrolled(model, name, np.array([[row, 1.0]]))

    report = audit_report(model, 9)

    assert (report["checked"], report["rows"], report["pairs"]) == (len(labels), [], [])


def test_with_little_time_the_enrolled_rows_are_among_those_checked():
    model = edits.enrolled(model_of(Y), "1", X[:1] + 0.5)

    report = audit_report(model, 1, work=0)

    assert report["checked"] < report["total"] / 4
    assert (report["rows"][0]["row_id"], report["rows"][0]["looks_like"]) == (len(X), "0")
