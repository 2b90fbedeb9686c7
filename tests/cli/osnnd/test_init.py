"""`osnnd init` writes a folder that works as it stands."""

import os
import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from osnnd.cli import osnnd
from osnnd.config.loading import load_config
from osnnd.config.schema import Config
from osnnd.daemon.check import check
from osnnd.errors import Refused
from tests.network import run_privately
from tests.support import saved, small_model


def init(*arguments):
    return CliRunner().invoke(osnnd.app, ["init", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("case", ["camera", "chat", "sensors"])
@pytest.mark.parametrize("options", [[], ["--network"], ["--service"]])
def test_every_case_passes_the_check_and_keeps_its_secrets_private(folder, case, options):
    init(case, folder / "new", *options)

    config = load_config(folder / "new/osnnd.toml")
    check(config)
    secrets = [*folder.rglob("*.token"), *folder.rglob("*.key_secret")]
    assert len(secrets) == 2 * (case != "sensors") + 2 * ("--network" in options)
    assert {path.stat().st_mode & 0o777 for path in secrets} <= {0o600}
    assert (config.state_dir == folder / "new/state") != ("--service" in options)
    assert ("0.0.0.0" in config.input.bind[0]) == ("--network" in options)


@pytest.mark.parametrize("name", ["model.osnn", 'a "b" \\ é😀\n.osnn'])
def test_the_model_is_found_from_outside_and_moves_with_the_folder(folder, name):
    (folder / "in").mkdir()
    model = saved(small_model(), folder).rename(folder / "in" / name)

    init("sensors", folder / "in", "--model", model)
    init("sensors", folder / "out", "--model", model)

    assert load_config(folder / "out/osnnd.toml").model == model
    (folder / "in").rename(folder / "moved")
    assert load_config(folder / "moved/osnnd.toml").model == folder / "moved" / name


def test_a_service_gets_its_model_under_the_name_that_is_installed(folder):
    model, copy = saved(small_model(), folder), folder / "new/model.osnn"

    printed = init("sensors", folder / "new", "--model", model, "--service").stdout

    assert load_config(folder / "new/osnnd.toml").model == copy
    assert (copy.read_bytes(), copy.stat().st_mode & 0o777) == (model.read_bytes(), 0o600)
    assert ("sample unit" in printed, "osnnd run" in printed) == (True, False)
    (folder / "new/osnnd.toml").unlink()
    with pytest.raises(Refused, match=r"model\.osnn already exists"):
        init("sensors", folder / "new", "--model", model, "--service")
    assert "Copied" not in init("sensors", folder / "new", "--model", copy, "--service").stdout


def test_it_replaces_nothing_and_writes_nothing_for_a_missing_model(folder):
    (folder / "osnnd.toml").write_text("mine")

    with pytest.raises(Refused, match="already exists"):
        init("chat", folder)
    with pytest.raises(Refused, match="osnnd fit"):
        init("chat", folder / "new", "--model", folder / "none.osnn")

    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("osnnd.toml", "mine")]


def test_it_names_the_extra_that_the_case_needs_and_the_install_lacks(folder, monkeypatch):
    assert "osnnd[web]" not in init("chat", folder / "whole").stdout

    monkeypatch.setitem(sys.modules, "uvicorn", None)

    assert "osnnd[web]" in init("chat", folder / "chat").stdout
    assert "osnnd[web]" not in init("sensors", folder / "sensors").stdout


def test_a_chat_shows_how_long_messages_are_kept_and_keeps_the_defaults(folder):
    init("chat", folder)

    written = tomllib.loads((folder / "osnnd.toml").read_text())
    for section in ("feedback", "groups"):
        assert written[section]["keep_seconds"] == getattr(Config(), section).keep_seconds


SESSION = """
set -e
osnnd init chat --network --model "$1"
osnnd run --config osnnd.toml 2> log &
osnnctl status --wait > /dev/null
ask() { curl -s localhost:8555/v1/classify -d '{"x": [1, 0]}' "$@"; echo; }
ask
ask -H "Authorization: Bearer $(cat keys/data.token)"
printf 'a,b\\n1,0\\n' > one.csv
osnnctl classify one.csv --config osnnd.toml \\
    --key keys/clients/client.key_secret --server-key keys/daemon.key
"""


def test_its_token_and_its_key_open_the_daemon(folder):
    model = small_model()
    label = model.answer(model.search(np.array([[1.0, 0.0]]))).nearest[0]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

    printed = run_privately(
        *("bash", "-c", SESSION, "bash", saved(model, folder)),
        cwd=folder,
        env=os.environ | {"PATH": path},
    )

    without, with_token, *_, with_key = printed.splitlines()[4:]
    assert '"unauthorized"' in without
    assert f'"nearest":"{label}"' in with_token
    assert label in with_key.split(",")


def test_a_cameras_optional_lines_name_the_embedder_and_let_corrections_through(folder):
    init("camera", folder)
    file = folder / "osnnd.toml"
    file.write_text(re.sub(r"(?m)^# (?!model)(\w+ = |\[\[)", r"\1", file.read_text()))

    config = load_config(file)

    assert (config.empty.embedder, config.empty.max_distance) == ("my-network-v1", 0.55)
    assert not config.webhook[0].kinds
