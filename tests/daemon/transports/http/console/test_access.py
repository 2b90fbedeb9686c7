import base64
import json
import os
import pwd
import re
import socket
import time
from types import SimpleNamespace
from urllib.parse import urlsplit

import msgpack
import pytest

from osnnd.config.schema import Config
from osnnd.daemon.transports.http.console.pages import ROUTES
from osnnd.daemon.transports.http.logins import Logins
from tests.daemon.transports.http.console.rig import IMAGE_ORIGIN, PNG


def new_link(web):
    return urlsplit(web.daemon.ask("console")["url"])._replace(scheme="", netloc="").geturl()


def cookie_for(web):
    return web.call(new_link(web)).headers["set-cookie"].partition(";")[0]


def test_a_link_logs_in_once_and_no_prefetch_uses_it_up(site):
    url = json.loads(site.daemon.ctl("console", "--json").stdout)["url"]
    link = url.removeprefix(f"http://{site.address}")

    assert "set-cookie" not in site.call(link, method="HEAD").headers
    assert "set-cookie" not in site.call(link, sec_purpose="prefetch").headers
    cookie = site.call(link).headers["set-cookie"]

    assert "HttpOnly" in cookie
    assert "SameSite" in cookie
    assert site.call(link).status == 401
    policy = site.call("/", cookie=cookie.partition(";")[0]).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


def test_nothing_is_served_without_a_login(site):
    for method, path, _ in [*ROUTES, ("GET", "/pictures/0", None), ("GET", "/pulse", None)]:
        assert site.call(path, method=method).status == 401, path


def test_a_login_opens_control_until_it_ends_but_never_for_another_origin(site):
    cookie, rename = cookie_for(site), b"name=ant&to=wasp"

    assert site.call("/v1/control/status", {}, cookie=cookie).json["ok"]
    for path in ("/v1/control/status", "/classes/rename"):
        assert site.call(path, rename, cookie=cookie, origin="http://127.0.0.1:9").status == 403
    site.call("/logout", b"", cookie=cookie)

    assert site.call("/v1/control/status", {}, cookie=cookie).status == 401
    assert "ant" in site.daemon.ask("status")["classes"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become a second user")
def test_a_cookie_is_of_no_use_to_another_user_of_the_machine(site):
    cookie = cookie_for(site)
    os.seteuid(pwd.getpwnam("nobody").pw_uid)
    try:
        theirs = socket.socket()
    finally:
        os.seteuid(0)

    with theirs:
        theirs.connect(("127.0.0.1", int(site.address.split(":")[1])))
        theirs.sendall(f"GET / HTTP/1.1\r\nHost: localhost\r\nCookie: {cookie}\r\n\r\n".encode())
        assert theirs.recv(12) == b"HTTP/1.1 401"
    assert site.call("/", cookie=cookie).status == 200


def test_only_raster_pictures_and_listed_origins_are_shown(site):
    metas = [
        {"image": f"data:image/png;base64,{base64.b64encode(PNG).decode()}"},
        {"image": b'<svg xmlns="http://www.w3.org/2000/svg"/>'},
        {"image_url": f"{IMAGE_ORIGIN}/a.jpg"},
        {"image_url": f"{IMAGE_ORIGIN}.invalid/b.jpg"},
    ]
    body = msgpack.packb({"x": [[0, 0]] * 4, "ids": [1, 2, 3, 4], "metas": metas, "source": "art"})
    site.call("/v1/classify", body, content_type="application/msgpack")
    cookie = cookie_for(site)

    page = site.call("/?source=art", cookie=cookie).data.decode()

    elsewhere, own = re.findall(r'<img class="thumb" src="(.*?)"', page)
    assert elsewhere == f"{IMAGE_ORIGIN}/a.jpg"
    picture = site.call(own, cookie=cookie)
    assert (picture.headers["content-type"], picture.data) == ("image/png", PNG)


@pytest.mark.parametrize("origin", ["nvr:5000", "http://nvr; script-src *", "http://*"])
def test_an_image_origin_must_be_one(origin):
    with pytest.raises(ValueError, match="is not an origin"):
        Config(http={"image_origins": [origin]})


def test_links_and_logins_expire_and_are_bounded(monkeypatch):
    logins, now = Logins(1), time.time()
    cookies = [
        SimpleNamespace(cookies={logins.cookie: secret}, scope={"peer": SimpleNamespace(user=7)})
        for secret in (logins.log_in(logins.new_link(), 7) for _ in range(65))
    ]
    link = logins.new_link()
    assert [bool(logins.find(one)) for one in cookies[:2]] == [False, True]

    monkeypatch.setattr(time, "time", lambda: now + 360)
    assert logins.log_in(link, 7) is None
    assert logins.find(cookies[-1])
    monkeypatch.setattr(time, "time", lambda: now + 13 * 3_600)
    assert not logins.find(cookies[-1])
