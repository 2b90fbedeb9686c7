"""A few people enrolled from four photos each, and the visits of these and of strangers."""

from collections import Counter
from itertools import pairwise

import numpy as np

from osnnd.model import edits
from osnnd.model.edits import mixture
from osnnd.model.edits.erasure import Outline, trace
from tests.engine.rig import Rig

FIGURES = {
    "purity": "members of their group's commonest person",
    "found": "strangers who lead a group",
    "split": "groups for each of those",
    "one": "enrolments of all the frames of one stranger that are refused as mixed",
    "two": "the same for two strangers",
    "many": "the same for all of them",
    "left": "kept frames of an enrolled person that outlast their erasure",
    "spared": "groups of other people that outlast it",
}


class Household:
    """One of those enrolled comes often. With no threshold, the model estimates its own."""

    def __init__(self, photos, visits, people, threshold, shuffled, seed):
        random = np.random.default_rng([people, seed])
        self.x, self.y = visits["X"].astype("<f4"), visits["y"]
        counts = Counter(self.y.tolist())
        names = random.permutation(sorted(counts)).tolist()
        names.insert(0, names.pop(names.index(max(names, key=counts.get))))
        self.known, self.strangers = names[:people], names[people:]
        self.model = edits.blank_model("euclidean", threshold)
        for name in self.known:
            self.model = edits.enrolled(self.model, name, photos["X"][photos["y"] == name][:4])
        order = random.permutation(len(self.y)) if shuffled else np.arange(len(self.y))
        self.rig = streamed(self.model, self.x, order)

    def grouping(self):
        groups = led_groups(self.rig, self.y)
        leaders = [name for name, _ in groups if name in self.strangers]
        return {
            "purity": np.mean([self.y[row] == name for name, rows in groups for row in rows]),
            "found": len(set(leaders)) / len(self.strangers),
            "split": len(leaders) / len(set(leaders)),
        }

    def refusals(self):
        def refused(enrolments):
            frames = (self.x[np.isin(self.y, names)] for names in enrolments)
            return np.mean([bool(mixture.parts(self.model, "new", x)) for x in frames])

        return {
            "one": refused(self.strangers),
            "two": refused(pairwise(self.strangers)),
            "many": refused([self.strangers]),
        }

    def erasure(self):
        """It changes the kept vectors, so call it last."""
        name, pool = self.known[0], self.rig.buffer.groups.pool

        def counts():
            frames = sum(self.y[member.id] == name for member in pool.members.values())
            return frames, sum(leader != name for leader, _ in led_groups(self.rig, self.y))

        frames, groups = counts()
        erased = trace(name, Outline.of(self.model), [])
        self.rig.edit(edits.without_class(self.model, name), erased=erased)
        left, spared = counts()
        return {"left": left / frames if frames else np.nan, "spared": spared / groups}


def streamed(model, x, rows):
    """An engine that has had these rows, with their numbers as ids."""
    rig = Rig(model)
    rig.send(ids=rows.tolist(), x=x[rows].tobytes())
    rig.drain()
    return rig


def led_groups(rig, y):
    """The commonest class and the rows of each group, largest first."""
    groups = ([m["id"] for m in group["members"]] for group in rig.buffer.listing())
    return [(Counter(y[rows].tolist()).most_common(1)[0][0], rows) for rows in groups]
