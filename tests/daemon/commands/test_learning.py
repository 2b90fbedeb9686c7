"""A running daemon learns from truth, and the operator stays in charge."""

import signal
from contextlib import contextmanager
from itertools import count
from urllib.request import urlopen

import numpy as np
import pytest

from osnnd.client import Control
from osnnd.errors import Refused
from osnnd.model import FitOptions, fit, load
from tests.support import CENTRES, small_model

MOVED_ANT, MOVED_BEE, STRANGER = [-40.25, -41.5], [70.25, -61.5], [-2.25, -2.5]


class Session:
    """A daemon that learns only when it is told to, with its clients."""

    def __init__(self, daemon):
        self.daemon, self._ids = daemon, count()
        self.start()

    def start(self):
        self.daemon.start()
        self.control = Control(self.daemon.control)
        self._labels, self._sender = self.daemon.listener("label/"), self.daemon.sender()

    def restart(self, how=signal.SIGTERM):
        self.control.close()
        self.daemon.stop(how)
        self.start()

    def send(self, x, **keys):
        self._sender.send(id=next(self._ids), x=x, **keys)
        return self._labels.next()

    def labels(self, *vectors):
        return [self.send(x)["label"] for x in vectors]

    def tell(self, row_id, truth):
        items = [{"source": "cam", "id": row_id, "truth": truth}]
        assert self.daemon.ask("feedback", items=items)["matched"] == 1

    def teach(self, x, truth, **keys):
        self.tell(row_id := self.send(x, **keys)["id"], truth)
        self.control.learn("now")
        return row_id

    def status(self, *keys):
        return tuple(self.control.status()["learn"][key] for key in keys)


@pytest.fixture
def new_session(new_daemon):
    made = []

    def make(model=None, **settings):
        settings = {"learn__from_truth": True, "learn__interval_seconds": 3_600, **settings}
        made.append(Session(new_daemon(model, **settings)))
        return made[-1]

    yield make
    for session in made:
        session.control.close()


@pytest.fixture
def session(new_session):
    return new_session()


@contextmanager
def refused(code):
    with pytest.raises(Refused) as refusal:
        yield
    assert refusal.value.code == code


def test_by_default_nothing_is_kept_or_learnt(new_session):
    session = new_session(learn__from_truth=None, groups__keep_seconds=0)
    session.send(MOVED_ANT, truth="ant", meta="a private photo")

    for request in (session.control.learn, session.control.review):
        with refused("bad_config"):
            request()
    assert session.status("state", "rows", "waiting") == ("off", 0, 0)
    session.restart()
    assert b"a private photo" not in session.daemon.stored_bytes()


@pytest.mark.parametrize("rule", ["ratio", "local"])
def test_a_late_truth_becomes_a_row_and_a_reset_takes_it_back(new_session, rule):
    session = new_session(small_model(rule=rule, threshold=0.8 if rule == "ratio" else 1.0))
    control, swaps = session.control, session.daemon.listener("model/")
    unlearnt, before = control.status()["model"], session.send(MOVED_ANT)
    assert (before["label"], control.learn("now")["changed"]) == (None, False)

    for _ in range(3):
        session.teach(MOVED_ANT, "ant", meta={"photo": 1})

    assert session.labels(MOVED_ANT, CENTRES["bee"]) == ["ant", "bee"]
    assert swaps.next()["cause"] == "learn"
    assert session.status("state", "rows", "steps", "held_back") == ("learning", 3, 3, 0)
    row = control.rows("ant")["rows"][-1]
    assert (row["origin"], row["meta"]) == ("learnt", {"photo": 1})
    assert control.learn("reset")["model"] == unlearnt
    assert session.send(MOVED_ANT)["score"] == before["score"]


def test_steps_come_by_themselves_and_judge_the_answer_that_was_given(new_session):
    session = new_session(learn__interval_seconds=0.05)

    session.send(MOVED_ANT, truth="ant")

    status = session.daemon.status_when(lambda status: status["learn"]["rows"])
    assert (status["drift"]["aks"], status["drift"]["known_truths"]) == (0, 1)
    session.teach(MOVED_ANT, "ant")
    status = session.control.status()
    assert (status["drift"]["aks"], status["drift"]["known_truths"]) == (0.5, 2)
    sides = (status["learn"][f"{side}_learning"]["aks"] for side in ("with", "without"))
    assert tuple(sides) == (0.5, 0)


