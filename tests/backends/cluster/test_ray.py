import re
import socket
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from osnnd.backends.cluster.address import cannot_join
from osnnd.backends.cluster.status import cause_of
from tests.network import run_privately
from tests.support import ROOT

needs_ray = pytest.mark.skipif(not find_spec("ray"), reason="Ray is not installed")


@needs_ray
@pytest.mark.timeout(620)
def test_the_scenes_on_a_two_node_cluster():
    pytest_alone = sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"
    scenes = Path(__file__).with_name("ray_scenes.py")

    said = run_privately(*pytest_alone, scenes, cwd=ROOT, timeout=600)

    assert re.search(r"8 passed|7 passed, 1 skipped", said)  # systemd may be absent


@needs_ray
def test_an_address_with_no_cluster_is_refused_at_once(new_daemon):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        daemon = new_daemon(compute__backend="ray", compute__address=address).launch()

        assert daemon.wait() == 1

    assert f"Cannot join the Ray cluster at {address}" in daemon.lines[-1]


@needs_ray
def test_rays_errors_keep_their_cause_and_lose_their_traceback():
    from ray._private.utils import check_version_info
    from ray.exceptions import AuthenticationError, RayTaskError

    with pytest.raises(RuntimeError) as mismatch:
        check_version_info({"ray_version": "2.0.0", "python_version": "3.7.1"}, "here")
    trace = 'Traceback (most recent call last):\n  File "a.py", line 1\n    b()\nOSError: no\nroom'

    said = str(cannot_join("head:1", cause_of(mismatch.value)))
    assert re.search(r"Ray: 2\.0\.0 Python: 3\.7\.1 .* Ray: .* Python: .* Install", said)
    assert "address" not in str(cannot_join("head:1", cause_of(AuthenticationError("No token"))))
    assert cause_of(RayTaskError("load", trace, OSError(), "p", 1, "ip")) == "OSError: no room"


def test_without_ray_only_that_setting_is_refused_with_the_install_command(new_daemon):
    without = "import sys; sys.modules['ray'] = None; from osnnd.cli.osnnd import main; main()"
    osnnd = [sys.executable, "-c", without]
    daemon = new_daemon(compute__backend="ray").launch(osnnd)

    assert daemon.wait() == 1
    assert 'pip install \\"osnnd[ray]\\"' in daemon.lines[-1]
    assert new_daemon().start(osnnd).ask("status")["compute"]["backend"] == "local"
