import pytest

from tests.daemon.transports.http.web import Web


@pytest.fixture
def web(new_daemon):
    return Web(new_daemon())
