import numpy as np
import pytest

from osnnd.errors import Refused
from osnnd.model import FitOptions, edits, fit
from osnnd.model.edits import conflicts
from osnnd.model.edits.erasure import Outline, remember, require_nothing_erased, trace
from osnnd.model.fingerprints import row_fingerprints
from tests.engine.world import draw, world_model
from tests.support import CENTRES, small_model

X, Y = draw(np.random.default_rng(5), 3_000, 0.3)


def fresh(name, count):
    return X[np.array(Y) == name][:count]


def labels(model, x):
    return model.answer(model.search(np.array(x, float))).labels


def harmed(model, name, x):
    found = conflicts.effects(model, edits.enrolled(model, name, np.array(x, float)), name)
    return [effect for effect in found if effect.harmful]


def test_edits_change_the_classes_and_keep_the_scaling_and_threshold():
    model = small_model(scale="standard", threshold=0.7)
    corners = list(CENTRES.values())

    grown = edits.enrolled(model, "ape", np.array([[10, 10.1]]))
    assert labels(grown, corners) == ["ant", "bee", "cat", "ape"]
    assert labels(edits.renamed(grown, "ant", "zed"), corners) == ["zed", "bee", "cat", "ape"]
    assert labels(edits.merged(grown, ["ant", "cat"], "ape"), corners) == [
        "ape",
        "bee",
        "ape",
        "ape",
    ]
    assert labels(edits.without_class(grown, "ape"), corners[:3]) == ["ant", "bee", "cat"]
    assert (grown.scaling, grown.header.threshold) == (model.scaling, 0.7)
    assert grown.rows[-1].tolist() == [10, 10.1]
    assert sum(grown.header.ratios.unknown) == sum(model.header.ratios.unknown) + 1


@pytest.mark.parametrize(
    ("edit", "code", "said"),
    [
        (lambda m: edits.renamed(m, "ants", "x"), "not_found", "Did you mean 'ant'"),
        (lambda m: edits.renamed(m, "ant", "bee"), "exists", "merge"),
        (lambda m: edits.merged(m, ["ant"], "ant"), "bad_request", "itself"),
        (lambda m: edits.merged(m, ["ant"], "new"), "not_found", "no class 'new'"),
        (lambda m: edits.enrolled(m, "x", np.ones((1, 3))), "bad_dimension", "takes 2"),
        (lambda m: edits.enrolled(m, "x", np.array([[1, 1], [1, np.nan]])), "not_finite", "Row 1"),
    ],
)
def test_a_mistaken_edit_is_refused(edit, code, said):
    with pytest.raises(Refused, match=said) as refusal:
        edit(small_model())
    assert refusal.value.code == code


@pytest.mark.parametrize("rows_each", [1, 3])
def test_people_are_taught_from_nothing_but_not_twice(rows_each):
    model = edits.blank_model("euclidean", 0.8)
    for name in ("c1", "c2", "c3"):
        assert not harmed(model, name, fresh(name, rows_each))
        model = edits.enrolled(model, name, fresh(name, rows_each))

    assert model.header.dim == 24
    assert labels(model, [fresh(name, 9)[-1] for name in ("c1", "c3")]) == ["c1", "c3"]
    assert [c.name for c in harmed(model, "twin", fresh("c2", rows_each) + 0.1)] == ["c2"]


def test_a_separate_class_passes_even_if_the_old_model_would_accept_it():
    assert labels(small_model("ant bee"), [CENTRES["cat"]]) == ["ant"]
    assert not harmed(small_model("ant bee"), "cat", [[0, 10], [0.5, 10.5]])


def test_the_guard_tells_new_classes_from_known_ones_under_a_new_name():
    for code in range(5):
        new, known = f"c{40 + code}", f"c{code}"
        assert not harmed(world_model(), new, fresh(new, 5))
        assert not harmed(world_model(), known, fresh(known, 5))
        assert [c.name for c in harmed(world_model(), "twin", fresh(known, 5))] == [known]


def test_one_misfiled_sample_is_pointed_out():
    names = [f"c{code}" for code in range(8)]
    model, _ = fit(
        np.vstack([fresh(n, 5) for n in names]), np.repeat(names, 5).tolist(), FitOptions(0.8)
    )
    x = np.vstack([fresh("c40", 6), fresh("c3", 6)[-1:]])

    (conflict,) = harmed(model, "c40", x)

    assert (conflict.name, conflict.suspects[0]) == ("c3", 6)
    assert conflict.recognised_after < conflict.recognised_before
    said = conflicts.refusal([conflict], "c40", True, list("abcdefg")).message
    assert all(part in said for part in ("'c3'", "--exclude", "'g'", "--force"))


def test_an_erased_class_is_traced_through_renaming_and_known_again():
    without = small_model("bee cat")
    first = edits.enrolled(without, "ant", small_model().rows[:3])
    second = edits.renamed(first, "ant", "zed")
    reused = edits.enrolled(second, "ant", np.array([[10.0, 10.0]]))
    outlines = [Outline.of(model) for model in (without, first, second)]

    erasure = trace("zed", Outline.of(reused), outlines)
    erased, after = remember(b"", erasure), edits.without_class(reused, "zed")

    assert erasure.clean == {without.id}
    for model in (first, second, edits.renamed(first, "ant", "alias")):
        with pytest.raises(Refused, match="erased here"):
            require_nothing_erased(erased, model, after)
    require_nothing_erased(erased, after, after)  # its "ant" is somebody else
    assert len(trace("ant", Outline.of(reused), outlines).rows) == 1
    assert trace("emu", Outline.of(reused), outlines) is None
    with pytest.raises(Refused, match="are in 'zed'"):
        trace("ant", Outline.of(second), outlines)


def test_marks_tell_small_whole_numbers_apart():
    rows = np.indices((16,) * 4).reshape(4, -1).T.astype(np.float32)

    assert len(np.unique(row_fingerprints(rows))) == len(rows)
    assert (
        row_fingerprints(np.array([[0.1, -0.0]])) == row_fingerprints(np.float32([[0.1, 0]]))
    ).all()


def test_copies_of_a_classs_rows_do_not_blind_the_guard():
    photos = 6 * np.eye(3, 32)[:, None] + 0.2 * np.random.default_rng(0).normal(size=(3, 6, 32))
    model = edits.blank_model("euclidean", 0.8)
    for name, its in zip("abc", photos, strict=True):
        model = edits.enrolled(model, name, np.tile(its[:3], (2, 1)))

    assert [effect.name for effect in harmed(model, "twin", photos[1, 3:])] == ["b"]
    assert edits.has_all(model, "b", photos[1, :2])
    assert not edits.has_all(model, "b", photos[1, :2] * (1 + 1e-12))
    assert not edits.has_all(model, "a", photos[1, :2])


def test_with_a_maximum_distance_one_person_is_taught_from_nothing():
    model = edits.enrolled(edits.blank_model("euclidean", 0.8, None, 2.0), "me", np.zeros((1, 3)))

    assert labels(model, [[0, 0, 2], [0, 0, 2.1]]) == ["me", None]
