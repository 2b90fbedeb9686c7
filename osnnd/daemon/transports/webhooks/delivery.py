"""Post one webhook's messages in order, each until it is taken or given up."""

import asyncio
import time
from typing import Any

from osnnd.daemon.logs import log
from osnnd.daemon.transports.notifying.backlog import Backlog
from osnnd.daemon.transports.notifying.health import Health
from osnnd.daemon.transports.notifying.notification import Notification
from osnnd.daemon.transports.notifying.worker import wait_for
from osnnd.daemon.transports.webhooks.poster import Answer, Poster

_TRY_SECONDS = 15.0
_SLOW_SECONDS = 2.0
_LONGEST_PAUSE = 60.0
_GONE = 410
# These are about the receiver or the login, and may pass. Any other 4xx is about the message.
_PASSING = {401, 403, 404, 405, 407, 408, 425, 429}
_MOST_REFUSALS = 3


class Delivery:
    """It runs on the worker. `status` may be read from any thread."""

    def __init__(self, poster: Poster, backlog: Backlog, health: Health) -> None:
        self.backlog, self.health = backlog, health
        self.settled = asyncio.Event()
        """It is set while there is nothing to send, or no use in trying."""
        self._poster = poster
        self._news, self._retry_now = asyncio.Event(), asyncio.Event()
        self._is_gone = False
        self._first: Notification | None = None
        self._refused_id, self._refusals = "", 0

    def add(self, notifications: list[Notification]) -> None:
        self.backlog.add(notifications)
        self._news.set()
        if not self.health.error:
            self.settled.clear()

    def status(self) -> dict[str, Any]:
        status, first = self.health.status(), self._first
        if self._is_gone:
            status["state"] = "gone"
        elif first and not status["error"] and time.time() - first.time > _SLOW_SECONDS:
            status["state"] = "slow"
        return status

    async def run(self) -> None:
        try:
            while True:
                self.backlog.expire(time.time())
                self._first = first = next(iter(self.backlog), None)
                if first is None:
                    self.settled.set()
                    self._news.clear()
                    await self._news.wait()
                elif self._is_gone:
                    self.backlog.give_up(first)
                else:
                    await self._try(first)
        finally:
            await self._poster.close()

    async def test(self, notification: Notification, seconds: float) -> dict[str, Any]:
        """It goes past the queue. If it is taken, what waits is tried again at once."""
        answer = await self._poster.post(notification, seconds)
        if answer.is_success:
            self._is_gone = False
            self.health.succeeded()
            self._retry_now.set()
        return {"ok": answer.is_success, "status": answer.status, "message": answer.message}

    async def _try(self, notification: Notification) -> None:
        self._retry_now.clear()
        answer = await self._poster.post(notification, _TRY_SECONDS)
        if answer.is_success:
            self.backlog.mark_delivered(notification)
            self.health.succeeded()
            return
        self.health.failed(answer.message)
        self.settled.set()
        if answer.status == _GONE:
            self._is_gone = True
        elif self._is_hopeless(notification, answer):
            log.warning("notify_gave_up", output=self.health.name, error=answer.message)
            self.backlog.give_up(notification)
            self.health.failures = 0  # the next message starts with short pauses
        else:
            pause = max(self.health.pause(_LONGEST_PAUSE), answer.retry_after)
            await wait_for(self._retry_now, pause)

    def _is_hopeless(self, notification: Notification, answer: Answer) -> bool:
        if self._refused_id != notification.id:
            self._refused_id, self._refusals = notification.id, 0
        self._refusals += answer.status in range(400, 500) and answer.status not in _PASSING
        return self._refusals >= _MOST_REFUSALS