def test_a_stranger_who_got_a_name_is_unknown_from_then_on(session):
    assert session.labels(STRANGER) == ["ant"]

    session.teach(STRANGER, False)

    result, status = session.send(STRANGER), session.control.status()
    assert (result["label"], result["nearest"]) == (None, "ant")
    assert (status["classes"], status["learn"]["negatives"]) == (["ant", "bee", "cat"], 1)
    assert session.labels(CENTRES["ant"]) == ["ant"]
    assert session.daemon.ctl("explain", str(result["id"]), "--source", "cam").stdout


def test_a_slip_is_held_back_and_a_correction_takes_its_row_out(session):
    slip, wrong = session.teach([0.1, 0.1], "bee"), session.teach(MOVED_ANT, "bee")

    assert session.labels([0.1, 0.1], MOVED_ANT) == ["ant", "bee"]
    assert [(h["id"], h["truth"]) for h in session.control.review()["held_back"]] == [(slip, "bee")]
    assert "held back" in session.daemon.ctl("review").stdout
    session.control.move(session.control.review()["held_back"][0]["row_id"], "bee")
    assert session.labels([0.1, 0.1]) == ["bee"]
    session.tell(slip, "ant")
    session.tell(wrong, "ant")
    session.control.learn("now")
    assert session.labels(MOVED_ANT) == ["ant"]
    assert session.status("rows", "held_back") == (2, 0)


def test_the_rows_do_not_contradict_a_stranger_whom_they_reject_themselves(new_session):
    rows = np.r_[np.c_[np.arange(9) ** 2 / 20, np.zeros(9)], [[-4, 0], [-5, 0]]]
    model = fit(rows, ["ant"] * 9 + ["bee"] * 2, FitOptions(threshold=0.1, scale="none"))[0]
    session = new_session(model)
    assert session.labels([1, 0.7]) == [None]

    session.teach([1, 0.7], False)

    assert session.status("negatives", "held_back") == (1, 0)


def test_a_class_keeps_its_latest_learnt_rows_and_all_its_own(new_session):
    session = new_session(learn__rows_per_class=2)

    ids = [session.teach([-40 - step, -40], "ant") for step in range(5)]

    assert [row.get("id") for row in session.control.rows("ant")["rows"]] == [None] * 3 + ids[-2:]


def test_a_truth_of_no_class_creates_nothing_until_it_is_enrolled(session):
    for step in range(3):
        session.teach([60 + step / 2, 60], "eel")
    status = session.control.status()
    assert ("eel" in status["classes"], status["unseen_truths"]) == (False, {"eel": 3})

    session.daemon.ctl("enroll", "eel", "--from-truth")

    assert session.labels([60.2, 60]) == ["eel"]
    assert session.status("negatives") == (0,)


def test_steps_stay_out_of_the_operators_history(session):
    control = session.control
    first = control.status()["model"]
    second = session.daemon.reload(small_model("ant bee dog"))["model"]
    for step in range(8):
        session.teach([-40 - step, -40], "ant")

    history = control.history()
    assert [entry["cause"] for entry in history["history"]][:2] == ["learn", "reload"]
    assert (history["history"][0]["previous"], history["rollback_to"]) == (second, [first])
    assert "learn" in session.daemon.ctl("history").stdout
    assert not control.status()["unsaved_edits"]
    assert control.rollback()["model"] == first
    session.teach(MOVED_ANT, "ant")
    assert session.daemon.reload(small_model("ant bee dog"))["model"] == second


def test_what_was_learnt_follows_the_operators_edits_and_a_reset_keeps_those(session):
    control = session.control
    session.teach(MOVED_ANT, "ant")
    session.teach(MOVED_BEE, "bee")

    control.rename("ant", "elk")
    assert "learnt_dropped" not in control.rollback()
    control.learn("now")
    control.rename("ant", "yak")
    control.enroll("dog", [[60, 60], [60.5, 60]])
    assert not control.enroll("eel", [[-60, 60]], dry_run=True)["changed"]
    assert session.labels(MOVED_ANT, MOVED_BEE, [60, 60.1]) == ["yak", "bee", "dog"]
    yaks, bees = (control.rows(name)["rows"][-1]["row_id"] for name in ("yak", "bee"))
    assert (control.move(yaks, "cat")["moved"], control.remove(bees)["removed"]) == (1, 1)
    assert session.labels(MOVED_ANT, MOVED_BEE) == ["cat", None]
    control.learn("reset")
    assert session.labels(MOVED_ANT, CENTRES["ant"], [60, 60.1]) == [None, "yak", "dog"]


