"""Search a gallery's shards on the workers, and in this process those that no worker holds."""

import threading
from itertools import chain

from osnnd.backends.cluster.driver_process import DriverLost
from osnnd.backends.cluster.layout import Layout
from osnnd.backends.cluster.reconciler import Reconciler
from osnnd.backends.cluster.shard import Search, merge
from osnnd.core.search.merge import Candidates
from osnnd.core.search.neighbours import Neighbours


class Searcher:
    """Several threads may call it. The answer is the same wherever the rows are searched."""

    def __init__(self, reconciler: Reconciler, shards: int, threads: int) -> None:
        self.shards = shards
        self.counts = {"remote_blocks": 0, "local_blocks": 0, "retried": 0}
        self._reconciler, self._threads = reconciler, threads
        self._counting = threading.Lock()
        self._scanning = threading.Lock()  # one scan at a time bounds the memory

    def send(self, layout: Layout) -> None:
        self._reconciler.deliver(layout)

    def search(self, layout: Layout, search: Search) -> Neighbours:
        parts, retried = self._ask(layout, set(layout.plans), search)
        if not (missing := layout.plans.keys() - parts.keys()):
            self._count("remote_blocks", retried)
            return merge(parts.values(), search, layout.table)
        with self._scanning:
            parts |= self._ask(layout, missing, search)[0]  # the wait may have been long
            missing -= parts.keys()
            self._count("local_blocks" if missing else "remote_blocks", True)
            smalls = chain.from_iterable(map(layout.small_shards, missing))
            scanned = (small.search(search, self._threads) for small in smalls)
            return merge(chain(parts.values(), scanned), search, layout.table)

    def _ask(
        self, layout: Layout, shards: set[int], search: Search
    ) -> tuple[dict[int, Candidates], bool]:
        try:
            parts, retried = self._reconciler.call("search", layout.key, shards, search)
        except DriverLost:
            return {}, False
        return parts, retried

    def _count(self, kind: str, retried: bool) -> None:
        with self._counting:
            self.counts[kind] += 1
            self.counts["retried"] += retried
