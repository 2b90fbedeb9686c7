"""A daemon that serves the local rule."""

import signal

import numpy as np

from osnnd.client import Control
from osnnd.model import FitOptions, fit

ROWS = [[0.2, 0], [0, 0.25], [0, -0.25], [-0.25, 0], [-0.25, 0.25], [-0.25, -0.25]]


def test_it_answers_explains_and_takes_truths_and_edits_also_after_a_crash(new_daemon):
    model, _ = fit(np.array(ROWS), list("baaaaa"), FitOptions(0.1, rule="local", scale="none"))
    daemon = new_daemon().start()
    assert daemon.reload(model)["ok"]
    labels, sender = daemon.listener("label/"), daemon.sender()

    sender.send(id="in", x=[0, 0])
    (result,) = labels.take(1)
    for _ in range(5):
        sender.send(id="out", x=[9, 9])
    assert {far["label"] for far in labels.take(5)} == {None}
    assert daemon.ask("rename", **{"from": "b", "to": "bee"})["ok"]  # which waits for a checkpoint
    daemon.stop(signal.SIGKILL)

    assert (result["label"], result["nearest"], result["ratio"]) == ("a", "b", 0.8)
    with Control(daemon.start().control) as control:
        explained = control.explain("in", "cam")
        assert (explained["score"], explained["decided_by"]) == (result["score"], "threshold")
        weights = [row["weight"] for row in explained["weighed"]]
        assert weights == sorted(weights, reverse=True)
        assert {row["class"] for row in explained["weighed"]} == {"a", "bee"}
        assert "weighed most" in daemon.ctl("explain", "in", "--source", "cam").stdout
        control.feedback([("cam", "in", "a")])
        assert control.status()["drift"]["aks"] == 1
        assert control.enroll("far", members=["out"])["added"] == 1