def test_an_export_answers_as_the_daemon_does(session, folder):
    session.teach(MOVED_ANT, "ant")
    session.teach(STRANGER, False)
    session.control.threshold(0.7)
    session.control.export(path := folder / "learnt.osnn")
    model, queries = load(path), [MOVED_ANT, STRANGER, CENTRES["cat"]]

    assert model.answer(model.search(np.array(queries))).labels == ["ant", None, "cat"]
    assert session.control.reload(path)["model"] == model.id
    session.teach(MOVED_BEE, "bee")
    assert session.labels(*queries, MOVED_BEE) == ["ant", None, "cat", "bee"]
    assert "Already serving" in session.daemon.ctl("reload", str(path)).stdout
    assert session.labels(MOVED_BEE) == ["bee"]


def test_what_was_learnt_comes_back_with_its_model_unless_something_was_erased(session):
    def after_a_rollback():
        session.control.rollback()
        session.control.learn("now")
        return session.labels(MOVED_ANT)

    session.teach(MOVED_ANT, "ant", meta="private")
    assert session.daemon.reload(small_model("ant bee dog"))["learnt_dropped"] == 1
    assert session.labels(MOVED_ANT) == [None]
    session.restart()
    assert after_a_rollback() == ["ant"]

    session.daemon.reload(small_model("ant bee dog"))
    session.control.erase("ant")
    assert b"private" not in session.daemon.stored_bytes()


def test_an_export_with_negatives_can_be_edited(session):
    session.teach(MOVED_ANT, "ant")
    session.teach(STRANGER, False)
    data = session.daemon.ask("export")["data"]

    for cmd, keys in {
        "rename": {"from": "cat", "to": "elk"},
        "merge": {"from": "cat", "to": "bee"},
        "enroll": {"class": "dog", "x": [60, 60]},
        "remove": {"row_ids": [8]},
        "threshold": {"value": 0.7},
        "erase": {"class": "cat"},
    }.items():
        assert session.daemon.ask("reload", data=data, discard_edits=True)["ok"]
        assert session.daemon.ask(cmd, **keys)["changed"]
        assert session.labels(MOVED_ANT, STRANGER, CENTRES["bee"]) == ["ant", "ant", "bee"]


def test_truths_teach_a_daemon_that_starts_with_nothing(new_session):
    session = new_session()
    session.daemon.configure(model=None, state_dir="empty-state")
    session.restart()
    session.send([1, 2, 3], truth="ant")
    for name in ("ant", "bee", "cat"):
        for shift in (0, 0.5, -0.5):
            session.teach(np.add(CENTRES[name], shift).tolist(), name)
    unjudged = session.send(STRANGER)["id"]
    assert [pick["id"] for pick in session.control.review()["results"]] == [unjudged]
    session.restart()

    assert session.control.enroll("ant", from_truth=True)["added"] == 3
    session.teach([0.2, 0.2], "ant")
    assert session.status("rows") == (1,)
    assert session.control.review()["results"]
    assert session.control.enroll("bee", from_truth=True)["added"] == 3
    assert session.labels(CENTRES["ant"], CENTRES["bee"], CENTRES["cat"]) == ["ant", "bee", None]


def test_the_threshold_follows_the_truths_unless_the_operator_set_it(new_session):
    session = new_session(small_model(threshold=None))
    control, random = session.control, np.random.default_rng(0)
    own = control.status()["threshold"]
    for shift in random.uniform(0, 0.1, 10):
        session.send([4.6 + shift, 0], truth="ant")
        session.send([500 + shift, -300], truth=False)

    control.learn("now")

    reply = control.threshold(max_distance=1e6)
    assert (reply["threshold"] > own, reply["threshold_source"]) == (True, "learnt")
    assert reply["threshold"] == control.status()["threshold"]
    control.threshold(0.5)
    session.teach([4.7, 0], "ant")
    assert control.status()["threshold"] == 0.5


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_what_was_learnt_and_what_waits_outlast_a_restart(session, how):
    waiting = session.send(MOVED_BEE)["id"]
    session.teach(MOVED_ANT, "ant")
    model = session.control.learn("pause")["model"]

    session.restart(how)

    assert (session.control.status()["model"], *session.status("state")) == (model, "paused")
    session.control.learn("resume")
    session.tell(waiting, "bee")
    session.control.learn("now")
    assert session.labels(MOVED_ANT, MOVED_BEE) == ["ant", "bee"]


