from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from playwright.sync_api import sync_playwright

from tests.daemon.transports.http.console.rig import CHROMIUM, IMAGE_ORIGIN, Person, gallery, launch
from tests.daemon.transports.http.web import Web
from tests.support import Daemon, small_model


@pytest.fixture(scope="session")
def shared_web():
    settings = {
        "journal__keep": "all",
        "drift__min_aks": 0.5,
        "limits__message_bytes": 100_000,
        "http__image_origins": [IMAGE_ORIGIN],
    }
    with TemporaryDirectory(prefix="osnnd-test-") as home, closing(Daemon(Path(home))) as daemon:
        yield Web(daemon, **settings)


@pytest.fixture
def site(shared_web):
    """With a fresh gallery. Its dimension changes on the way, which forgets all kept vectors."""
    daemon = shared_web.daemon
    for model in (small_model(dim=3), gallery()):
        assert daemon.reload(model, force=True, discard_edits=True)["ok"]
    return shared_web


@pytest.fixture(scope="module")
def browser():
    """It ends with its module, since Playwright's event loop keeps any other from running."""
    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH, or named by OSNND_CHROMIUM")
    with sync_playwright() as playwright, closing(launch(playwright)) as launched:
        yield launched


@pytest.fixture(scope="module")
def context(browser):
    made = browser.new_context()
    made.route(f"{IMAGE_ORIGIN}/*", lambda route: route.abort())
    return made


@pytest.fixture
def new_person(context):
    people = []

    def make(web):
        people.append(Person(context, web))
        return people[-1]

    yield make
    for person in people:
        person.page.close()
        assert not person.faults


@pytest.fixture
def person(new_person, site):
    made = new_person(site)
    made.log_in()
    return made
