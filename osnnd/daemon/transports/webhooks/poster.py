"""One try at posting one message."""

import asyncio
import logging
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import httpx

from osnnd import __version__
from osnnd.config.endpoints import is_local
from osnnd.config.notify import Webhook, origin
from osnnd.daemon.transports.notifying.credentials import trusting
from osnnd.daemon.transports.notifying.health import describe
from osnnd.daemon.transports.notifying.notification import Notification
from osnnd.daemon.transports.webhooks.formats import CONTENT_TYPES, render
from osnnd.daemon.transports.webhooks.headers import read_headers, read_keys, standard_headers
from osnnd.errors import Refused

_MOST_REPLY_BYTES, _REPLY_SECONDS = 64 << 10, 1.0
_LONGEST_RETRY_AFTER = 3_600.0

logging.getLogger("httpx").setLevel(logging.WARNING)  # below that, it logs each URL whole


class Answer(NamedTuple):
    """`status` is None if there was no reply. A reply's body is left out: it may echo a secret."""

    status: int | None
    message: str
    retry_after: float = 0.0

    @property
    def is_success(self) -> bool:
        return httpx.codes.is_success(self.status or 0)


class Poster:
    """Making one reads and checks the webhook's files, and connects to nothing."""

    def __init__(self, settings: Webhook) -> None:
        self._format = settings.format
        self._keys = read_keys(settings.secret_file) if settings.secret_file else []
        headers = httpx.Headers(
            {"content-type": CONTENT_TYPES[self._format], "user-agent": f"osnnd/{__version__}"},
            encoding="utf-8",
        )
        headers.update(read_headers(settings.headers_file) if settings.headers_file else {})
        try:
            self._url = httpx.URL(settings.url)
            self._client = httpx.AsyncClient(
                headers=headers,
                verify=trusting(settings.ca_file),
                timeout=None,
                trust_env=not is_local(f"tcp://{self._url.host}:0"),  # no proxy for loopback
            )
        except (httpx.InvalidURL, ValueError, ImportError):
            raise Refused(
                "bad_config",
                f"The webhook at {origin(settings.url)} cannot be used. Check its url, and that "
                "any HTTP_PROXY, HTTPS_PROXY or ALL_PROXY names an http or https proxy.",
            ) from None

    async def post(self, notification: Notification, seconds: float) -> Answer:
        try:
            content = render(notification, self._format)
            headers = standard_headers(notification.id, int(time.time()), content, self._keys)
            self._client.cookies.clear()
            request = self._client.build_request(
                "POST", self._url, content=content, headers=headers
            )
            async with asyncio.timeout(seconds):
                response = await self._client.send(request, stream=True)
        except Exception as error:
            return Answer(None, describe(error))
        await _discard_body(response)
        status = response.status_code
        message = f"it answered {status} {httpx.codes.get_reason_phrase(status)}".rstrip()
        if response.is_redirect:
            message += "; redirects are not followed, so correct the url"
        return Answer(status, message, _seconds_until(response.headers.get("retry-after", "")))

    async def close(self) -> None:
        await self._client.aclose()


async def _discard_body(response: httpx.Response) -> None:
    """A short one is read, so that the connection can be used again."""
    with suppress(httpx.HTTPError, OSError):
        async with asyncio.timeout(_REPLY_SECONDS):
            async for _ in response.aiter_raw():
                if response.num_bytes_downloaded > _MOST_REPLY_BYTES:
                    break
    await response.aclose()


def _seconds_until(retry_after: str) -> float:
    try:
        if retry_after.isdigit():
            return min(float(retry_after), _LONGEST_RETRY_AFTER)
        return min(
            parsedate_to_datetime(retry_after).timestamp() - time.time(), _LONGEST_RETRY_AFTER
        )
    except (ValueError, OverflowError):
        return 0.0
