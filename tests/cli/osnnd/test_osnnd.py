import csv
import io
import json
import os
import re
import subprocess

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine

from osnnd.core import OSNN, evaluate
from tests.support import program, run, run_json, saved, small_model
from tests.terminal import on_terminal


@pytest.fixture
def here(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return folder


def predictions(*arguments):
    return [
        json.loads(line)
        for line in run("osnnd", "predict", *arguments, "--json").stdout.splitlines()
    ]


def test_fit_inspect_predict_and_evaluate_agree_with_the_estimator(here):
    X, y = load_digits(return_X_y=True)
    train = (y < 5) & (np.arange(len(y)) % 2 == 0)
    np.savez("train.npz", X=X[train], y=y[train])
    np.savetxt("test.csv", np.c_[X[~train], y[~train]], "%d", ",")
    clf = OSNN(metric="cosine", known_weight=0.6, random_state=3).fit(X[train], y[train])
    options = "--metric", "cosine", "--known-weight", 0.6, "--seed", 3, "--embedder", "pixels"

    fitted = run_json("osnnd", "fit", "train.npz", "-o", "m.osnn", *options)

    assert fitted == run_json("osnnd", "inspect", "m.osnn")
    assert (
        fitted["model"] == run_json("osnnd", "fit", "train.npz", "-o", "again", *options)["model"]
    )
    assert (fitted["rows"], fitted["dim"], fitted["classes"]) == (train.sum(), 64, list("01234"))
    assert (fitted["threshold"], fitted["threshold_source"]) == (clf.threshold_, "searched")
    assert min(fitted["expected"].values()) > 0.7
    assert [row["ratio"] for row in predictions("m.osnn", "test.csv")] == clf.ratio(
        X[~train]
    ).tolist()
    measures = evaluate(y[~train], clf.predict(X[~train]), clf.classes_)
    scored = run_json("osnnd", "evaluate", "m.osnn", "test.csv")
    far = clf.reason(X[~train]) == "far"
    assert scored.pop("reasons")["far"] == {
        "rows": far.sum(),
        "known_share": np.mean(y[~train][far] < 5),
    }
    assert scored == {"model": fitted["model"], **vars(measures)}
    assert f"{measures.na:.3f}" in run("osnnd", "evaluate", "m.osnn", "test.csv").stdout


def test_labels_keep_their_spelling_and_a_rejection_is_none_of_them(here):
    names = ["nan", "NA", "null", "007", "7", "unknown", "-1"]
    rows = "".join(f"{10 * i},{name}\n" for i, name in enumerate(names))
    (here / "train.csv").write_text("x,label\n" + rows)
    (here / "test.csv").write_text("x,label\n" + rows + "9999,stranger\n")

    fitted = run("osnnd", "fit", "train.csv", "-o", "m.osnn")

    assert "not searched" in fitted.stderr
    assert run_json("osnnd", "inspect", "m.osnn")["classes"] == sorted(names)
    assert [row["label"] for row in predictions("m.osnn", "test.csv")] == [*names, None]
    assert run_json("osnnd", "evaluate", "m.osnn", "test.csv")["na"] == 1


def test_class_names_stay_text_in_a_spreadsheet_and_on_a_terminal(here):
    names = ["=1+1", "-1", "@x", "a,\x1b[2J"]
    np.savez("d.npz", X=np.eye(4), y=names)

    assert "\x1b" not in run("osnnd", "fit", "d.npz", "-o", "m.osnn").stdout
    table = csv.DictReader(io.StringIO(run("osnnd", "predict", "m.osnn", "d.npz").stdout))
    assert [row["label"] for row in table] == ["'=1+1", "-1", "'@x", names[3]]


def test_a_zero_vector_under_cosine_has_no_nearest_class(here):
    model = saved(small_model("bee cat", metric="cosine"), here)
    np.savez("d.npz", X=[[0, 0]])

    (row,) = predictions(model, "d.npz")

    assert (row["label"], row["nearest"], row["ratio"], row["distance"]) == (None, None, 1, None)


def test_fit_tells_of_its_scaling_and_shows_progress_only_on_a_terminal(here):
    X, y = load_wine(return_X_y=True)
    np.savez("wine.npz", X=X, y=y)
    command = "osnnd", "fit", "wine.npz", "-o", "m.osnn"

    assert b"Searching the threshold" in on_terminal(*command)
    taken, line = run(*command).stderr.splitlines()
    assert taken == "Took array 'y' as the label and array 'X' (13 numbers a row) as the features."
    assert "standard scaling" in line


@pytest.mark.parametrize(
    ("command", "code", "said"),
    [
        ("fit missing.csv -o m", 1, "missing.csv"),
        ("fit one.csv -o m", 1, "two classes"),
        ("fit one.csv -o one.csv", 1, "is the data"),
        ("fit one.csv -o no/m", 1, "no folder"),
        ("fit one.csv -o m --threshold 1.5", 2, "0 to 1"),
        ("fit one.csv -o m --known-weight nan", 2, "below 1"),
        ("fit one.csv", 2, "--output"),
        ("inspect one.csv", 1, "not an osnnd model"),
        ("predict MODEL wide.npz", 1, "128 features but the model takes 2"),
        ("run missing.osnn", 1, "missing.osnn"),
    ],
)
def test_a_mistake_gets_its_cause_and_exit_code(here, command, code, said):
    (here / "one.csv").write_text("1,a\n2,a\n")
    np.savez("wide.npz", X=np.ones((1, 128)))
    arguments = command.replace("MODEL", str(saved(small_model(), here))).split()

    result = run("osnnd", *arguments, expect=code)

    assert said in result.stderr
    assert not result.stdout
    assert not (here / "m").exists()


def test_a_name_that_the_output_encoding_lacks_is_spelled_out(here):
    np.savez("d.npz", X=np.eye(2), y=["Zo\u00eb", "b"])

    result = run(
        "osnnd", "fit", "d.npz", "-o", "m", env={**os.environ, "PYTHONIOENCODING": "ascii"}
    )

    assert "Zo\\xeb" in result.stdout


def test_a_closed_pipe_is_no_error_to_shout_about(here):
    np.savez("d.npz", X=np.ones((50_000, 2)))
    command = f"{program('osnnd')} predict {saved(small_model(), here)} d.npz | head -1"

    result = subprocess.run(command, shell=True, capture_output=True, text=True)

    assert (result.stdout, result.stderr) == (
        "label,nearest,ratio,distance,score,reason,runner_up\n",
        "",
    )


def test_check_touches_nothing_even_beside_a_running_daemon(new_daemon, folder):
    cold = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")}
    daemon = new_daemon()
    before = sorted(folder.rglob("*"))

    assert run_json("osnnd", "check", "--config", daemon.config, env=cold)["ok"]
    assert sorted(folder.rglob("*")) == before
    assert run_json("osnnd", "check", "--config", daemon.start().config)["ok"]
    assert not run_json("osnnd", "check", "--config", daemon.config, "--base", folder, expect=1)[
        "ok"
    ]


def test_the_demo_tells_its_story_and_cleans_up(folder):
    story = run("osnnd", "demo").stdout

    assert "unknown: alert" in story
    _, usual, drifted, mended = map(float, re.findall(r"AKS (\S+):", story))
    assert drifted < 0.5 < usual - 0.05 < mended
    assert re.findall(r"Alarms: aks|No alarm", story)[1:] == ["No alarm", "Alarms: aks", "No alarm"]
    named, fresh = map(int, re.search(r"Named (\d+) of (\d+) fresh", story).groups())
    assert named > 0.6 * fresh
    assert "2894 vectors in, 2894 results out" in story
    assert not list(folder.glob("osnnd-demo-*"))


def test_fit_leaves_a_file_that_is_not_a_model_and_says_so_before_it_reads_the_data(here):
    (here / "notes.txt").write_text("mine")

    refused = run("osnnd", "fit", "absent.npz", "-o", "notes.txt", expect=1)

    assert "is not a model" in refused.stderr
    assert (here / "notes.txt").read_text() == "mine"
