import numpy as np
import pytest

from osnnd.errors import Refused
from osnnd.study.draws import StudySet
from osnnd.study.splits import closed_set_splits, open_set_splits

CODES = np.repeat(range(6), 21)
LABELS = [f"c{code}" for code in CODES]
ROWS = np.arange(len(CODES), dtype=float)[:, None]
RUNS = np.arange(len(CODES)) // 3  # inside one class
SPEAKERS = np.arange(len(CODES)) % 7  # across all classes


def study_set(labels=LABELS, groups=None, **options):
    groups = None if groups is None else list(map(str, groups))
    return StudySet.of("set", ROWS[: len(labels)], labels, groups=groups, **options)


def test_half_of_each_known_class_trains_and_every_other_row_tests():
    draw = study_set().draw(seed=0, known_count=4, number=0)

    assert np.bincount(CODES[draw.training], minlength=6)[draw.known].tolist() == [10] * 4
    assert sorted([*draw.training, *draw.testing]) == list(range(len(CODES)))
    assert sorted([*draw.known, *draw.unknown]) == list(range(6))


def test_a_draw_is_fixed_by_its_seed_count_and_number():
    def rows(seed, number):
        return study_set().draw(seed, 3, number).training.tolist()

    assert rows(0, 0) == rows(0, 0)
    assert rows(0, 1) != rows(0, 0) != rows(1, 0)


def test_row_limits_thin_each_class_and_keep_the_draw():
    whole, thin = (study_set().draw(0, 3, 0, *limits) for limits in [(), (4, 5)])

    assert np.bincount(CODES[thin.training], minlength=6)[whole.known].tolist() == [4] * 3
    assert np.bincount(CODES[thin.testing]).tolist() == [5] * 6
    assert set(thin.training) < set(whole.training)


@pytest.mark.parametrize("groups", [RUNS, SPEAKERS], ids=["runs", "speakers"])
def test_a_group_is_never_on_both_sides(groups):
    for number in range(5):
        draw = study_set(groups=groups).draw(0, 3, number)
        searches = (
            *open_set_splits(CODES, groups, number),
            *closed_set_splits(CODES, groups, number),
        )

        assert np.bincount(CODES[draw.training], minlength=6)[draw.known].tolist() == [9] * 3
        assert set(CODES[draw.testing]) == set(range(6))
        for train, test in [(draw.training, draw.testing), *searches]:
            assert not set(groups[train]) & set(groups[test])


def test_every_known_class_trains_however_the_groups_lie():
    groups = np.where(CODES == 0, 0, np.random.default_rng(0).integers(4, size=len(CODES)))

    for number in range(10):
        draw = study_set(groups=groups).draw(0, 5, number)
        assert set(CODES[draw.training]) == set(draw.known)


def test_the_open_set_trials_hide_half_of_the_classes_and_show_each_once():
    trials = [set(CODES[train]) for train, _ in open_set_splits(CODES, None, 0)]

    assert [len(known) for known in trials] == [3, 3]
    assert set.union(*trials) == set(range(6))


def test_an_unknown_label_and_a_lone_row_are_never_known():
    data = study_set(["a", "a", "b", "b", "oos", "oos", "lone"], unknown_labels=["oos"])

    assert {tuple(data.draw(0, 2, number).known) for number in range(9)} == {(0, 1)}
    assert [note.split(": ")[-1] for note in data.notes] == ["oos.", "lone."]


def test_a_split_column_decides_the_sides():
    split = np.resize(["Train", "val", "test"], len(CODES))

    draw = study_set(split=split.tolist()).draw(0, 2, 0)

    assert draw.testing.tolist() == np.flatnonzero(split == "test").tolist()
    assert set(split[draw.training]) == {"Train"}
    assert len(draw.training) == 14


def test_test_rows_of_a_training_group_are_left_out_with_a_note():
    data = study_set(list("abab" * 2), [0, 0, 0, 0, 0, 1, 1, 1], split=["train"] * 4 + ["test"] * 4)

    assert data.draw(0, 2, 0).testing.tolist() == [5, 6, 7]
    assert "left out 1 test row" in data.notes[0]


def test_a_split_column_without_both_parts_is_refused():
    with pytest.raises(Refused, match="it holds dev, train"):
        study_set(list("aabb"), split=["train", "dev"] * 2)
