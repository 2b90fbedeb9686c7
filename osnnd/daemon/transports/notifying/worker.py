"""A thread with an event loop, on which notifications are stored and sent."""

import asyncio
import socket
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from osnnd.daemon.logs import log

T = TypeVar("T")

LAST_SECONDS = 1.0
"""At a stop, how long a receiver that is well may take over what is left."""


class Worker(asyncio.SelectorEventLoop):
    """What is handed to it begins in that order."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._started: list[Future[None]] = []  # the event loop alone would not keep them alive
        threading.Thread(target=self.run_forever, name=name, daemon=True).start()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self)

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        """For work that runs until the end."""
        self._started.append(running := self.submit(work))
        running.add_done_callback(_log_fault)

    def finish(self, last: Coroutine[Any, Any, None], seconds: float) -> None:
        """Run `last`, cancel all other work, and end."""
        try:
            self.submit(_then_cancel_the_rest(last)).result(seconds)
        except TimeoutError:
            log.warning("notifications_cut_short", seconds=seconds)
        self.call_soon_threadsafe(self.stop)

    async def getaddrinfo(self, *arguments: Any, **keys: Any) -> Any:
        return await in_own_thread(partial(socket.getaddrinfo, *arguments, **keys))


async def in_own_thread(call: Callable[[], T]) -> T:
    """In a pool, a dead name server would hold up other receivers, and the daemon's exit."""
    outcome = Future[T]()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def wait_for(event: asyncio.Event, seconds: float) -> None:
    """Until it is set, or the time is up."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def _then_cancel_the_rest(last: Coroutine[Any, Any, None]) -> None:
    await last
    rest = asyncio.all_tasks() - {asyncio.current_task()}
    for task in rest:
        task.cancel()
    await asyncio.gather(*rest, return_exceptions=True)


def _log_fault(running: Future[None]) -> None:
    if not running.cancelled():
        log.error("notifications_failed", exc_info=running.exception())
