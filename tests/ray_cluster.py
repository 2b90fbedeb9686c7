"""A Ray cluster on this machine, which can reach nothing outside it."""

import os
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest import mock

from tests.network import is_private

_QUIET = {"resources": {"TPU": 0}, "num_gpus": 0, "node_ip_address": "127.0.0.1"}
_SMALL = {"include_dashboard": False, "object_store_memory": 200 << 20}


class LocalCluster:
    def __init__(self, cluster):
        self._cluster = cluster

    @property
    def address(self):
        return self._cluster.address

    def add_node(self, cpus, **options):
        return self._cluster.add_node(num_cpus=cpus, **_QUIET, **_SMALL, **options)

    def remove_node(self, node):
        self._cluster.remove_node(node, allow_graceful=False)


@contextmanager
def local_cluster():
    """It has no node yet. Child processes inherit what they need to join it."""
    assert is_private(), "Ray contacts outside addresses, so run this through `privately`"
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ray", dir="/tmp")))
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # or it asks the clouds where it is
        reports = stack.enter_context(HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler))
        threading.Thread(target=reports.serve_forever, daemon=True).start()
        stack.callback(reports.shutdown)
        settings = {
            "HOME": str(home),
            "RAY_TMPDIR": str(home),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_worker_niceness": "0",  # or other tests would starve the workers
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{reports.server_port}",
        }
        stack.enter_context(mock.patch.dict(os.environ, settings))
        from ray.cluster_utils import Cluster

        cluster = Cluster(shutdown_at_exit=False)
        stack.callback(cluster.shutdown)
        yield LocalCluster(cluster)


def join(address):
    """Leave a node with no CPU running. `ray start` refuses to when it is kept to loopback."""
    assert is_private(), "Ray contacts outside addresses, so run this through `privately`"
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    any_ports = {"min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": None}
    options = RayParams(gcs_address=address, num_cpus=0, **_QUIET, **_SMALL, **any_ports)
    Node(options, shutdown_at_exit=False, spawn_reaper=False)
