"""Blocks that a remote back end is searching. They land in the order in which they left."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import NamedTuple

from osnnd.backends import RemoteBackend
from osnnd.core.search.neighbours import Neighbours
from osnnd.engine.input.block import Block, Part
from osnnd.model import Model


class Completed(NamedTuple):
    block: Block
    found: Neighbours | None
    shadow_found: Neighbours | None
    began: float


class BlocksInFlight:
    """Only the loop's thread calls this. `wake` is called when a search ends."""

    def __init__(self, backend: RemoteBackend, wake: Callable[[], None]) -> None:
        self._backend, self._wake = backend, wake
        self._blocks: deque[tuple[Block, list[Future[Neighbours] | None], float]] = deque()
        self.held = False  # no block may leave, since a swap waits for those aloft

    @property
    def aloft(self) -> int:
        return len(self._blocks)

    @property
    def has_room(self) -> bool:
        return not self.held and self.aloft < self._backend.blocks_in_flight

    def launch(self, block: Block) -> None:
        served = block.served
        searches = [
            self._submit(served.active, block.live),
            self._submit(served.shadow, block.for_shadow),
        ]
        self._blocks.append((block, searches, time.monotonic()))
        if not any(searches):  # it has only feedback or errors, but keeps its place
            self._wake()

    def landed(self) -> Iterator[Completed]:
        while self._blocks and all(search.done() for search in self._blocks[0][1] if search):
            block, searches, began = self._blocks.popleft()
            found, shadow_found = (search.result() if search else None for search in searches)
            yield Completed(block, found, shadow_found, began)

    def _submit(self, model: Model | None, part: Part) -> Future[Neighbours] | None:
        if not (model and part):
            return None
        search = self._backend.submit(model, part.x)
        search.add_done_callback(lambda _: self._wake())
        return search
