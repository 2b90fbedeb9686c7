"""An operator who swaps, edits, teaches and reads, round after round."""

import time
from contextlib import closing
from http.client import HTTPConnection
from itertools import cycle

import numpy as np

from osnnd.model import load_bytes
from tests.support import PATIENCE, saved
from tools.benchmarks.soak.samples import STRANGERS, vectors_of

_LARGE_EVERY = 3  # rounds
_FORCED = {"force": True, "discard_edits": True}


class Operator:
    """It makes every change, even the steps of learning, so it can fetch each model that serves."""

    def __init__(self, daemon, tally, answers, small_models, large_model):
        self.serving = small_models[0]
        self.large_loads = []  # when each began and ended
        self.erased_at = 0.0
        self._daemon, self._tally, self._answers = daemon, tally, answers
        self._fitted = {model.id: model for model in (*small_models, large_model)}
        self._paths = {key: str(saved(model, daemon.folder)) for key, model in self._fitted.items()}
        self._small, self._large = cycle(small_models), large_model
        self._random = np.random.default_rng(2)

    def steps(self):
        """They never end, and begin with a new round."""
        while True:
            self._tally.count("rounds")
            yield from self._round(self._tally.counts["rounds"])

    def next_reload(self):
        """A model, and the request for it."""
        model = next(self._small)
        return model, {"cmd": "reload", "path": self._paths[model.id], **_FORCED}

    def ask(self, command, **keys):
        reply = self._daemon.ask(command, **keys)
        if not reply["ok"]:
            raise SystemExit(f"{command} was refused: {reply}")
        return reply

    def _round(self, number):
        """Each change is checked on the model that the daemon then exports."""
        require, change = self._require, self._change
        visitor, guest, group = (f"{kind}-{number}" for kind in ("visitor", "guest", "group"))
        if number % _LARGE_EVERY == 0:
            began = time.time()
            self._reload(self._large)
            self.large_loads.append((began, time.time()))
        yield self._reload(next(self._small))
        yield change("learn", action="resume")

        x = vectors_of([self._random.choice(STRANGERS)] * 10, self._random)
        rows = change("enroll", **{"class": visitor}, x=x.tolist(), force=True)["row_ids"]
        yield require("enroll", np.array_equal(self._rows_of(visitor), x))
        change("rename", **{"from": visitor, "to": guest})
        yield require("rename", np.array_equal(self._rows_of(guest), x))
        yield change("learn", action="now")
        change("remove", row_ids=rows[:2])
        yield require("remove", np.array_equal(self._rows_of(guest), x[2:]))
        change("rollback")
        yield require("rollback", np.array_equal(self._rows_of(guest), x))
        change("move", row_ids=rows[:4], **{"class": visitor})
        yield require("move", np.array_equal(self._rows_of(visitor), x[:4]))
        change("merge", **{"from": visitor, "to": guest})
        yield require("merge", np.array_equal(self._rows_of(guest), x))

        if groups := self.ask("groups", limit=1, latest=1)["groups"]:
            change("enroll", **{"class": group}, group=groups[0]["group"], force=True)
            self._tally.count("groups enrolled")
            yield require("enroll", group in self.serving.classes)
        yield change("learn", action="now")
        change("erase", **{"class": guest})
        self.erased_at = time.time()
        yield require("erase", guest not in self.serving.classes)
        change("threshold", value=0.7)
        yield require("threshold", self.serving.header.threshold == 0.7)

        shadow = next(self._small)
        yield self.ask("shadow", path=self._paths[shadow.id])
        yield change("learn", action="now")
        change("promote", **_FORCED)
        yield require("promote", self.serving.id == shadow.id)
        yield self._read()
        yield change("learn", action="now")

    def _reload(self, model):
        self._change("reload", path=self._paths[model.id], **_FORCED)
        self._require("reload", self.serving.id == model.id)

    def _change(self, command, **keys):
        reply = self.ask(command, **keys)
        self._require(command, reply["previous"] == self.serving.id)
        self._tally.count("swaps", reply["changed"])
        self.fetch(reply["model"])
        self._tally.count("models with negatives", self.serving.header.negatives)
        return reply

    def fetch(self, model_id):
        """Take note that this model serves now."""
        if model_id in self._fitted:
            self.serving = self._fitted[model_id]
        else:
            self.serving = load_bytes(self.ask("export")["data"])
            self._require("export", self.serving.id == model_id)
            self._answers.add_model(self.serving)

    def _read(self):
        for command in ("history", "drift", "classes", "audit", "review", "notify"):
            self.ask(command)
        piece = self.ask("backup")
        while piece["data"]:
            piece = self.ask("backup", backup=piece["backup"])
        with closing(HTTPConnection(self._daemon.ready["metrics"], timeout=PATIENCE)) as page:
            page.request("GET", "/metrics")
            self._require("metrics", b"osnnd_" in page.getresponse().read())

    def _rows_of(self, name):
        """No truth has this name, so none of its rows is learnt."""
        model = self.serving
        return np.asarray(model.rows[:])[model.codes == model.code_of.get(name)]

    def _require(self, command, holds):
        self._tally.require(holds, "commands with a wrong outcome", command, self.serving.id)
