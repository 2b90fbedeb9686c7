"""Search a gallery's shards on the workers, and in this process those that no worker holds."""

import threading
from concurrent.futures import ThreadPoolExecutor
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
        # A lock would do, but each thread that had scanned would keep the memory for that.
        self._scanner = ThreadPoolExecutor(1, thread_name_prefix="scan")

    def send(self, layout: Layout) -> None:
        self._reconciler.deliver(layout)

    def search(self, layout: Layout, search: Search) -> Neighbours:
        parts, retried = self._ask(layout, set(layout.plans), search)
        if parts.keys() != layout.plans.keys():
            return self._scanner.submit(self._scan, layout, search, parts).result()
        self._count("remote_blocks", retried)
        return merge(parts.values(), search, layout.table)

    def _scan(self, layout: Layout, search: Search, parts: dict[int, Candidates]) -> Neighbours:
        """The workers are asked once more, since earlier scans may have taken long."""
        parts |= self._ask(layout, layout.plans.keys() - parts.keys(), search)[0]
        missing = layout.plans.keys() - parts.keys()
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
