import signal
import sqlite3
from contextlib import closing
from itertools import count

import pytest

from osnnd.errors import Refused
from osnnd.store import Cause, State, Store
from tests.store.kills import killed_at_step
from tests.support import small_model

OLD, NEW = small_model("ant bee"), small_model()


def serve(store, model):
    store.commit(store.state.serving(model), model, Cause("reload"), 0.0)


def stored_files(folder):
    return sorted(path.name for path in (folder / "models").iterdir())


def test_state_and_history_come_back(tmp_path):
    with closing(Store(tmp_path, 10)) as store:
        serve(store, OLD)
        store.commit(State((OLD.id,), shadow=NEW.id, configured="c"), NEW, Cause("shadow"), 0.0)

    with closing(Store(tmp_path, 10)) as store:
        assert store.state == State((OLD.id,), shadow=NEW.id, configured="c")
        assert [entry["model"] for entry in store.history] == [OLD.id]
        assert store.load(NEW.id).summary() == NEW.summary()


def test_models_and_history_are_bounded(tmp_path):
    models = [small_model(threshold=n / 1000) for n in range(210)]
    with closing(Store(tmp_path, 3)) as store:
        for model in models:
            serve(store, model)

        assert [entry["model"] for entry in store.history] == [m.id for m in models[:9:-1]]
        assert stored_files(tmp_path) == sorted(f"{model.id}.osnn" for model in models[-3:])


def test_files_that_are_not_ours_are_left_alone(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/mine.osnn").touch()
    with closing(Store(tmp_path, 1)) as store:
        serve(store, OLD)

    assert "mine.osnn" in stored_files(tmp_path)


def test_a_folder_serves_one_store_at_a_time(tmp_path):
    with closing(Store(tmp_path, 1)), pytest.raises(Refused, match="another osnnd"):
        Store(tmp_path, 1)
    Store(tmp_path, 1).close()


def test_a_newer_format_is_refused_by_its_number(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.sqlite")) as db:
        db.execute("PRAGMA user_version = 9")

    with pytest.raises(Refused, match="version 9"):
        Store(tmp_path, 1)


def run_sql(folder, statement):
    with closing(sqlite3.connect(folder / "state.sqlite")) as db, db:
        assert db.execute(statement).rowcount


HARM = {
    "junk": lambda folder: (folder / "state.sqlite").write_bytes(b"junk" * 500),
    "emptied": lambda folder: (folder / "state.sqlite").write_bytes(b""),
    "moved": lambda folder: (folder / "state.sqlite").unlink(),
    "a key": lambda folder: run_sql(folder, "UPDATE settings SET name = 'x' WHERE name = 'era'"),
    "a value": lambda folder: run_sql(folder, "UPDATE settings SET value = 'x' WHERE name = 'era'"),
    "a table": lambda folder: run_sql(folder, "DROP TABLE history"),
}


@pytest.mark.parametrize("harm", HARM)
def test_a_damaged_database_is_refused_and_nothing_is_changed(tmp_path, harm):
    with closing(Store(tmp_path, 10)) as store:
        serve(store, OLD)
    HARM[harm](tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    for _ in range(2):
        with pytest.raises(Refused, match=r"state.sqlite is damaged.*osnnd restore"):
            Store(tmp_path, 10)

    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@pytest.mark.parametrize("harm", ["DELETE FROM lineage", "UPDATE lineage SET model = 'f' || model"])
def test_a_model_that_the_database_has_lost_keeps_its_file(tmp_path, harm):
    with closing(Store(tmp_path, 1)) as store:
        serve(store, OLD)
    run_sql(tmp_path, harm)

    with closing(Store(tmp_path, 1)) as store:
        serve(store, NEW)
        assert store.unlisted() == {OLD.id}


def test_a_program_that_holds_the_database_is_named_as_the_cause(tmp_path):
    with (
        closing(Store(tmp_path, 1)) as store,
        closing(sqlite3.connect(tmp_path / "state.sqlite")) as reader,
    ):
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM lineage").fetchall()

        with pytest.raises(Refused, match="another program holds"):
            serve(store, OLD)
        assert stored_files(tmp_path) == []


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_at_any_step_of_a_swap_leaves_the_old_model_or_the_new(tmp_path):
    survivors = []
    for step in count(1):
        folder = tmp_path / str(step)
        with closing(Store(folder, 1)) as store:
            serve(store, OLD)
            exit_code = killed_at_step(step, lambda: serve(store, NEW))
        with closing(Store(folder, 1)) as store:
            survivors.append(store.load(store.state.active).id)
            assert store.history[0]["model"] == survivors[-1]
            assert stored_files(folder) == [f"{survivors[-1]}.osnn"]
        if exit_code != -signal.SIGKILL:
            break

    before, after = survivors.count(OLD.id), survivors.count(NEW.id)
    assert exit_code == 0
    assert survivors == [OLD.id] * before + [NEW.id] * after
    assert min(before, after) > 3


def test_a_model_that_the_database_could_not_take_leaves_no_file(tmp_path):
    with closing(Store(tmp_path, 10)) as store:
        serve(store, OLD)
        run_sql(
            tmp_path, "CREATE TRIGGER t BEFORE INSERT ON history BEGIN SELECT raise(ABORT, ''); END"
        )

        with pytest.raises(Refused, match="Cannot keep state"):
            serve(store, NEW)

    assert stored_files(tmp_path) == [f"{OLD.id}.osnn"]
