"""All the webhooks, as one output."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from osnnd.config import notify
from osnnd.daemon.transports.base import STALLED_SECONDS, Host, Notifier
from osnnd.daemon.transports.notifying.notification import Notification
from osnnd.daemon.transports.notifying.worker import LAST_SECONDS, Worker, wait_for
from osnnd.daemon.transports.webhooks.saver import Saver
from osnnd.daemon.transports.webhooks.webhook import Webhook
from osnnd.store.outbox import OUTBOX_FILE, Outbox, Row, outbox_content
from osnnd.wire.events import Event


class Webhooks(Notifier):
    """Its public methods but `backup_files` are the loop's, and its coroutines the worker's."""

    def __init__(self, settings: list[notify.Webhook], outbox: Outbox, host: Host) -> None:
        self._call_soon = host.call_soon
        self._saver, self._worker = Saver(outbox), Worker("webhooks")
        self._webhooks = [
            Webhook(its, f"webhook-{number}", key, host, self._saver, self._worker)
            for number, (its, key) in enumerate(zip(settings, _keys(settings), strict=True), 1)
        ]
        self._saver.load()

    def start(self) -> None:
        for webhook in self._webhooks:
            self._worker.start(webhook.delivery.run())

    def wants(self, topic: str) -> bool:
        return any(webhook.feed.selection.wants(topic) for webhook in self._webhooks)

    def send(self, events: list[Event]) -> None:
        for webhook in self._webhooks:
            webhook.feed.send(events)

    def each_second(self) -> None:
        for webhook in self._webhooks:
            webhook.feed.send_summaries()
        self._worker.call_soon_threadsafe(self._tidy)

    def erase(self, is_erased: Callable[[str], bool]) -> Future[list[str]]:
        return self._worker.submit(self._erase(is_erased))

    def backup_files(self) -> dict[str, bytes]:
        rows = self._worker.submit(self._rows()).result()
        return {OUTBOX_FILE: outbox_content(rows)} if rows else {}

    def test(self, seconds: float, done: Callable[[dict[str, Any]], None]) -> None:
        tests = [Notification.of(one.feed.selection.own_event("test")) for one in self._webhooks]
        testing = self._worker.submit(self._test(tests, seconds))
        testing.add_done_callback(lambda _: self._call_soon(lambda: done(testing.result())))

    def status(self) -> dict[str, Any]:
        return {"webhooks": [webhook.status() for webhook in self._webhooks]}

    def dropped(self) -> dict[str, int]:
        return {webhook.name: webhook.dropped for webhook in self._webhooks}

    def close(self) -> None:
        for webhook in self._webhooks:
            webhook.feed.send_summaries(at_once=True)
        self._worker.finish(self._finish(), STALLED_SECONDS)

    def _tidy(self) -> None:
        for webhook in self._webhooks:
            webhook.backlog.expire(time.time())
        self._saver.catch_up()

    async def _erase(self, is_erased: Callable[[str], bool]) -> list[str]:
        for webhook in self._webhooks:
            webhook.backlog.erase(is_erased)
        return self._saver.save_all()

    async def _rows(self) -> list[Row]:
        return self._saver.rows()

    async def _test(self, tests: list[Notification], seconds: float) -> dict[str, Any]:
        async def tested(webhook: Webhook, test: Notification) -> dict[str, Any]:
            outcome = await webhook.delivery.test(test, seconds)
            return webhook.status() | {"test": outcome}

        return {"webhooks": await asyncio.gather(*map(tested, self._webhooks, tests))}

    async def _finish(self) -> None:
        await asyncio.gather(
            *(wait_for(webhook.delivery.settled, LAST_SECONDS) for webhook in self._webhooks)
        )
        self._saver.catch_up(at_once=True)


def _keys(settings: list[notify.Webhook]) -> Iterator[str]:
    """Messages follow their URL if the tables are reordered, and never go to another."""
    places = [(its.url, its.format) for its in settings]
    for index, (url, form) in enumerate(places):
        earlier = places[:index].count((url, form))
        yield hashlib.sha256(f"{url} {form} {earlier}".encode()).hexdigest()[:16]
