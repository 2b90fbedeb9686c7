import re
import tomllib

import pytest

from osnnd.config.loading import _keys, load_config
from osnnd.config.schema import Config
from osnnd.errors import Refused
from tests.support import ROOT, toml

SAMPLE = ROOT / "configs/osnnd.toml"
CURVE = {"security__secret_key_file": "k"}


@pytest.fixture
def configured(folder):
    def load(base=None, **settings):
        (folder / "osnnd.toml").write_text(toml(settings))
        return load_config(folder / "osnnd.toml", base)

    return load


def test_the_sample_shows_the_defaults():
    assert load_config(SAMPLE) == Config(model=SAMPLE.parent / "model.osnn")


def test_the_sample_has_every_key():
    everything = tomllib.loads(re.sub(r"(?m)^# (\w+ = |\[\[)", r"\1", SAMPLE.read_text()))
    (everything["webhook"],) = everything["webhook"]
    tables = {name: table for name, table in everything.items() if isinstance(table, dict)}
    inner = {f"{name}.{key}" for name, table in tables.items() for key in table}

    assert inner | set(everything) == set(_keys(Config))


def test_relative_paths_start_at_the_file_or_the_given_base(configured, folder):
    config = configured(model="m", state_dir="/s", input__bind="ipc://in")

    assert (config.model, str(config.state_dir)) == (folder / "m", "/s")
    assert config.input.bind == [f"ipc://{folder}/in"]
    assert configured(folder / "base", model="m").model == folder / "base/m"


def test_the_state_folder_defaults_to_systemds_then_the_users(configured, folder, monkeypatch):
    assert configured().state_dir == folder / "xdg-state/osnnd"
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/one:/var/lib/two")
    assert str(configured().state_dir) == "/var/lib/one"


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"input__bnid": []}, "Unknown key 'input.bnid'. Did you mean 'input.bind'"),
        ({"ouput__queue": 1}, "Did you mean 'output'"),
        ({"threads": 1}, "Did you mean 'compute.threads'"),
        ({"output__queue": "10"}, "output.queue"),
        ({"drift__interval_seconds": 0}, "drift.interval_seconds"),
        ({"input__bind": ["localhost:5555"]}, "tcp://HOST:PORT"),
        ({"input__bind": ["tcp://127.0.0.1:99999"]}, "tcp://HOST:PORT"),
        ({"input__bind": []}, "bind or connect"),
        ({"input__bind": ["tcp://127.0.0.1:5556"]}, "bound twice"),
        ({"control__bind": "ipc:///" + "a" * 107}, "107 bytes"),
        ({"output__when_full": "wait"}, '"pull"'),
        ({"model": "~no-such-user/m"}, "model: .*home folder"),
        (CURVE, "data_keys_dir"),
        ({"security__data_keys_dir": "d"}, "secret_key_file"),
    ],
)
def test_a_bad_setting_is_named(configured, settings, said):
    with pytest.raises(Refused, match=said):
        configured(**settings)


def test_a_file_that_is_not_toml_is_refused_with_its_line(folder):
    (folder / "osnnd.toml").write_text("\nmodel = model.osnn\n")
    with pytest.raises(Refused, match="line 2"):
        load_config(folder / "osnnd.toml")


@pytest.mark.parametrize(
    ("exposed", "right_keys", "wrong_keys"),
    [
        ({"input__bind": ["tcp://*:1"]}, "data", "control"),
        ({"output__bind": ["tcp://192.0.2.1:1"]}, "data", "control"),
        ({"output__bind": ["tcp://[::]:1"]}, "data", "control"),
        ({"input__bind": ["tcp://eth0:1"]}, "data", "control"),
        ({"control__bind": "tcp://127.0.0.1:1"}, "control", "data"),
        ({"control__bind": "ipc://@abstract"}, "control", "data"),
    ],
)
def test_an_exposed_socket_needs_curve_or_consent(configured, exposed, right_keys, wrong_keys):
    for guard in ({}, {**CURVE, f"security__{wrong_keys}_keys_dir": "d"}):
        with pytest.raises(Refused, match="insecure = true"):
            configured(**exposed, **guard)
    configured(**exposed, **CURVE, **{f"security__{right_keys}_keys_dir": "d"})
    configured(**exposed, security__insecure=True)
