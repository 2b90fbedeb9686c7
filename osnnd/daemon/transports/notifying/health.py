"""How a receiver is doing, in words that hold none of its secrets."""

import os
import random
import socket
import ssl
import time
from typing import Any

from osnnd.daemon.logs import log
from osnnd.throttle import Throttle


class Health:
    """Its run of failures. The log gets the first of a run, and its end."""

    def __init__(self, name: str, url: str) -> None:
        self.name, self.url = name, url
        self.failures = 0
        self.error: str | None = None
        self._since: float | None = None
        self._logs, self._was_logged = Throttle(per_second=1 / 60, burst=10), False

    def failed(self, error: str) -> None:
        if error != self.error and self._logs.allows(time.monotonic()):
            log.warning("notify_failed", output=self.name, url=self.url, error=error)
            self._was_logged = True
        self.failures += 1
        self.error, self._since = error, self._since or time.time()

    def succeeded(self) -> None:
        if self._was_logged:
            log.info("notify_recovered", output=self.name, url=self.url, failures=self.failures)
        self.failures, self.error, self._since, self._was_logged = 0, None, None, False

    def pause(self, longest: float) -> float:
        """The seconds until the next try. Jitter keeps many daemons from trying together."""
        return min(longest, 2.0 ** min(self.failures - 1, 16)) * random.uniform(1, 1.25)

    def status(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "url": self.url,
            "state": "failing" if self.error else "ok",
            "error": self.error,
            "failures": self.failures,
            "failing_since": self._since,
        }


def describe(error: BaseException) -> str:
    """A library's own text is not used, since it may quote a URL, a header or the reply."""
    cause: BaseException | None = error
    while cause:
        match cause:
            case ssl.SSLCertVerificationError():
                return f"its certificate is not trusted ({cause.verify_message}); check ca_file"
            case ssl.SSLError():
                return "TLS failed; check the scheme and the port"
            case socket.gaierror():
                return "its host name was not found"
            case TimeoutError():
                return "it did not answer in time"
            case OSError(errno=int(number)):
                return os.strerror(number).lower()
            case BaseExceptionGroup():
                cause = cause.exceptions[0]
            case _:
                cause = cause.__cause__ or cause.__context__
    return f"the exchange broke off ({type(error).__name__})"
