"""A gallery with pictures, and a person at a browser."""

import base64
import os
import shutil
from functools import cache

import msgpack
import numpy as np
from playwright.sync_api import expect

from osnnd.model import FitOptions, fit
from osnnd.model.segment import Note
from tests.support import CENTRES, PATIENCE

PAGES = ["Now", "Strangers", "Review", "Classes", "History", "Accuracy", "Models"]
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="
)
IMAGE_ORIGIN = "http://pictures.invalid"  # the browser's requests to it are cut short
ROWS = 12  # in each class
CHROMIUM = os.environ.get("OSNND_CHROMIUM") or shutil.which("chromium")
expect.set_options(timeout=PATIENCE * 1000)


def around(centre, count, seed=0):
    return (np.random.default_rng(seed).normal(0, 0.3, (count, 2)) + centre).tolist()


@cache
def gallery(classes="ant bee cat", misfiled=0):
    """The first `misfiled` rows of the first class are filed under the last."""
    names = classes.split()
    rows = np.concatenate([around(CENTRES[name], ROWS, seed) for seed, name in enumerate(names)])
    labels = [name for name in names for _ in range(ROWS)]
    notes = [Note(meta=msgpack.packb({"text": f"old {name}"})) for name in labels]
    labels[:misfiled] = names[-1:] * misfiled
    return fit(rows, labels, FitOptions(threshold=0.7), notes=notes)[0]


def launch(playwright):
    return playwright.chromium.launch(executable_path=CHROMIUM)


class Person:
    """They accept every question unless `accepts` is false. `faults` has the page's errors."""

    def __init__(self, context, web):
        self.web, self.ask, self.page = web, web.daemon.ask, context.new_page()
        self.accepts, self.questions, self.faults = True, [], []
        self.page.set_default_timeout(PATIENCE * 1000)
        self.page.on("dialog", self._answer)
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("console", self._read_log)

    def log_in(self):
        self.page.goto(self.ask("console")["url"])

    def visit(self, path):
        self.page.goto(f"http://{self.web.address}{path}")

    def send(self, rows, prefix, source="door", **keys):
        ids = [f"{prefix}{number}" for number in range(len(rows))]
        keys.setdefault("metas", [{"image": PNG, "text": f"saw {name}"} for name in ids])
        reply = self.web.call(
            "/v1/classify",
            msgpack.packb({"x": rows, "ids": ids, "source": source, **keys}),
            content_type="application/msgpack",
        )
        assert reply.status == 200
        return ids

    def click(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def fill(self, label, text, within=None):
        (within or self.page).get_by_label(label, exact=True).fill(text)

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def is_told(self, text):
        expect(self.page.locator("#notice")).to_contain_text(text)

    def sizes(self):
        return {one["class"]: one["rows"] for one in self.ask("classes")["classes"]}

    def _answer(self, dialog):
        self.questions.append(dialog.message)
        dialog.accept() if self.accepts else dialog.dismiss()

    def _read_log(self, message):
        if "Content Security Policy" in message.text or "status of 500" in message.text:
            self.faults.append(message.text)
