"""The reader's options as the commands take them, in this process."""

import csv
import gzip
import io
import json
import os
import threading
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from osnnd.cli.osnnd import app

TRAINING = "p,q,label\n0,0.5,=1+1\n10,0.5,-1\n0,10.5,é\n"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def osnnd(command, piped=None, expect=0):
    result = CliRunner().invoke(app, command.split(), input=piped, catch_exceptions=False)
    assert result.exit_code == expect, result.output
    return result.stdout


def fitted(piped, options=""):
    return json.loads(osnnd(f"fit - -o m --json {options}", piped))


def test_other_forms_give_the_same_model():
    local = "Trees\np;q;Label\n0;0,5;=1+1\n10;0,5;-1\n\n0;10,5;é\n"
    flags = "--delimiter semicolon --decimal comma --encoding cp1252 --header --label LABEL"

    clean = fitted(TRAINING)["model"]

    assert fitted(gzip.compress(local.encode("utf-16")))["model"] == clean
    assert fitted(local.encode("cp1252"), flags)["model"] == clean


def test_a_named_pipe_is_read():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[TRAINING.encode()], daemon=True).start()

    assert json.loads(osnnd("fit pipe -o m --json"))["rows"] == 3


def test_npy_with_labels_gives_the_model_of_the_npz():
    np.savez("d.npz", X=np.eye(3), y=list("abc"))
    np.save("d.npy", np.eye(3))
    Path("labels").write_text("a\nb\nc\n")

    apart, together = (
        json.loads(osnnd(f"fit {data} -o m --json")) for data in ("d.npy --labels labels", "d.npz")
    )

    assert apart["model"] == together["model"]


def test_predict_matches_names_and_keeps_ids_as_text():
    fitted(TRAINING)
    rows = "Q,name,P\n0.5,@ann,0\n?,bob,1\n0.5,007,10\n"
    command = "predict m - --id name --skip-incomplete"

    table = list(csv.reader(io.StringIO(osnnd(command, rows))))
    records = [json.loads(line) for line in osnnd(f"{command} --json", rows).splitlines()]

    assert [row[:3] for row in table] == [
        ["id", "row", "label"],
        ["'@ann", "0", "'=1+1"],
        ["007", "2", "-1"],
    ]
    assert [(r["id"], r["row"], r["label"]) for r in records] == [
        ("@ann", 0, "=1+1"),
        ("007", 2, "-1"),
    ]


@pytest.mark.parametrize("name", ["a\r=1+1", "a\n=1", "\0=1", 'a",=1', "a;=1", "a\u2028=1", "\r=1"])
def test_predict_keeps_any_id_and_class_in_one_inert_cell(name):
    row = json.dumps({"x": [1, 2], "y": f"{name}b", "photo": f"{name}b"})
    (label, _) = fitted(row + '\n{"x": [9, 9], "y": "z"}')["classes"]

    written = osnnd("predict m - --id photo", row)

    _, cells = csv.reader(io.StringIO(written, newline=""))
    assert [cell.removeprefix("'") for cell in cells[:2]] == [f"{name}b".strip(), label]
    assert not any(cell.lstrip("\0").startswith("=") for cell in cells)


def test_keep_makes_a_feature_of_an_id():
    table = "id,x,label\n1,0.5,a\n2,9.5,b\n"

    assert fitted(table)["features"] == ["x"]
    assert fitted(table, "--keep id")["features"] == ["id", "x"]


def test_the_model_keeps_the_libsvm_index_base():
    assert fitted("1 0:1 1:0\n2 1:1 2:1\n")["index_base"] == 0

    answer = json.loads(osnnd("predict m - --json", "2 1:1 2:1\n"))

    assert (answer["label"], answer["ratio"]) == ("2", 0)


@pytest.mark.parametrize(
    "flag", ["--delimiter ab", "--decimal x", "--encoding nope", "--encoding hex", "--index-base 2"]
)
def test_a_bad_flag_is_a_usage_error(flag):
    osnnd(f"fit - -o m {flag}", TRAINING, expect=2)
