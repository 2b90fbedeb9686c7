"""Run changing commands one at a time, in order, on a worker thread."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from osnnd.daemon.commands.committer import Change
from osnnd.daemon.commands.swaps import Changes, Job
from osnnd.daemon.logs import log
from osnnd.daemon.transports.zeromq.control import Reply
from osnnd.engine import ServedModels
from osnnd.errors import Refused
from osnnd.wire.commands import Enroll, ModelRequest, Request

_MOST_WAITING = 128


class ChangeQueue:
    """Only the loop's thread calls this. `wake` is called when a change is ready to collect."""

    def __init__(self, changes: Changes, max_bytes: int, wake: Callable[[], None]) -> None:
        self._changes = changes
        self._max_bytes = max_bytes
        self._wake = wake
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="changes")
        self._requests: deque[tuple[Request, Reply]] = deque()  # the first may be running
        self._running: Future[Change | Refused] | None = None

    def __bool__(self) -> bool:
        return bool(self._requests)

    @property
    def has_finished(self) -> bool:
        return bool(self._running and self._running.done())

    def add(self, request: Request, reply: Reply) -> None:
        held = sum(_size(waiting) for waiting, _ in self._requests)
        if len(self._requests) >= _MOST_WAITING or held > self._max_bytes:
            reply(Refused("busy", "Too many changes are waiting. Let them finish, then try again."))
        else:
            self._requests.append((request, reply))

    def start_next(self) -> None:
        if self._requests and not self._running:
            request = self._requests[0][0]
            self._running = self._worker.submit(self._make, request, *self._changes.begin(request))
            self._running.add_done_callback(lambda _: self._wake())

    def collect(self) -> tuple[Request, Change | Refused, Reply] | None:
        if not (self._running and self.has_finished):
            return None
        outcome, self._running = self._running.result(), None
        request, reply = self._requests.popleft()
        return request, outcome, reply

    def close(self) -> None:
        self._worker.shutdown()

    def _make(self, request: Request, served: ServedModels, job: Job) -> Change | Refused:
        try:
            request.check_deadline(time.time())
            return job()
        except Refused as refusal:
            failure = refusal
        except Exception as error:  # such as running out of memory; the old model can carry on
            log.exception("change_failed", command=request.name)
            failure = Refused("internal", f"{type(error).__name__} in the daemon; see its log.")
        return Refused(
            failure.code, f"{failure} Still serving {served.active.id}.", failure.details
        )


def _size(request: Request) -> int:
    if isinstance(request, Enroll):
        return len(request.x or b"")
    return len(request.data or b"") if isinstance(request, ModelRequest) else 0
