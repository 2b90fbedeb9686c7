from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.daemon.transports.http.web import Web
from tests.support import Daemon


@pytest.fixture
def own_web(new_daemon):
    return Web(new_daemon())


@pytest.fixture(scope="session")
def web():
    """Shared by the tests that leave its model as it is."""
    with TemporaryDirectory(prefix="osnnd-test-") as home, closing(Daemon(Path(home))) as daemon:
        yield Web(daemon)
