"""Point joblib at a Ray cluster."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

from osnnd.backends import require_ray
from osnnd.backends.cluster.address import cannot_join, require_listener
from osnnd.config.endpoints import checked_cluster
from osnnd.errors import Refused


@contextmanager
def joblib_on_ray(address: str, jobs: int) -> Iterator[int]:
    """Yields how many of the jobs there is room for. As in joblib, -1 asks for all."""
    require_ray()
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray
    from ray._private.state import available_resources_per_node
    from ray.util.joblib import register_ray

    try:
        require_listener(checked_cluster(address))
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError) as error:
        raise cannot_join(address, error) from error
    register_ray()
    try:
        # Ray's pool would wait for good for a CPU that a daemon holds, or for shares of several.
        free = sum(int(node.get("CPU", 0)) for node in available_resources_per_node().values())
        if not free:
            raise Refused(
                "no_cluster",
                f"The Ray cluster at {address} has no free CPU. Add a node, stop what holds "
                "them (`ray status`), or leave out --ray.",
            )
        with parallel_config(backend="ray", ray_remote_args={"num_cpus": 1}):
            yield free if jobs == -1 else min(jobs, free)
    finally:
        ray.shutdown()
