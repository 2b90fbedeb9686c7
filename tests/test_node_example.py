import shutil
import subprocess

import pytest

from tests.support import PATIENCE, ROOT

EXAMPLE = ROOT / "examples" / "node"


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
@pytest.mark.skipif(
    not (EXAMPLE / "node_modules").is_dir(), reason="npm install has not been run in examples/node"
)
def test_the_node_client_prints_labels_and_gives_late_truth(daemon):
    client = ["node", EXAMPLE / "client.mjs", daemon.input, daemon.output]

    shown = subprocess.check_output(client, text=True, timeout=PATIENCE)

    assert shown.splitlines() == ["first ant", "second bee", "third (unknown)"]
    status = daemon.status_when(lambda status: status["feedback"]["matched"] == 3)
    assert (status["drift"]["aks"], status["drift"]["aus"]) == (1, 1)
