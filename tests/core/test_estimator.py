import doctest
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import osnnd.core.estimator
import osnnd.core.measures
from osnnd.core import OSNN, ThresholdWarning, evaluate


def expected_failures(estimator):
    if estimator.unknown_label != "auto":
        return {}
    return {"check_classifiers_classes": "it names a class -1, which is the label of a rejection"}


@pytest.mark.filterwarnings("ignore::osnnd.core.ThresholdWarning")
@parametrize_with_checks(
    [OSNN(), OSNN(metric="manhattan", unknown_label=-99)], expected_failed_checks=expected_failures
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("module", [osnnd.core.estimator, osnnd.core.measures])
def test_docstring_examples(module):
    result = doctest.testmod(module)
    assert result.attempted
    assert not result.failed


def fitted(rows, labels="ab", **options):
    return OSNN(**{"threshold": 0.8, **options}).fit(rows, list(labels))


def test_a_stored_vector_is_at_distance_exactly_zero():
    rows = [[-0.05634, 0.08516, 0.07541], [0.07924, -0.01755, 0.12372]]
    clf = fitted(rows)

    assert clf.predict(rows[1:]).tolist() == ["b"]
    assert clf.ratio(rows[1:]).tolist() == [0]


def test_close_float32_rows_far_from_the_origin_are_told_apart():
    rows = np.float32([[61.221638, 71.60663, -65.75127], [61.221638, 71.60894, -65.72848]])
    found = fitted(rows)._search(rows[:1])

    assert (found.code[0], found.distance[0]) == (0, 0)
    assert found.other_distance[0] == pytest.approx(0.022906, abs=1e-6)


def test_a_large_offset_costs_no_digits():
    found = fitted([[1e9], [1e9 + 4]])._search([[1e9 + 1]])

    assert (found.code[0], found.distance[0], found.other_distance[0]) == (0, 1, 3)
    assert found.ratio[0] == 1 / 3


def test_a_vector_stored_under_two_labels_is_unknown():
    rows, labels = np.ones((20, 3)), "a" * 19 + "b"
    clf = fitted(rows, labels)
    assert (clf.predict(rows[:1])[0], clf.ratio(rows[:1])[0]) == ("unknown", 1)

    rows[19] = 5
    clf = fitted(rows, labels)
    assert (clf.predict(rows[:1])[0], clf.ratio(rows[:1])[0]) == ("a", 0)


def test_far_and_doubtful_vectors_are_unknown():
    clf, queries = fitted([[0, 0], [4, 0]]), [[1000, 0], [2, 0], [1, 0]]

    assert clf.predict(queries).tolist() == ["unknown", "unknown", "a"]
    assert clf.ratio(queries).tolist() == [0.996, 1, 1 / 3]


def test_a_ratio_equal_to_the_threshold_is_accepted():
    assert fitted([[0], [3]], threshold=0.5).predict([[1]]).tolist() == ["a"]


def test_the_earliest_of_equally_near_rows_wins():
    assert fitted([[0], [2]], "ba", threshold=1).predict([[1]]).tolist() == ["b"]


def test_one_class_is_refused():
    with pytest.raises(ValueError, match="two classes"):
        fitted([[0], [1]], "aa")


@pytest.mark.parametrize(
    ("rows", "labels", "reason"),
    [
        ([[1, 2, 3], [7, 20, 30]], "AB", "two classes"),
        ([[1], [7], [20]], "ABC", "one sample a class"),
    ],
)
def test_the_default_threshold_is_announced_where_no_search_can_run(rows, labels, reason):
    with pytest.warns(ThresholdWarning, match=f"not searched.*{reason}"):
        clf = OSNN().fit(rows, list(labels))

    assert clf.threshold_ == 0.8
    assert clf.predict(rows).tolist() == list(labels)
    assert not clf.ratio(rows).any()


def test_cosine_is_the_distance_between_unit_vectors():
    clf = fitted([[1, 0], [0, 1]], metric="cosine")

    assert clf.predict([[2, 1], [20, 10]]).tolist() == ["a", "a"]
    assert clf.ratio([[2, 1], [20, 10]]) == pytest.approx([0.437016] * 2, abs=1e-6)


def test_under_cosine_the_zero_vector_is_never_matched_or_stored():
    clf = fitted([[1, 0], [0, 1]], metric="cosine", threshold=1)
    assert clf.predict([[0, 0], [1, 0]]).tolist() == ["unknown", "a"]

    with pytest.raises(ValueError, match="zero vector in row 1"):
        fitted([[1, 0], [0, 0]], metric="cosine")


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_row_that_is_not_finite_is_named(value):
    with pytest.raises(ValueError, match="row 1"):
        fitted([[0, 0], [value, 1]])
    with pytest.raises(ValueError, match="row 2"):
        fitted([[0, 0], [4, 0]]).predict([[0, 0], [0, 0], [value, 1]])


def test_another_dimension_is_refused_with_both_sizes():
    with pytest.raises(ValueError, match=r"128 features.*2622"):
        fitted(np.eye(2, 2622)).predict(np.ones((1, 128)))


@pytest.mark.parametrize("labels", [["unknown", "b"], [-1, 1], [-1.0, 1.0]])
def test_a_class_with_the_name_of_a_rejection_is_refused(labels):
    with pytest.raises(ValueError, match="another unknown_label"):
        fitted([[0], [4]], labels)


@pytest.mark.parametrize(
    ("labels", "option", "unknown"),
    [
        (np.array(["a", "b"]), "auto", "unknown"),
        (np.array(["a", "b"], object), "auto", "unknown"),
        (np.array([0, 255], np.uint8), "auto", -1),
        (np.array([2**63 + 1, 5], np.uint64), "auto", -1),
        (np.array([True, False]), "auto", -1),
        (np.array([1, 2]), "other", "other"),
        (np.array(["1", "2"]), -1, -1),
        (np.array(["unknown", "-1"]), None, None),
    ],
)
def test_classes_and_the_unknown_label_come_back_unaltered(labels, option, unknown):
    clf = OSNN(0.8, unknown_label=option).fit([[0], [4]], labels)

    assert clf.predict([[0], [4], [2]]).tolist() == [*labels.tolist(), unknown]
    assert clf.unknown_label_ == unknown
    assert clf.score([[0], [2]], labels) == 0.5


@pytest.mark.parametrize(
    "option",
    [
        {"threshold": 1.1},
        {"threshold": np.nan},
        {"threshold": "best"},
        {"metric": "l2"},
        {"known_weight": 1.0},
        {"rule": "other"},
        {"threshold_search": "other"},
    ],
)
def test_a_bad_parameter_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        fitted([[0], [4]], **option)


def test_changing_the_training_array_later_changes_nothing():
    rows = np.float32([[0], [4]])
    clf = fitted(rows)
    rows[:] = 9

    assert clf.predict([[1]]).tolist() == ["a"]


def test_unseen_digits_are_rejected_in_a_cloned_pipeline_on_data_frames():
    X, y = load_digits(return_X_y=True, as_frame=True)
    train = (y < 6) & (y.index % 2 == 0)
    pipeline = clone(make_pipeline(MinMaxScaler().set_output(transform="pandas"), OSNN()))

    pipeline.fit(X[train], y[train])
    measures = evaluate(y[~train], pipeline.predict(X[~train]), pipeline.classes_)

    assert pipeline[-1].feature_names_in_.tolist() == X.columns.tolist()
    assert min(measures.aks, measures.aus) > 0.75


def test_text_labels_in_a_series_are_text():
    clf = OSNN(0.8).fit(pd.DataFrame({"x": [0, 4]}), pd.Series(["a", "b"], dtype="category"))

    assert clf.predict(pd.DataFrame({"x": [0, 2]})).tolist() == ["a", "unknown"]


ALONE = """
import re, sys
from importlib import metadata

def normal(name):
    return re.match(r"[\\w.-]+", name)[0].lower().replace("_", "-")

def needs(name):
    direct = [normal(r) for r in metadata.requires(name) or [] if "extra ==" not in r]
    return {name}.union(*map(needs, direct))

allowed = needs("scikit-learn") | {"osnnd"}
owners = metadata.packages_distributions()
absent = {module for module in owners if not allowed & set(map(normal, owners[module]))}
assert {"zmq", "msgpack", "structlog"} <= absent

class Absent:
    def find_spec(self, name, *_):
        if name in absent:
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent())
from osnnd.core import OSNN
clf = OSNN().fit([[0], [1], [10], [11], [20], [21]], list("aabbcc"))
print(*clf.predict([[0.5], [1000]]))
"""


def test_the_core_works_with_only_numpy_and_scikit_learn():
    result = subprocess.run([sys.executable, "-c", ALONE], capture_output=True, text=True)

    assert result.stdout == "a unknown\n", result.stderr


def test_a_stranger_scores_as_right_only_when_it_is_rejected():
    clf = OSNN(0.5).fit([[0], [4]], ["a", "b"])

    assert clf.score([[0], [2], [2], [2]], ["a", "eve", "unknown", "a"]) == 0.75
    assert clf.score([[0], [2]], ["eve", "eve"], sample_weight=[3, 1]) == 0.25


@pytest.mark.parametrize(("copy", "answer"), [(True, "a"), (False, "b")])
def test_the_callers_array_is_kept_only_if_asked(monkeypatch, copy, answer):
    monkeypatch.setattr("osnnd.core.rows._LARGE_BYTES", 0 if copy else 1e9)
    X = np.array([[0], [4]], np.float32)
    clf = OSNN(0.8, copy=copy).fit(X, ["a", "b"])

    X[:] = [[4], [0]]

    assert clf.predict([[0]]).tolist() == [answer]
