"""Edits of single rows, and edits of a model that is kept in segments."""

from dataclasses import replace

import numpy as np
import pytest

from osnnd.core.rules import RULES
from osnnd.errors import Refused
from osnnd.model import FitOptions, edits, fit, load_bytes, to_bytes
from osnnd.model.edits import conflicts, revision
from osnnd.model.edits.rows import describe_rows, moved, rows_named, without_rows
from osnnd.model.segment import Note
from osnnd.wire.codec.echo import unpacked
from tests.support import small_model, with_table


def grid(random, count):
    """So coarse that many distances tie."""
    return random.integers(1, 5, (count, 3)).astype(np.float32)


def ids_of(model):
    return model.table.row_ids.tolist()


def random_edit(model, random):
    rows = np.unique(random.integers(model.header.rows, size=2))
    first, second = random.choice(model.header.classes, 2, replace=False).tolist()
    new = f"{random.integers(10**6):06}"
    match random.integers(7):
        case 0:
            return without_rows(model, rows)
        case 1:
            return moved(model, rows[model.codes[rows] != model.code_of[first]], first)
        case 2:
            return edits.renamed(model, first, new)
        case 3 if len(model.code_of) > 4:
            return edits.merged(model, [first], second)
    notes = [Note("cam", int(random.integers(99))), Note(), Note(meta=b"\x01")]
    return edits.enrolled(model, random.choice([first, new]).item(), grid(random, 3), notes)


@pytest.mark.parametrize(
    "options",
    [{"rule": rule} for rule in RULES] + [{"metric": "cosine", "scale": "whiten"}],
    ids=str,
)
def test_however_the_rows_are_cut_the_model_is_the_same(always_segments, options):
    random = np.random.default_rng(0)
    model, _ = fit(grid(random, 60), list("abcde") * 12, FitOptions(0.9, **options))
    queries = grid(random, 40) + random.integers(2, size=(40, 1)) / 2

    for _ in range(25):
        model = random_edit(model, random)
    tables = model.table.joined(2), model.table.without_removed(), model.table.compact()

    assert len(model.table.segments) > 5 < len(model.table.gaps)
    everything = np.arange(model.header.rows)
    for other in (*map(model.recut, tables), load_bytes(to_bytes(model))):
        assert other.id == model.id
        assert describe_rows(other, everything) == describe_rows(model, everything)
        np.testing.assert_equal(vars(other.search(queries)), vars(model.search(queries)))


def test_a_row_keeps_its_id_and_its_note_and_no_id_is_used_again():
    model = edits.enrolled(
        small_model(), "dog", np.full((2, 2), 9.0), [Note("cam", 7, b"\x03"), Note()]
    )

    model = without_rows(moved(model, rows_named(model, [9]), "ant"), rows_named(model, [10, 0]))
    model = edits.enrolled(load_bytes(to_bytes(model)), "eel", np.zeros((1, 2)))

    assert ids_of(model) == [*range(1, 10), 11]
    assert model.header.classes == ("ant", "bee", "cat", "eel")
    (row,) = unpacked(describe_rows(model, rows_named(model, [9])))
    assert row == {
        "row_id": 9,
        "class": "ant",
        "origin": "enrolled",
        "added": row["added"],
        "source": "cam",
        "id": 7,
        "meta": 3,
    }
    with pytest.raises(Refused, match=r"id\(s\) 10, 0\."):
        rows_named(model, [10, 1, 0])


def test_the_id_of_a_model_follows_its_notes():
    notes = [[Note(meta=b"\x01")], [Note(meta=b"\x02")], [Note(id=1)], []]

    ids = {edits.enrolled(small_model(), "ant", np.ones((1, 2)), one).id for one in notes}

    assert len(ids) == len(notes)


def test_every_row_may_be_removed():
    model = without_rows(small_model(), np.arange(9))

    assert load_bytes(to_bytes(model)).header.classes == ()
    assert ids_of(edits.enrolled(model, "ant", np.ones((1, 2)))) == [9]


def test_an_edit_of_a_large_model_shares_its_rows_its_index_and_its_type(always_segments):
    model = small_model()
    model.gallery.settle(compiled=True)
    first = edits.enrolled(model, "dog", np.array([[0.1, 50]]))
    first.gallery.settle(compiled=True)

    second = without_rows(edits.renamed(first, "ant", "yak"), np.array([0]))

    assert second.gallery.parts[0] is first.gallery.parts[0]
    assert second.table.segments[0] is model.table.segments[0]
    assert second.header.dtype == "<f4"
    assert edits.has_all(second, "dog", np.array([[0.1, 50]]))


def test_a_join_keeps_the_type_of_number_and_so_the_id(monkeypatch):
    model = edits.enrolled(small_model(), "dog", np.array([[0.1, 50]]))
    monkeypatch.setattr("osnnd.model.row_table.SMALL_BYTES", model.table.nbytes - 1)

    model = without_rows(model, np.array([9]))

    assert load_bytes(to_bytes(model.recut(model.table.joined()))).id == model.id


def test_segments_are_joined_seldom_and_stay_few(always_segments):
    model = with_table(small_model(), np.zeros((32_000, 2), np.float32), np.arange(32_000) % 3)
    table, written, most, nine = model.table, 0, 0, small_model().table.segments[0]
    for row in range(2_100):
        added = replace(nine, row_ids=np.arange(9) + 32_000 + 9 * row)
        table = table.with_segment(added)
        if (first := table.first_to_join()) is not None:
            table = table.joined(first)
            written += len(table.segments[-1])
        most = max(most, len(table.segments))

    assert most < 16
    assert written < 25 * 9 * 2_100


def blobs(random, centres, each):
    return np.repeat(centres, each, axis=0) + random.normal(size=(each * len(centres), 8)) / 10


@pytest.fixture
def costly(monkeypatch):
    """A model that is treated as if each search of it took long."""
    monkeypatch.setattr(revision, "_ALWAYS_ASSESSED_WORK", 0)
    monkeypatch.setattr(conflicts, "_WORK", 0)
    random = np.random.default_rng(0)
    centres = random.normal(size=(40, 8))
    labels = [f"{code:02}" for code in range(40) for _ in range(30)]
    return fit(blobs(random, centres, 30), labels, FitOptions(0.8))[0], centres, random


def test_a_large_model_renews_its_figures_once_enough_rows_have_changed(costly):
    model, centres, random = costly

    once = edits.enrolled(model, "twin", blobs(random, centres[:1], 10))
    twice = edits.enrolled(once, "twin", blobs(random, centres[:1], 10))

    assert (once.header.expected, once.header.unassessed_rows) == (model.header.expected, 10)
    assert twice.header.expected.aks < model.header.expected.aks - 0.02
    assert twice.header.unassessed_rows == 0


def test_a_large_model_still_finds_the_class_that_an_enrolment_would_harm(costly):
    model, centres, random = costly
    small = edits.enrolled(model, "small", blobs(random, -centres[:1], 3))
    stranger, stray = blobs(random, 3 + centres[:1], 9), small.rows[-3:].mean(axis=0)

    def harmed(vectors):
        effects = conflicts.effects(small, edits.enrolled(small, "new", vectors), "new")
        return [effect.name for effect in effects if effect.harmful]

    assert harmed(stranger) == []
    assert harmed(blobs(random, centres[7:8], 10)) == ["07"]
    assert harmed(np.vstack([stranger, stray])) == ["small"]
