import numpy as np
import pytest
from sklearn.datasets import load_digits

from osnnd.model import FitOptions, edits, fit
from osnnd.model.edits import mixture

CENTRES = np.random.default_rng(0).normal(size=(20, 64))


def rows(*counts, first=4):
    """So many rows of each of some things."""
    centres = np.repeat(CENTRES[first : first + len(counts)], counts, axis=0)
    return centres + 0.3 * np.random.default_rng(first).normal(size=centres.shape)


def model(unit=1.0, offset=0.0, metric="euclidean"):
    x = rows(4, 4, 4, first=0) * unit + offset
    return fit(x, list("aaaabbbbcccc"), FitOptions(0.8, metric))[0]


def sizes(*arguments):
    return [len(part) for part in mixture.parts(*arguments)]


@pytest.mark.parametrize(
    ("metric", "unit", "offset"),
    [("euclidean", 1e-200, 0), ("euclidean", 1, 1e10), ("manhattan", 1e200, 0), ("cosine", 1, 0)],
)
def test_two_things_are_told_from_one_in_any_units(metric, unit, offset):
    known = model(unit, offset, metric)

    found = mixture.parts(known, "new", rows(3, 5) * unit + offset)

    assert [part.tolist() for part in found] == [[3, 4, 5, 6, 7], [0, 1, 2]]
    assert sizes(known, "new", rows(8) * unit + offset) == []


@pytest.mark.parametrize(
    ("counts", "expected"),
    [((1,) * 8, [1] * 8), ((700, 400), [700, 400]), ((9, 1), []), ((40, 3), []), ((1, 1), [])],
)
def test_many_or_large_parts_count_and_a_stray_vector_does_not(counts, expected):
    assert sizes(model(), "new", rows(*counts)) == expected


def test_copies_are_one_thing_and_without_another_class_nothing_is_judged():
    blank = edits.blank_model("euclidean", 0.8)

    assert sizes(model(), "new", rows(1).repeat(9, axis=0)) == []
    assert sizes(blank, "new", rows(5, 5)) == []
    assert sizes(edits.enrolled(blank, "a", rows(4, first=0)), "new", rows(5, 5)) == [5, 5]


def test_no_digit_is_refused_for_the_ways_that_it_is_written():
    x, y = load_digits(return_X_y=True)
    known = fit(x[y < 3], y[y < 3].astype(str).tolist(), FitOptions(0.8))[0]

    assert not any(sizes(known, "new", x[y == d][:n]) for d in range(3, 10) for n in (8, 30, 200))


def test_the_refusal_shows_the_parts_by_their_ids():
    refusal = mixture.refusal(mixture.parts(model(), "new", rows(3, 4)), "new", "abcdefg")

    assert refusal.code == "mixed"
    assert "4 with the ids 'd', 'e', 'f', 'g'; 3 with the ids 'a', 'b', 'c'." in refusal.message
    assert refusal.details["parts"][1] == {"size": 3, "rows": ["a", "b", "c"]}