def test_in_a_pause_truths_are_measured_and_not_learnt(session):
    assert "Paused" in session.daemon.ctl("learn", "pause").stdout

    session.teach(MOVED_ANT, "ant")

    assert (session.labels(MOVED_ANT), session.control.status()["drift"]["aks"]) == ([None], 0)


def test_an_erasure_leaves_no_learnt_or_waiting_vector_of_the_class(session):
    session.control.rename("ant", "dana-secret")
    session.teach(MOVED_ANT, "dana-secret", meta="private 1")
    session.teach(MOVED_BEE, "bee")
    session.send([0.125, 0.25], truth="dana-secret", meta="private 2")
    late = session.send([0.25, 0.125], meta="private 3")["id"]
    assert b"private 1" in session.daemon.stored_bytes()

    session.control.erase("dana-secret")
    session.tell(late, "dana-secret")
    session.control.learn("now")

    traces = b"private", b"dana-secret", np.array(MOVED_ANT).tobytes()
    assert [trace for trace in traces if trace in session.daemon.stored_bytes()] == []
    assert session.labels(MOVED_BEE) == ["bee"]


@pytest.mark.parametrize("name", ["cat", "never-enrolled"])
def test_an_erasure_takes_the_kept_unknowns_whose_truth_named_the_class(session, name):
    its = session.send([5, -1], meta="private")["id"]  # between ant and bee, far from cat
    session.daemon.status_when(lambda status: status["groups"]["kept"])
    session.tell(its, name)

    session.control.erase(name)

    assert b"private" not in session.daemon.stored_bytes()


def test_doubtful_picks_teach_and_only_the_sample_is_measured(session):
    for step in range(29):
        session.send([step / 100, 0])
    doubtful = session.send([4.5, 0], meta="blurred")["id"]

    picks = session.control.review(limit=3)["results"]

    assert [pick["why"] for pick in picks] == ["doubt", "doubt", "sample"]
    assert (picks[0]["id"], picks[0]["nearest"], picks[0]["meta"]) == (doubtful, "ant", "blurred")
    for pick in picks:
        session.tell(pick["id"], "ant")
    assert session.control.learn("now")["learn"]["rows"] == 3
    assert session.control.status()["drift"]["known_truths"] == 1
    assert doubtful not in [pick["id"] for pick in session.control.review()["results"]]
    session.tell(doubtful, "Ant")
    assert session.control.status()["unseen_truths"] == {"Ant": 1}
    session.tell(doubtful, "ant")
    assert session.control.status()["unseen_truths"] == {}


def test_learning_that_falls_behind_is_set_aside_with_an_alarm(new_session):
    session = new_session(metrics__listen="127.0.0.1:0")
    unlearnt = session.control.status()["model"]
    session.teach(STRANGER, "bee")
    assert session.labels(STRANGER) == ["bee"]

    for step in range(25):
        session.send([STRANGER[0] + step / 1000, STRANGER[1]], truth="ant")
    reply = session.control.learn("now")

    assert (reply["model"], reply["learn"]["state"]) == (unlearnt, "paused")
    assert "learn reset" in session.daemon.logged("alarm", measure="learning")["advice"]
    assert "paused and set aside" in session.daemon.ctl("status", "--check", expect=1).stdout
    address = session.control.status()["endpoints"]["metrics"]
    with urlopen(f"http://{address}/metrics") as page:
        assert 'osnnd_learn_accuracy{learning="without",measure="aks"} 0.96' in page.read().decode()
    assert session.control.learn("reset")["learn"]["state"] == "learning"


def test_what_does_not_fit_is_dropped_and_counted(new_session):
    session = new_session(learn__waiting_bytes=1_024)
    for _ in range(5):
        session.send(MOVED_ANT)
        session.control.status()

    session.tell(0, "ant")

    assert session.status("waiting", "dropped") == (1, {"vectors": 4, "truths": 1})
