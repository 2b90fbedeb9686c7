"""Blocks that are being searched off the loop. They are completed in the order they were sent."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import NamedTuple, TypeAlias

from osnnd.backends import RemoteBackend
from osnnd.core.search.neighbours import Neighbours
from osnnd.daemon.search_thread import SearchThread
from osnnd.engine import Block


class Completed(NamedTuple):
    """A block with the neighbours that each model found for it."""

    block: Block
    found: Neighbours | None
    shadow_found: Neighbours | None
    began: float


_Searches: TypeAlias = list[Future[Neighbours] | None]


class BlocksInFlight:
    """Only the loop's thread uses it. `on_done` is called, from any thread, when a search ends."""

    def __init__(self, backend: RemoteBackend | SearchThread, on_done: Callable[[], None]) -> None:
        self._backend, self._on_done = backend, on_done
        self._blocks: deque[tuple[Block, _Searches, float]] = deque()

    def __len__(self) -> int:
        return len(self._blocks)

    @property
    def has_room(self) -> bool:
        return len(self) < self._backend.blocks_in_flight

    def submit(self, block: Block, began: float) -> None:
        searches = [job and self._backend.submit(*job) for job in block.searches()]
        self._blocks.append((block, searches, began))
        for search in filter(None, searches):
            search.add_done_callback(lambda _: self._on_done())
        if not any(searches):  # it has only feedback or errors, but keeps its place
            self._on_done()

    def completed(self) -> Iterator[Completed]:
        while self._blocks and all(search.done() for search in self._blocks[0][1] if search):
            block, searches, began = self._blocks.popleft()
            found, shadow_found = (search.result() if search else None for search in searches)
            yield Completed(block, found, shadow_found, began)
