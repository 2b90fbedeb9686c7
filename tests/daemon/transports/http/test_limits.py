"""Who is let in, and what a careless client can cost."""

import gzip
import shutil
import ssl
import subprocess
import sys
from contextlib import ExitStack, suppress
from urllib.request import Request, urlopen

import psutil
import pytest

from osnnd.config.schema import Config
from tests.daemon.transports.http.web import CONTROL_TOKEN, DATA_TOKEN, Web
from tests.support import FAR, run

VECTOR = {"x": FAR}


def test_each_token_opens_its_own_routes_and_is_never_logged(new_daemon):
    web = Web(new_daemon(), http__data_token_file="data.token")

    def statuses(token):
        calls = (
            ("/v1/classify", VECTOR),
            ("/v2", None),
            ("/v1/control/status", {}),
            ("/healthz", None),
        )
        return [web.call(*call, token).status for call in calls]

    assert statuses(None) == statuses(DATA_TOKEN[:-1]) == statuses("é") == [401, 401, 401, 200]
    assert statuses(DATA_TOKEN) == [200, 200, 401, 200]
    assert statuses(CONTROL_TOKEN) == [200] * 4
    assert web.call("/v1/events").headers["www-authenticate"] == "Bearer"
    told = str(web.daemon.ask("status"))
    web.daemon.stop()
    assert "0123456789" not in told + "".join(web.daemon.lines)


def test_without_a_control_token_no_command_is_taken(new_daemon):
    web = Web(new_daemon(), http__control_token_file=None)

    for header in "Bearer ", "Bearer x", "":
        assert web.call("/v1/control/status", {}, authorization=header).refusal == (
            403,
            "forbidden",
        )


def test_neither_another_site_nor_a_proxy_without_a_token_gets_in(new_daemon):
    web = Web(new_daemon(), http__allowed_hosts=["Door.example"])
    port = web.address.split(":")[1]

    for headers in (
        {"host": f"evil.example:{port}"},
        {"host": "localhost.evil.example"},
        {"origin": "https://evil.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec_fetch_site": "cross-site"},
        {"x_forwarded_for": "192.0.2.7"},
    ):
        for path, body in ("/v1/classify", VECTOR), ("/v1/events", None):
            assert web.call(path, body, **headers).refusal == (403, "forbidden"), headers
    assert web.daemon.ask("status")["received"] == 0
    for host in web.address, f"localhost:{port}", f"[::1]:{port}", "door.example":
        assert web.call("/v1/classify", VECTOR, host=host, origin=f"http://{host}").status == 200


@pytest.mark.parametrize(
    "settings",
    [
        {"http": {"listen": "0.0.0.0:8555"}},
        {"http": {"listen": "0.0.0.0:8555", "data_token_file": "t"}},
        {"http": {"listen": "[::]:8555", "tls_cert_file": "c", "tls_key_file": "k"}},
        {
            "http": {"listen": "localhost:1"},
            "security": {"secret_key_file": "k", "data_keys_dir": "d"},
        },
    ],
)
def test_a_configuration_that_would_expose_the_daemon_is_refused(settings):
    with pytest.raises(ValueError, match="data_token_file"):
        Config.model_validate(settings)


@pytest.mark.skipif(not shutil.which("openssl"), reason="it needs openssl")
def test_tls_serves_with_a_token_that_osnnctl_made(new_daemon):
    daemon = new_daemon()
    token, certificate = daemon.folder / "made.token", daemon.folder / "tls.crt"
    run("osnnctl", "token", token)
    run("osnnctl", "token", token, expect=1)
    making = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout tls.pem -out tls.crt -subj /CN=osnnd"
    )
    names = "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run([*making.split(), *names], cwd=daemon.folder, check=True, capture_output=True)
    Web(
        daemon,
        http__data_token_file=token,
        http__tls_cert_file="tls.crt",
        http__tls_key_file="tls.pem",
    )

    headers = {"authorization": f"Bearer {token.read_text().strip()}"}
    request = Request(f"{daemon.ready['http']}/v1/classify", b'{"x": [0, 0]}', headers)
    with urlopen(request, context=ssl.create_default_context(cafile=certificate)) as reply:
        assert b'"label":"ant"' in reply.read()
    assert token.stat().st_mode & 0o077 == 0
    daemon.configure(http__tls_key_file="tls.crt")
    assert "for TLS" in run("osnnd", "check", "--config", daemon.config, expect=1).stderr


def test_without_the_extra_the_refusal_says_how_to_install_it(new_daemon):
    code = "import sys; sys.modules['uvicorn'] = None; from osnnd.cli.osnnd import main; main()"
    command = [sys.executable, "-c", code, "run", "--config", new_daemon().config, "--http"]

    assert "osnnd[web]" in subprocess.run(command, capture_output=True, text=True).stderr


def test_a_body_is_limited_in_each_form(new_daemon):
    web = Web(new_daemon(), limits__message_bytes=2_000_000)
    process = psutil.Process(web.daemon.process.pid)
    before = process.memory_info().rss

    for body, headers in (
        (b" " * 2_000_001, {}),
        (iter([b" " * 100_000] * 21), {}),
        (gzip.compress(b" " * 300_000_000, 1), {"content_encoding": "gzip"}),
        (b'{"x": [1, 2], "meta": [' + b"{}," * 600_000 + b"1]}", {}),
    ):
        assert web.call("/v1/classify", body, **headers).refusal == (413, "too_large")
    with web.raw() as connection, suppress(ConnectionError):
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nX: " + b"a" * 1_000_000)
        assert b" 200 " not in connection.recv(100)
    assert process.memory_info().rss - before < 100e6


def test_idle_and_stalled_clients_are_cut_and_cost_the_others_nothing(own_web):
    head = b"HTTP/1.1\r\nHost: localhost\r\n"
    with ExitStack() as stack:
        idle = [stack.enter_context(own_web.raw()) for _ in range(300)]
        silent = stack.enter_context(
            own_web.raw(b"POST /v1/classify " + head + b"Content-Length: 9\r\n\r\n{")
        )
        deaf = stack.enter_context(own_web.raw(b"GET /v1/events?topic=label/ " + head + b"\r\n"))
        assert b"200" in deaf.recv(20)

        for _ in range(30):
            assert (
                own_web.call("/v1/classify", {"x": [FAR] * 100, "meta": "a" * 10_000}).status == 200
            )

        assert [connection.recv(1) for connection in (idle[0], idle[-1], silent)] == [b""] * 3
        status = own_web.daemon.status_when(
            lambda its: its["requests_dropped"].get("too_slow") == 2
        )
    assert status["requests_dropped"].keys() == {"connections", "events", "too_slow"}
