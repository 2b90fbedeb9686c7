"""The console's one-time links, and the logins that they give. None outlasts the process."""

import hashlib
import secrets
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

LINK_SECONDS, LOGIN_SECONDS = 300, 12 * 3_600
_MOST = 64  # of each; past that the oldest ends


@dataclass
class Login:
    """`kept` is what the pages remember for this browser. An erasure clears it."""

    ends: float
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

    def log_in(self, code: str) -> str | None:
        """The cookie's value, if this is the code of a link that is still good."""
        with self._lock:
            link = self._links.pop(_hashed(code), None)
        return self._add(self._logins, LOGIN_SECONDS) if link and link.ends > time.time() else None

    def find(self, cookies: Mapping[str, str]) -> Login | None:
        secret = cookies.get(self.cookie)
        login = self._logins.get(_hashed(secret)) if secret else None
        return login if login and login.ends > time.time() else None

    def log_out(self, cookies: Mapping[str, str]) -> None:
        with self._lock:
            self._logins.pop(_hashed(cookies.get(self.cookie, "")), None)

    def clear_what_is_kept(self) -> None:
        with self._lock:
            for login in self._logins.values():
                login.kept = {}

    def _add(self, table: dict[bytes, Login], seconds: float) -> str:
        secret, now = secrets.token_urlsafe(32), time.time()
        with self._lock:
            for key in [key for key, login in table.items() if login.ends <= now]:
                del table[key]
            if len(table) >= _MOST:
                del table[next(iter(table))]
                self.ended_early += 1
            table[_hashed(secret)] = Login(now + seconds)
        return secret


def _hashed(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
