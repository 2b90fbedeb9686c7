"""Who may use HTTP: holders of a token, or else the daemon's own users, and never another site."""

import hmac
import ipaddress
import ssl
import sys
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Literal, TypeAlias
from urllib.parse import urlsplit

from osnnd.config import endpoints, tokens
from osnnd.config.schema import Config, Http
from osnnd.errors import Refused

Domain: TypeAlias = Literal["data", "control"]

_SHORTEST_ON_A_NETWORK = 16
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip", "via")


class Access:
    """The tokens are read once. The one for control opens the data routes too."""

    def __init__(self, config: Config) -> None:
        http = config.http
        self._is_local = endpoints.is_local(f"tcp://{http.listen}")
        self._data, self._control = map(self._read, (http.data_token_file, http.control_token_file))
        self._names = {
            _host_of(name) for name in ("localhost", http.listen or "", *http.allowed_hosts)
        }
        self.finds_users = self._is_local and sys.platform == "linux"
        self._checks_users = (
            self._is_local and not self._data and config.security.local_users == "own"
        )
        if self._data and self._data == self._control:
            raise Refused("bad_config", "The data token would open control too. Make one of each.")
        if self._checks_users and not self.finds_users:
            raise Refused(
                "bad_config",
                "Only Linux tells which user connects to HTTP. Set http.data_token_file, or admit "
                'every user of this machine with security.local_users = "any".',
            )

    def require_own_site(self, headers: Mapping[str, str]) -> None:
        """A page of another site shows in `Origin`, or in `Host` if its name now leads here."""
        host, origin = headers.get("host", ""), headers.get("origin")
        if (name := _host_of(host)) not in self._names and not _is_address(name, self._is_local):
            raise Refused(
                "forbidden", "The daemon does not go by that name. Add it to http.allowed_hosts."
            )
        is_embedded = headers.get("sec-fetch-mode") != "navigate"
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and is_embedded
        if is_foreign or (origin is not None and origin.partition("://")[2] != host):
            raise Refused(
                "forbidden", "Pages of other sites may not call the daemon. Call it from a server."
            )

    def require(self, domain: Domain, headers: Mapping[str, str], is_own_user: bool) -> None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        token = given.strip().encode() if scheme.lower() == "bearer" else b""
        if _matches(token, self._control) or (domain == "data" and _matches(token, self._data)):
            return
        if domain == "control" and not self._control:
            raise Refused(
                "forbidden",
                "HTTP takes no commands without a token or a console login. Make a token with "
                "`osnnctl token`, and name it as http.control_token_file.",
            )
        if domain == "control" or self._data:
            raise Refused(
                "unauthorized",
                f"Send the token of http.{domain}_token_file as `Authorization: Bearer TOKEN`.",
            )
        if self._checks_users and any(name in headers for name in _PROXY_HEADERS):
            raise Refused(
                "forbidden",
                "A proxy would lend its own user's access to everyone. Set http.data_token_file.",
            )
        if self._checks_users and not is_own_user:
            raise Refused(
                "forbidden",
                "Only the daemon's user, its group and root may connect. Add this user to the "
                "group, or set http.data_token_file.",
            )

    def _read(self, path: Path | None) -> bytes:
        token = tokens.read(path) if path else b""
        if token and len(token) < _SHORTEST_ON_A_NETWORK and not self._is_local:
            raise Refused(
                "bad_key", f"The token in {path} could be guessed. Make one with `osnnctl token`."
            )
        return token


def tls_context(http: Http) -> ssl.SSLContext | None:
    if not http.tls_cert_file:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(http.tls_cert_file, http.tls_key_file, password="")
    except OSError as error:
        raise Refused(
            "bad_key",
            f"Cannot use {http.tls_cert_file} and {http.tls_key_file} for TLS: {error.strerror}. "
            "They must be a certificate and its key, in PEM and without a password.",
        ) from error
    return context


def _matches(given: bytes, token: bytes) -> bool:
    return bool(token) and hmac.compare_digest(given, token)


@lru_cache(64)
def _host_of(address: str) -> str | None:
    try:
        return urlsplit(f"//{address}").hostname or ""
    except ValueError:
        return None


@lru_cache(64)
def _is_address(name: str | None, must_be_local: bool) -> bool:
    try:
        return ipaddress.ip_address(name or "").is_loopback or not must_be_local
    except ValueError:
        return False
