"""Large models in the state folder, which share their segments."""

import shutil
import signal
from contextlib import closing
from itertools import count, groupby

import numpy as np
import pytest

from osnnd.errors import Refused
from osnnd.model import edits, load, load_bytes
from osnnd.model.edits.rows import moved, without_rows
from osnnd.store import Cause, Store
from tests.store.kills import killed_at_step
from tests.support import ROOT, small_model

pytestmark = [
    pytest.mark.usefixtures("always_segments"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


def serve(store, model):
    with store.storing(model) as model:
        store.commit(store.state.serving(model), model, Cause("enroll"), 0.0)
    return model


def grown(model, name="dog"):
    return edits.enrolled(model, name, np.full((2, 2), 40.0 + len(model.rows)))


def files(folder, pattern="*"):
    return {path.name for path in (folder / "models").glob(pattern)}


def needed(store):
    models = store.state.models
    segments = (path.name for model in models for path in store.files.segment_paths(model))
    return {*(f"{model}.osnn" for model in models), *segments}


def test_only_an_enrolment_writes_a_segment_and_each_goes_with_its_last_model(tmp_path):
    with closing(Store(tmp_path, 2)) as store:
        model = serve(store, grown(serve(store, small_model())))
        model = serve(store, moved(edits.renamed(model, "ant", "yak"), np.array([3]), "dog"))
        model = serve(store, without_rows(model, np.array([0, 10])))
        assert len(files(tmp_path, "*.segment")) == 2
        assert all(segment.is_mapped for segment in model.table.segments)

        joined = serve(store, model.recut(model.table.joined()))
        assert (joined.id, len(files(tmp_path, "*.segment"))) == (model.id, 3)
        serve(store, edits.renamed(joined, "yak", "ant"))
        assert len(files(tmp_path, "*.segment")) == 1

    with closing(Store(tmp_path, 2)) as store:
        assert store.load(model.id).summary() == model.summary()


def surviving_a_kill_at_each_step(tmp_path, change):
    """The active model's id and its count of segments after the kills, as they changed."""
    survivors = []
    for step in count(1):
        shutil.copytree(tmp_path / "before", folder := tmp_path / str(step))
        exit_code = killed_at_step(step, lambda: change(Store(folder, 1)))
        with closing(Store(folder, 1)) as store:
            model = store.load(store.state.active)
            survivors.append((model.id, len(store.files.segment_paths(model.id))))
            assert files(folder) == needed(store)
        shutil.rmtree(folder)
        if exit_code != -signal.SIGKILL:
            break
    assert exit_code == 0
    return [survivor for survivor, _ in groupby(survivors)]


@pytest.mark.parametrize("kind", ["edit", "join"])
def test_a_kill_at_any_step_leaves_the_old_model_or_the_new_and_no_orphan(tmp_path, kind):
    with closing(Store(tmp_path / "before", 1)) as store:
        old = serve(store, grown(small_model()))
    new = grown(old) if kind == "edit" else old.recut(old.table.joined())

    survivors = surviving_a_kill_at_each_step(tmp_path, lambda store: serve(store, new))

    assert survivors == [(old.id, 2), (new.id, len(new.table.segments))]


def test_a_kill_at_any_step_of_the_upgrade_from_version_1_loses_nothing(tmp_path):
    shutil.copytree(ROOT / "tests/stored/version-1/state", tmp_path / "before")
    shutil.copytree(tmp_path / "before", tmp_path / "untouched")
    with closing(Store(tmp_path / "untouched", 9)) as store:
        state, history = store.state, store.history

    def upgrade(store):
        store._keep_models = 9
        serve(store, store.load(store.state.active))
        assert (store.state.lineage, store.history) == (state.lineage, history)

    assert surviving_a_kill_at_each_step(tmp_path, upgrade) == [
        (state.active, 0),
        (state.active, 1),
    ]


def test_a_refused_change_leaves_no_segment(tmp_path):
    with closing(Store(tmp_path, 2)) as store:
        model = serve(store, small_model())
        with pytest.raises(Refused), store.storing(grown(model)):
            raise Refused("cluster", "")

        assert files(tmp_path) == needed(store)


def test_every_changed_byte_of_a_segment_or_its_model_is_refused(tmp_path):
    with closing(Store(tmp_path, 1)) as store:
        path = store.files.path(serve(store, grown(small_model())).id)

    for damaged in (tmp_path / "models").iterdir():
        content = damaged.read_bytes()
        for at in range(0, len(content), 3):
            damaged.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
            with pytest.raises(Refused):
                load(path)
        damaged.write_bytes(content)
    assert load(path).header.rows == 11


def test_no_segment_is_deleted_while_a_model_file_is_unreadable_or_unlisted(tmp_path):
    with closing(Store(tmp_path, 1)) as store:
        path = store.files.path(serve(store, small_model()).id)
    before, content = files(tmp_path), path.read_bytes()

    path.write_bytes(content[:-1])
    Store(tmp_path, 1).close()
    path.write_bytes(content)
    with closing(Store(tmp_path, 1)) as store, store.database.transaction() as db:
        db.execute("DELETE FROM lineage")
    Store(tmp_path, 1).close()

    assert files(tmp_path) == before


def test_a_file_that_is_taken_from_its_segments_says_so(tmp_path):
    with closing(Store(tmp_path, 1)) as store:
        path = store.files.path(serve(store, small_model()).id)

    with pytest.raises(Refused, match="osnnctl export"):
        load_bytes(path.read_bytes())
