"""The options of `fit` reach the classifier. These run in this process, to be quick."""

import json
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from typer.testing import CliRunner

from osnnd.cli.osnnd import app, fit_options
from osnnd.core import OSNN
from osnnd.core.rules import RULES
from osnnd.core.transforms import Scale
from osnnd.core.types import METRICS

X, Y = (part[:500] for part in load_digits(return_X_y=True))
KNOWN, WRITERS = Y < 6, np.arange(500) // 50


def osnnd(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(X).add_prefix("f")
    table[~KNOWN].to_csv("bare.csv", index=False)
    table = table.assign(writer=WRITERS, digit=Y)
    table[KNOWN].to_csv("known.csv", index=False)
    table[~KNOWN].to_csv("alike.csv", index=False)
    np.savez("all.npz", X=X + 0.5, y=Y)
    np.savez("me.npz", X=X[Y == 0], y=Y[Y == 0])


@pytest.mark.parametrize(
    ("flags", "parameters"),
    [
        *((f"--rule {rule}", {"rule": rule}) for rule in (*RULES, "auto")),
        ("--threshold-search sweep", {"threshold_search": "sweep"}),
        ("--rule blend --threshold 3.5", {"rule": "blend", "threshold": 3.5}),
        ("--scale whiten --metric cosine", {"whiten": True, "metric": "cosine"}),
        ("--target-aks 0.8 --max-distance 30", {"target_aks": 0.8, "max_distance": 30}),
        ("--max-distance auto --threshold 1", {"max_distance": "auto", "threshold": 1}),
        ("--target-aus 0.9 --unknowns bare.csv", {"target_aus": 0.9}),
        ("--unknowns alike.csv", {}),
    ],
)
def test_a_saved_model_answers_as_the_estimator_does(flags, parameters):
    unknowns = X[~KNOWN] if "--unknowns" in flags else None
    clf = OSNN(**parameters, unknown_label=None)
    clf.fit(X[KNOWN], Y[KNOWN].astype(str), WRITERS[KNOWN], unknowns)

    fitted = osnnd(f"fit known.csv -o m.osnn --label digit --group writer --json {flags}")
    rows = [json.loads(line) for line in osnnd("predict m.osnn all.npz --json").stdout.splitlines()]

    summary = json.loads(fitted.stdout)
    assert (summary["rule"], summary["threshold"]) == (clf.rule_, clf.threshold_)
    assert (summary["choice"], summary["max_distance"]) == (clf.choice_, clf.max_distance_)
    assert [row["label"] for row in rows] == clf.predict(X + 0.5).tolist()
    assert [row["score"] for row in rows] == clf.rule_score(X + 0.5).tolist()
    assert [row["reason"] for row in rows] == clf.reason(X + 0.5).tolist()
    for row in rows:
        assert (row["runner_up"] not in (None, row["nearest"])) == (row["reason"] == "ambiguous")


@pytest.mark.parametrize(
    "fit",
    ["me.npz --max-distance auto", "me.npz --max-distance 0", "all.npz", "all.npz --rule blend"],
)
def test_any_model_can_be_shown_and_plotted(fit):
    shown = osnnd(f"fit {fit} -o m.osnn").stdout

    assert osnnd("evaluate m.osnn all.npz --plot p.png").exit_code == 0

    assert ("max distance" in shown, "threshold" in shown) == ("me" in fit, "all" in fit)
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "flags",
    [
        "--threshold 1.5",
        "--threshold 0.5 --target-aus 0.9",
        "--threshold 0.5 --rule auto",
        "--max-distance 1e999",
        "--target-aks 95",
    ],
)
def test_options_that_make_no_sense_are_a_usage_error_before_any_reading(flags):
    assert osnnd(f"fit absent.csv -o m.osnn {flags}").exit_code == 2


def test_the_command_line_offers_every_name_that_the_core_has():
    assert get_args(fit_options.Metric) == METRICS
    assert get_args(fit_options.Scale) == get_args(Scale)
    assert set(get_args(fit_options.Rule)) == {*RULES, "auto"}


@pytest.mark.parametrize(
    ("flags", "is_easy", "hints"),
    [("", False, 1), ("", True, 0), ("--rule local", False, 0), ("--threshold 1", False, 0)],
)
def test_a_default_fit_mentions_auto_only_where_it_would_gain(flags, is_easy, hints):
    digits, labels = load_digits(return_X_y=True)
    np.savez("rows.npz", X=digits + is_easy * 1_000 * np.eye(64)[labels], y=labels)
    told = osnnd(f"fit rows.npz -o model.osnn --scale none {flags}").stderr
    assert told.count("--rule auto would gain") == hints
