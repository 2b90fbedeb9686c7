import numpy as np
import pytest
from sklearn.datasets import load_digits

from osnnd.core.rules import RULES
from osnnd.errors import Refused
from osnnd.model import FitOptions, fit, load, save
from osnnd.model.revision import empty_model, with_rows, with_threshold

X, Y = (part[:300] for part in load_digits(return_X_y=True))
LABELS = [str(label) for label in Y]


def results(model, queries):
    found = model.search(queries)
    return model.answer(found)


def reloaded(model, tmp_path):
    save(model, tmp_path / "m.osnn")
    return load(tmp_path / "m.osnn")


@pytest.mark.parametrize("rule", sorted({*RULES} - {"relative"}))
def test_added_rows_give_the_model_that_a_fit_at_that_threshold_gives(rule, tmp_path):
    whole, _ = fit(X, LABELS, FitOptions(0.7, rule=rule))
    half, _ = fit(X[:150], LABELS[:150], FitOptions(0.7, rule=rule))

    grown = with_rows(half, whole.rows, whole.codes, whole.about.classes)

    assert reloaded(grown, tmp_path).id == whole.id


def test_under_the_relative_rule_classes_keep_their_typical_distance():
    model, _ = fit(X, LABELS, FitOptions(rule="relative"))
    before, merged = model.about.typical, np.maximum(model.codes - 1, 0)

    edited = with_rows(model, np.r_[model.rows, X[:1]], np.r_[merged, 9], [*"123456789", "new"])

    assert edited.about.typical == (max(before[:2]), *before[2:], np.median(before))


def test_groups_and_whitening_outlast_an_edit(tmp_path):
    model, _ = fit(X, LABELS, FitOptions(scale="whiten"), groups=np.arange(300) // 30)
    kept = model.codes < 9
    rows, codes = np.r_[model.rows[kept], X[:2] + 1], np.r_[model.codes[kept], 9, 9]

    edited = reloaded(with_rows(model, rows, codes, [*"012345678", "new"], kept), tmp_path)

    assert edited.groups.tolist() == [*model.groups[kept], 10, 11]
    assert np.array_equal(edited.scaled(X), model.scaled(X))


def test_with_fewer_than_two_classes_everything_is_unknown(tmp_path):
    empty = reloaded(empty_model(2, "euclidean", 1), tmp_path)
    one = reloaded(with_rows(empty, np.zeros((1, 2)), np.array([0]), ["a"]), tmp_path)
    two = with_rows(one, np.array([[0, 0], [15, 20]]), np.array([0, 1]), ["a", "b"])
    query = np.array([[3.0, 4.0]])

    assert results(empty, query) == ([None], [None], [None], [None], [None], ["far"], [None])
    assert results(one, query) == ([None], ["a"], [None], [5], [5], ["far"], [None])
    assert results(two, query) == (["a"], ["a"], [0.25], [5], [0.25], [None], [None])
    assert results(with_threshold(two, 0.2), query)[4:] == ([0.25], ["ambiguous"], ["b"])


def test_a_new_threshold_refreshes_what_is_expected_and_must_suit_the_rule():
    model, _ = fit(X, LABELS, FitOptions(target_aus=0.9))

    loose = with_threshold(model, 1)

    assert (loose.about.expected.aus, loose.about.ratios.accepted) == (0, (1, 1))
    assert (loose.about.threshold_source, loose.about.target_aus) == ("given", None)
    assert with_threshold(fit(X, LABELS, FitOptions(rule="blend"))[0], 7).about.threshold == 7
    with pytest.raises(Refused, match="from 0 to 1"):
        with_threshold(model, 7)
