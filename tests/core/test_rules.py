import numpy as np
import pytest
from scipy.spatial.distance import cdist

from osnnd.core import OSNN, ThresholdWarning
from osnnd.core.calibration.holdout import hold_out
from osnnd.core.gallery import Gallery
from osnnd.core.rules import RULES, make_rule
from osnnd.core.training import Training

TYPICAL = {"maxmin": 5, "meanmin": 2.25, "medmin": 1.5, "max": 8, "mean": 13 / 3, "med": 4}
LINE, LINE_LABELS = np.array([[0.0], [1], [3], [8], [100]]), list("aaaab")


@pytest.mark.parametrize("scale", [1, 2.0**600, 2.0**-600])
@pytest.mark.parametrize("rule", TYPICAL)
def test_the_radius_of_the_class_0_1_3_8(rule, scale):
    gallery = Gallery(LINE * scale, np.array([0, 0, 0, 0, 1]), "euclidean")

    fitted = make_rule(rule, 1.0).fit(Training(gallery), None)

    assert (fitted.learnt["typical"] / scale).tolist() == [TYPICAL[rule], 0]


@pytest.mark.parametrize("rule", TYPICAL)
def test_a_variant_rescues_a_rejection_within_the_typical_distance(rule):
    clf = OSNN(0.001, rule=rule).fit(LINE, LINE_LABELS)
    queries = [[-TYPICAL[rule]], [-TYPICAL[rule] - 0.01], [101], [100.01]]

    assert clf.predict(queries).tolist() == ["a", "unknown", "unknown", "b"]


@pytest.mark.parametrize("search", ["paper", "sweep"])
def test_a_variant_takes_the_threshold_of_the_plain_rule(search):
    X, y = np.random.default_rng(0).normal(size=(90, 3)), np.arange(90) % 3
    plain, variant = (OSNN(rule=r, threshold_search=search).fit(X, y) for r in ("ratio", "max"))

    assert variant.threshold_ == plain.threshold_


def two_nearest_agree(distances, y):
    first, second = y[np.argsort(distances, axis=1, kind="stable")[:, :2]].T
    return np.where(first == second, first, -1)


@pytest.mark.parametrize("rows", [2, 3, 60])
def test_class_verification_asks_the_two_nearest_rows_to_agree_ties_included(rows):
    X, queries = np.split(np.random.default_rng(rows).integers(0, 5, (rows + 200, 2)), [rows])
    y = np.arange(rows) % 2

    answers = OSNN(rule="cv").fit(X, y).predict(queries)

    assert answers.tolist() == two_nearest_agree(cdist(queries, X), y).tolist()


@pytest.mark.parametrize("groups", [None, np.arange(60) // 6])
def test_class_verification_is_held_out_without_the_row_or_its_group(groups):
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 3
    units = np.arange(60) if groups is None else groups
    expected = two_nearest_agree(np.where(units[:, None] == units, np.inf, cdist(X, X)), y)
    rule = make_rule("cv", 1.0)

    held = hold_out(Training(Gallery(X, y, "euclidean"), groups), rule)

    assert rule.answers(held.known.found).tolist() == expected.tolist()


def test_the_blend_is_the_distance_over_the_root_of_the_rivals():
    clf = OSNN(1.5, rule="blend").fit([[0], [20], [50], [50]], list("abcd"))
    queries = [[4], [-16], [50]]

    assert clf.rule_score(queries)[:2] == pytest.approx([4 / 4, 16 / 6])
    assert clf.ratio(queries).tolist() == [4 / 16, 16 / 36, 1]
    assert clf.predict(queries).tolist() == ["a", "unknown", "unknown"]


def test_without_a_search_the_blend_gives_way_to_the_ratio():
    with pytest.warns(ThresholdWarning, match="ratio rule at 0.8"):
        clf = OSNN(rule="blend").fit([[0], [1000]], list("ab"))

    assert (clf.rule_, clf.predict([[100]])[0]) == ("ratio", "a")


@pytest.mark.parametrize("rule", RULES)
def test_no_rule_accepts_beyond_the_maximum_distance_or_without_a_direction(rule):
    X, y = [[1, 0], [1, 0.5], [-1, 0], [-1, 0.5]], list("aabb")
    clf = OSNN(1, "cosine", rule=rule, max_distance=0.2).fit(X, y)

    assert clf.predict([[1, -0.1], [1, -0.3], [0, 0]]).tolist() == ["a", "unknown", "unknown"]


@pytest.mark.parametrize("rows", [[[0]], [[0], [-1], [-2]]])
def test_one_class_works_with_a_maximum_distance(rows):
    clf = OSNN(max_distance=2).fit(rows, ["me"] * len(rows))

    assert clf.predict([[2], [2.1]]).tolist() == ["me", "unknown"]
    assert clf.reason([[2], [2.1]]).tolist() == [None, "far"]
    assert clf.rule_score([[2]]).tolist() == [2]


def test_an_automatic_gate_passes_nineteen_in_twenty_of_one_class():
    X, fresh = np.random.default_rng(0).normal(size=(2, 2_000, 8))
    clf = OSNN(max_distance="auto").fit(X, np.zeros(2_000))

    assert np.mean(clf.predict(fresh) == 0) == pytest.approx(0.95, abs=0.02)
    assert np.mean(clf.predict(fresh + 3) == 0) < 0.01


def test_an_automatic_gate_needs_two_rows_of_a_class():
    with pytest.raises(ValueError, match="Give a number"):
        OSNN(max_distance="auto").fit([[0]], ["me"])


def test_an_unknown_is_ambiguous_between_classes_and_far_beyond_them():
    clf = OSNN(0.8).fit([[0, 0], [4, 0]], list("ab"))

    assert clf.reason([[1, 0], [2, 0], [1000, 0]]).tolist() == [None, "ambiguous", "far"]


def test_the_relative_rule_measures_each_class_in_its_own_typical_distance():
    clf = OSNN(1, rule="relative").fit([[0], [1], [100], [108]], list("aabb"))
    tight, loose = (2 * 1 + 5 * 4.5) / 7, (2 * 8 + 5 * 4.5) / 7

    expected = [(3 / 103) ** 2 * 3 / tight, (3 / 110) ** 2 * 3 / loose]
    assert clf.rule_score([[-3], [111]]) == pytest.approx(expected)
