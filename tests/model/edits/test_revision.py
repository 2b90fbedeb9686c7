from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits

from osnnd.core.rules import RULES
from osnnd.errors import Refused
from osnnd.model import FitOptions, fit, load, save
from osnnd.model.edits.classes import blank_model, enrolled, merged, renamed, without_class
from osnnd.model.edits.revision import with_max_distance, with_threshold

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
    order = np.argsort(Y == 9, kind="stable")
    rows, labels, old = X[order], [LABELS[row] for row in order], np.count_nonzero(Y < 9)
    whole, _ = fit(rows, labels, FitOptions(0.7, rule=rule))
    part, _ = fit(rows[:old], labels[:old], FitOptions(0.7, rule=rule))

    grown = reloaded(enrolled(part, "9", rows[old:]), tmp_path)

    assert grown.header == whole.header
    assert results(grown, X + 1) == results(whole, X + 1)


def test_under_the_relative_rule_classes_keep_their_typical_distance():
    model, _ = fit(X, LABELS, FitOptions(rule="relative"))
    radii = max(model.header.typical[:2]), *model.header.typical[2:]

    edited = enrolled(merged(model, ["0"], "1"), "new", X[:1])

    assert edited.header.typical == (*radii, np.median(radii))


def test_groups_and_whitening_outlast_an_edit(tmp_path):
    model, _ = fit(X, LABELS, FitOptions(scale="whiten"), groups=np.arange(300) // 30)

    edited = reloaded(enrolled(without_class(model, "9"), "new", X[:2] + 1), tmp_path)

    assert edited.groups.tolist() == [*model.groups[model.codes < 9], 10, 11]
    assert np.array_equal(edited.scaled(X), model.scaled(X))


def test_with_fewer_than_two_classes_everything_is_unknown(tmp_path):
    empty = reloaded(blank_model("euclidean", 1, dim=2), tmp_path)
    one = reloaded(enrolled(empty, "a", np.zeros((1, 2))), tmp_path)
    two = enrolled(one, "b", np.array([[15.0, 20]]))
    query = np.array([[3.0, 4.0]])

    assert results(empty, query) == ([None], [None], [None], [None], [None], ["far"], [None])
    assert results(one, query) == ([None], ["a"], [None], [5], [5], ["far"], [None])
    assert results(two, query) == (["a"], ["a"], [0.25], [5], [0.25], [None], [None])
    assert results(with_threshold(two, 0.2), query)[4:] == ([0.25], ["ambiguous"], ["b"])


def test_a_new_threshold_refreshes_what_is_expected_and_must_suit_the_rule():
    model, _ = fit(X, LABELS, FitOptions(target_aus=0.9))

    loose = with_threshold(model, 1)

    assert (loose.header.expected.aus, loose.header.ratios.accepted) == (0, (1, 1))
    assert (loose.header.threshold_source, loose.header.target_aus) == ("given", None)
    assert with_threshold(fit(X, LABELS, FitOptions(rule="blend"))[0], 7).header.threshold == 7
    with pytest.raises(Refused, match="from 0 to 1"):
        with_threshold(model, 7)


def person(number, rows=4, seed=0):
    return np.eye(16)[number] + np.random.default_rng([number, seed]).normal(size=(rows, 16)) / 50


def taught(people, threshold=None, **options):
    model = blank_model("euclidean", threshold, **options)
    for number in range(people):
        model = enrolled(model, str(number), person(number))
    return model


def threshold_of(model):
    return model.header.threshold, model.header.threshold_source


def test_a_threshold_that_nobody_gave_is_estimated_after_each_edit(tmp_path):
    two, three = reloaded(taught(2), tmp_path), taught(3)

    assert threshold_of(two) == threshold_of(without_class(three, "2")) == (0.72, "estimated")
    assert threshold_of(enrolled(two, "2", person(2))) == threshold_of(three) == (0.76, "estimated")


def test_a_given_or_searched_threshold_stays_until_it_is_handed_back():
    pinned, searched = with_threshold(taught(2), 0.72), fit(X, LABELS)[0]

    assert threshold_of(taught(3, 0.8)) == (0.8, "given")
    assert threshold_of(enrolled(pinned, "2", person(2))) == (0.72, "given")
    assert threshold_of(without_class(searched, "0")) == threshold_of(searched)
    assert with_threshold(with_threshold(taught(3), 0.5), None).id == taught(3).id


@pytest.mark.parametrize(("rule", "source"), [("cv", "default"), ("blend", "searched")])
def test_other_rules_get_their_own_threshold_back(rule, source):
    model, _ = fit(X, LABELS, FitOptions(rule=rule))

    back = with_threshold(with_threshold(model, 0.1), None)

    assert threshold_of(back) == (model.header.threshold, source)
    assert threshold_of(without_class(back, "0")) == threshold_of(back)


def test_the_fixed_default_of_an_older_model_is_estimated_at_its_next_edit():
    model = taught(2)
    older = replace(model, header=model.header.changed(threshold=0.8, threshold_source="default"))

    assert threshold_of(renamed(older, "0", "ann")) == (0.72, "estimated")


def test_a_lone_class_is_bounded_by_its_spread_until_it_has_a_rival(tmp_path):
    one = reloaded(taught(1), tmp_path)
    two = enrolled(one, "1", person(1))

    assert results(one, person(0, 200, seed=1)).labels.count("0") > 160
    assert set(results(one, person(1, 200)).labels) == {None}
    assert (one.needs, two.needs, two.header.max_distance) == (None, None, None)
    assert without_class(two, "1").header == one.header.changed(next_row_id=8)


@pytest.mark.parametrize("rows", [[0], [0, 1], [0, 0, 0, 0]])
def test_a_lone_class_with_too_few_different_rows_says_what_it_needs(rows):
    model = enrolled(taught(0), "ann", person(0)[rows])

    assert "at least 3 different vectors" in model.needs
    assert results(model, person(0)).labels == [None] * 4


def test_a_maximum_distance_is_set_measured_and_lifted():
    two = taught(2)
    given, measured = (with_max_distance(two, value) for value in (5, "auto"))

    assert enrolled(given, "2", person(2)).header.max_distance == 5
    assert 0.1 < measured.header.max_distance < 0.2
    assert with_max_distance(measured, None).id == two.id
    assert with_max_distance(taught(1, max_distance=5), None).id == taught(1).id
    for model, value in (two, -1), (taught(0), "auto"):
        with pytest.raises(Refused, match="distance"):
            with_max_distance(model, value)


def test_an_empty_model_may_have_its_dimension_fixed():
    with pytest.raises(Refused, match="takes 8"):
        taught(1, dim=8)


@pytest.mark.parametrize("rule", ["ratio", "blend"])
@pytest.mark.parametrize("classes", [2, 4])
def test_figures_from_real_unknowns_outlast_edits_and_follow_the_rule(classes, rule, tmp_path):
    known, strangers = classes > Y, X[Y >= 5]
    fitted, _ = fit(X[known], Y[known].astype(str), FitOptions(rule=rule), unknowns=strangers)
    model = reloaded(fitted, tmp_path)
    tighter = with_threshold(model, model.header.threshold * 0.9), with_max_distance(model, 33)

    for edited in renamed(model, "0", "zero"), enrolled(model, "0", X[:1] + 1):
        assert edited.header.expected.aus == model.header.expected.aus
        assert edited.header.ratios.unknown == model.header.ratios.unknown
    for edited in tighter:
        rejected = results(edited, strangers).labels.count(None) / len(strangers)
        assert edited.header.expected.aus == rejected
    assert tighter[0].summary()["real_unknowns"] == len(strangers)
