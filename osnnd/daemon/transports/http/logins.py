"""The console's one-time links, and the logins that they give. None outlasts the process."""

import hashlib
import secrets
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from starlette.requests import Request

LINK_SECONDS, LOGIN_SECONDS = 300, 12 * 3_600
_MOST = 64  # of each; past that the oldest ends


@dataclass
class Login:
    """`kept` is what the pages remember for this browser. An erasure clears it."""

    ends: float
    user: int | None = None  # of this machine, if the browser is on it
    kept: dict[str, Any] = field(default_factory=dict)


class Logins:
    """Any thread may use it. Secrets are looked up by their hashes, so timing tells nothing."""

    def __init__(self, port: int) -> None:
        self.cookie = f"osnnd-{port}"  # cookies ignore ports, and daemons may share a host
        self.ended_early = 0
        self._lock = threading.Lock()
        self._links: dict[bytes, Login] = {}
        self._logins: dict[bytes, Login] = {}

    def new_link(self) -> str:
        return self._add(self._links, LINK_SECONDS)

    def log_in(self, code: str, user: int | None) -> str | None:
        """The cookie's value, if this is the code of a link that is still good."""
        with self._lock:
            link = self._links.pop(_hashed(code), None)
        is_good = link and link.ends > time.time()
        return self._add(self._logins, LOGIN_SECONDS, user) if is_good else None

    def find(self, request: Request) -> Login | None:
        """A browser also shows the cookie to other users' servers, so it serves only its own."""
        secret, user = request.cookies.get(self.cookie), request.scope["peer"].user
        login = self._logins.get(_hashed(secret)) if secret else None
        return login if login and login.ends > time.time() and login.user == user else None

    def log_out(self, request: Request) -> None:
        with self._lock:
            self._logins.pop(_hashed(request.cookies.get(self.cookie, "")), None)

    def clear_what_is_kept(self) -> None:
        with self._lock:
            for login in self._logins.values():
                login.kept = {}

    def _add(self, table: dict[bytes, Login], seconds: float, user: int | None = None) -> str:
        secret, now = secrets.token_urlsafe(32), time.time()
        with self._lock:
            for key in [key for key, login in table.items() if login.ends <= now]:
                del table[key]
            if len(table) >= _MOST:
                del table[next(iter(table))]
                self.ended_early += 1
            table[_hashed(secret)] = Login(now + seconds, user)
        return secret


def _hashed(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
