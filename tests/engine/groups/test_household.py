"""Real faces, with as few people enrolled as a home has."""

import numpy as np
import pytest

from tests.engine.groups.household import Household
from tests.support import shared_file


def households(people, threshold=None, shuffled=False, draws=4):
    faces = [
        dict(np.load(shared_file(f"data/{name}.npz"))) for name in ("orl-dlib", "orl-visits-dlib")
    ]
    return [Household(*faces, people, threshold, shuffled, seed) for seed in range(draws)]


def means(table):
    return {name: np.nanmean([figures[name] for figures in table]) for name in table[0]}


@pytest.mark.parametrize(
    ("people", "threshold", "shuffled"),
    [(1, None, False), (2, None, False), (2, 0.65, True), (4, 0.8, True), (6, None, False)],
)
def test_a_group_holds_one_person(people, threshold, shuffled):
    got = means([home.grouping() for home in households(people, threshold, shuffled)])

    assert got["purity"] >= 0.97
    assert got["found"] >= 0.9
    assert got["split"] <= 2


def test_several_people_are_not_enrolled_as_one_but_one_persons_visits_are():
    got = means([home.refusals() for home in households(2, draws=2)])

    assert got["one"] <= 0.02
    assert got["two"] >= 0.8
    assert got["many"] == 1


@pytest.mark.parametrize("people", [2, 6])
def test_erasure_takes_the_poor_frames_too_and_spares_most_strangers(people):
    got = means([home.erasure() for home in households(people, threshold=0.65)])

    assert got["left"] == 0
    assert got["spared"] > 0.5
