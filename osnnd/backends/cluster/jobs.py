"""Point joblib at a Ray cluster."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

from osnnd.backends import require_ray
from osnnd.backends.cluster.address import cannot_join, knock
from osnnd.config.endpoints import checked_cluster


@contextmanager
def joblib_on_ray(address: str) -> Iterator[None]:
    require_ray()
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray
    from ray.util.joblib import register_ray

    try:
        knock(checked_cluster(address))
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError) as error:
        raise cannot_join(address, error) from error
    register_ray()
    try:
        with parallel_config(backend="ray", ray_remote_args={"num_cpus": 1}):
            yield
    finally:
        ray.shutdown()
