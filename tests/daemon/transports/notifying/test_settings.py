"""What `osnnd check` refuses, without ever showing a secret."""

import subprocess
import sys

import pytest

from osnnd.config.loading import load_config
from osnnd.daemon.check import check
from osnnd.errors import Refused

HOOK = '[[webhook]]\nurl = "http://127.0.0.1:1/hunter2"\n'
BROKER = '[mqtt]\nurl = "mqtt://127.0.0.1:1"\n'


def refusal(folder, settings):
    (folder / "osnnd.toml").write_text(settings)
    with pytest.raises(Refused) as refused:
        check(load_config(folder / "osnnd.toml"))
    return str(refused.value)


@pytest.mark.parametrize(
    ("settings", "content", "said"),
    [
        (HOOK + HOOK.replace("http", "ftp"), "", "webhook.url (in webhook 2): write http://"),
        (HOOK.replace(":1/", ":"), "", "write http://"),
        (HOOK + 'topics = ["tracks/"]', "", "no topic starts with 'tracks/'"),
        (HOOK + 'kinds = ["ended"]', "", "'verdict'"),
        (HOOK + 'secretfile = "f"', "", "Did you mean 'webhook.secret_file'?"),
        (HOOK + 'secret_file = "absent"', "", "Cannot read"),
        (HOOK + 'secret_file = "f"', "whsec_hunter2", "must hold whsec_"),
        (HOOK + 'secret_file = "f"', "\n", "is empty"),
        (HOOK + 'headers_file = "f"', "Bearer hunter2", "as `Name: value`"),
        (HOOK + 'headers_file = "f"', "Webhook-Id: hunter2", "osnnd sets itself"),
        (HOOK + 'ca_file = "f"', "hunter2", "holds no certificate"),
        (BROKER.replace("//", "//me:hunter2@"), "", "username and password_file"),
        (BROKER + 'prefix = "a/#"', "", "mqtt.prefix: use letters"),
        (BROKER + 'password_file = "f"', "hunter2", "needs a username"),
        (BROKER + 'username = "me"\npassword_file = "absent"', "", "Cannot read"),
        (BROKER + 'ca_file = "f"', "", "mqtts://"),
    ],
)
def test_a_bad_setting_is_refused_with_its_remedy(folder, settings, content, said):
    (folder / "f").write_text(content)

    message = refusal(folder, settings)

    assert said in message
    assert "hunter2" not in message


@pytest.mark.parametrize(("settings", "library"), [(HOOK, "httpx"), (BROKER, "paho")])
def test_a_missing_extra_is_refused_with_the_install_command(
    folder, monkeypatch, settings, library
):
    monkeypatch.setitem(sys.modules, library, None)

    assert 'pip install "osnnd[notify]"' in refusal(folder, settings)


def test_a_daemon_with_neither_loads_neither_library():
    code = "import sys, osnnd.daemon.transports; print({'httpx', 'paho'} & sys.modules.keys())"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
