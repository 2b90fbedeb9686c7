"""What runs in a Ray actor. It starts empty, so a restart cannot bring back an old model."""

import numpy as np
from threadpoolctl import threadpool_limits

from osnnd import __version__
from osnnd.backends.cluster.shards import Shard, ShardData
from osnnd.core.search.merge import Candidates
from osnnd.core.types import Floats


class SearchWorker:
    """Searches its shards. `load` and `keep_only` have their own threads, so they never wait."""

    def __init__(self, daemon_version: str, threads: int) -> None:
        if daemon_version != __version__:
            raise RuntimeError(f"it has osnnd {__version__}, but the daemon has {daemon_version}")
        self._threads = threads
        self._shards: dict[str, Shard] = {}
        threadpool_limits(1)

    def load(self, model: str, data: ShardData) -> None:
        from osnnd.backends.local import should_use_kernel  # keeps numba out of the driver

        shard = Shard(data._replace(rows=data.rows.copy()))  # or it would pin Ray's object store
        shard.gallery.settle(should_use_kernel(shard.gallery), data.rule.nearest_rows)
        shard.search(np.ones((1, data.rows.shape[1])))
        self._shards[model] = shard

    def keep_only(self, models: set[str]) -> set[str]:
        """Drop every other model, and return those that are left."""
        for model in set(self._shards) - models:
            del self._shards[model]
        return set(self._shards)

    def search(self, model: str, queries: Floats) -> Candidates:
        return self._shards[model].search(queries, self._threads)
