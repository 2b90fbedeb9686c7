import compileall
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from osnnd.config.schema import Config
from osnnd.core import rules
from osnnd.core.search import kernel
from osnnd.daemon.warm_up import warm_up_engine

pytest.register_assert_rewrite("tests.support")
from tests import forking  # noqa: E402
from tests.support import ROOT, Daemon  # noqa: E402

_ALWAYS = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=200, derandomize=True, **_ALWAYS)
settings.register_profile("long", max_examples=20_000, **_ALWAYS)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_configure(config):
    """Compile once, before any test starts a process that would do it with a clock running."""
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(ROOT / "osnnd", quiet=1)
        kernel.warm_up()
        rules.warm_up("local")
        warm_up_engine(Config())


@pytest.fixture(scope="session", autouse=True)
def _fork_daemons():
    forking.start_server()
    Daemon.forked = forking.ForkedDaemon


@pytest.fixture
def folder(monkeypatch):
    """A folder short enough for ipc paths. Default places lead into it, not to a real daemon."""
    path = Path(tempfile.mkdtemp(prefix="osnnd-test-"))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(path))
    monkeypatch.setenv("XDG_STATE_HOME", str(path / "xdg-state"))
    monkeypatch.setenv("TMPDIR", str(path))
    for name in ("OSNND_CONTROL", "RUNTIME_DIRECTORY", "STATE_DIRECTORY", "NOTIFY_SOCKET"):
        monkeypatch.delenv(name, raising=False)
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def always_segments(monkeypatch):
    """So that a small model takes the paths of a large one, in this process."""
    monkeypatch.setattr("osnnd.model.row_table.SMALL_BYTES", 0)
    for module in (
        *(f"model.{m}" for m in ("indexing", "segment_file", "container", "file")),
        "store.model_files",
    ):
        monkeypatch.setattr(f"osnnd.{module}.LARGE_BYTES", 1)


@pytest.fixture
def new_daemon(folder):
    """Makes daemons that are configured but not started."""
    made = []

    def make(model=None, **settings):
        home = folder / str(len(made))
        home.mkdir()
        made.append(Daemon(home, model, **settings))
        return made[-1]

    yield make
    for daemon in made:
        daemon.close()


@pytest.fixture
def daemon(new_daemon):
    return new_daemon().start()
