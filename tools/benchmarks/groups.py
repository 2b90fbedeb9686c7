"""How well unknown vectors are grouped, what enrolling the groups gains, and how the guard does.

Of each set's classes 75% are known. The model is fitted on half of their rows (for the text sets,
on the train split). A fifth of the other rows is kept fresh, and the rest is streamed: up to 6,000
in random order, or all in their own order where they come in runs, which are never divided.

With --household, a few people are enrolled from four photos each, and visits are streamed.
"""

import time
from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from osnnd.model import fit
from osnnd.model.edits import conflicts, mixture
from tests.engine.groups.household import FIGURES, Household, led_groups, streamed
from tests.support import with_table
from tools.benchmarks.common import dataset, machine, parser

SETS = ("clinc150", "banking77", "letter", "pendigits", "optdigits", "leaves99", "outdoor_stream")
TEXT_SETS = SETS[:2]
COLUMNS = {
    "purity": "members of their group's commonest class",
    "found": "unseen classes that lead a group",
    "split": "groups for each of those",
    "known": "groups led by a known class or by out-of-scope rows",
    "marked": "after enrolling every other found class's largest group, its others that are marked",
    "mismarked": "of the other unseen classes' groups, those marked as probably known too",
    "recall": "on fresh rows, after enrolling each found class's largest group",
    "all": "the same with all its groups",
    "AKS": "change on the old classes, with the largest groups",
    "AKS all": "the same with all groups",
    "pass": "enrolments of a largest group that the guard lets pass",
    "file": "the same for 10 rows of an unseen class, rejected or not",
    "refuse": "enrolments of a known class's fresh rows under a new name that it refuses",
    "refuse 3": "the same with only three of the rows",
    "one": "enrolments of 4, 10 or 50 rows of one unseen class that are refused as mixed",
    "groups": "the same for all the groups of one",
    "two": "the same for 10 rows each of two",
}


class Draw:
    def __init__(self, data, is_text, seed):
        self.random = np.random.default_rng(seed)
        self.x, self.y = data["X"].astype("<f4"), data["y"]
        self._units = data.get("run", np.arange(len(self.y)))
        classes = self.random.permutation(sorted(set(self.y.tolist()) - {"oos"})).tolist()
        cut = round(0.75 * len(classes))
        self.known, self.unseen = classes[:cut], classes[cut:]
        if is_text:
            train = np.isin(self.y, self.known) & (data["split"] == "train")
        else:
            train = self._one_in(2, self.known, among=True)
        self.fresh = self._one_in(5, classes, among=~train)
        self.stream = np.flatnonzero(~train & ~self.fresh)
        if "run" not in data:
            self.stream = self.random.permutation(self.stream)[:6_000]
        self.model, _ = fit(self.x[train], self.y[train].tolist())

    def groups(self):
        """The commonest class and the rows of each group, largest first."""
        self._rig = streamed(self.model, self.x, self.stream)
        return led_groups(self._rig, self.y)

    def marked(self, largest):
        """The share of marks on the enrolled classes' groups, and on other unseen classes'."""
        enrolled = list(largest.items())[::2]
        model, names = self._grown(enrolled), {name for name, _ in enrolled}
        kept = self._rig.buffer
        kept.groups.follow(model, {})
        slots = kept.groups.stale()
        kept.groups.pool.judge(slots, model, model.search(kept.groups.pool.vectors[slots]))
        marks = {True: [], False: []}
        for (name, rows), group in zip(led_groups(self._rig, self.y), kept.listing(), strict=True):
            if name in self.unseen and (name, rows) not in enrolled:
                marks[name in names].append(group["probably_known"])
        return mean(marks[True]), mean(marks[False])

    def mixed(self, enrolments):
        return mean([bool(mixture.parts(self.model, "new", self.x[rows])) for rows in enrolments])

    def after_enrolling(self, groups):
        """The mean recall of the enrolled classes and the AKS of the old, on fresh rows."""
        model, y = self._grown(groups), self.y[self.fresh]
        names = {name for name, _ in groups}
        right = np.array(model.answer(model.search(self.x[self.fresh])).labels) == y
        return mean([right[y == name].mean() for name in names]), right[
            np.isin(y, self.known)
        ].mean()

    def refused(self, enrolments, most):
        """The share that the guard refuses, each tried on the fitted model."""
        chosen = self.random.permutation(len(enrolments))[:most]
        models = (self._grown([("new", enrolments[place])]) for place in chosen)
        return mean(
            [any(e.harmful for e in conflicts.effects(self.model, m, "new")) for m in models]
        )

    def rows_of(self, name, among=True):
        return self.random.permutation(np.flatnonzero((self.y == name) & among))

    def _grown(self, groups):
        """It answers as the enrolled model does, without the cost of its index and histograms."""
        model = self.model
        classes = (*model.header.classes, *sorted({name for name, _ in groups}))
        rows = np.concatenate([model.rows, *(self.x[rows] for _, rows in groups)])
        codes = np.r_[model.codes, *([classes.index(name)] * len(rows) for name, rows in groups)]
        header = model.header.changed(rows=len(rows), classes=classes)
        grown = with_table(replace(model, header=header), rows, codes)
        grown.gallery.settle(compiled=False)
        return grown

    def _one_in(self, step, classes, among):
        units = (np.unique(self._units[(self.y == name) & among]) for name in classes)
        return np.isin(self._units, np.r_[*(self.random.permutation(u)[::step] for u in units)])


def measure(draw, guarded):
    groups = draw.groups()
    real = [(name, rows) for name, rows in groups if name in draw.unseen]
    largest = dict(reversed(real))
    aks = draw.after_enrolling([])[1]
    (recall, aks_largest), (recall_all, aks_all) = map(
        draw.after_enrolling, (list(largest.items()), real)
    )
    twins = [draw.rows_of(name, draw.fresh) for name in draw.known]
    some, found = draw.unseen[:guarded], list(largest)[:guarded]
    return (
        mean([draw.y[row] == name for name, rows in groups for row in rows]),
        len(largest) / len(draw.unseen),
        len(real) / len(largest) if largest else np.nan,
        mean([name not in draw.unseen for name, _ in groups]),
        *draw.marked(largest),
        *(recall, recall_all, aks_largest - aks, aks_all - aks),
        1 - draw.refused(list(largest.values()), guarded),
        1 - draw.refused([draw.rows_of(name)[:10] for name in draw.unseen], guarded),
        draw.refused(twins, guarded),
        draw.refused([rows[:3] for rows in twins], guarded),
        draw.mixed([draw.rows_of(name)[:count] for name in some for count in (4, 10, 50)]),
        draw.mixed([np.concatenate([r for n, r in real if n == name]) for name in found]),
        draw.mixed([np.r_[draw.rows_of(a)[:10], draw.rows_of(b)[:10]] for a, b in pairwise(some)]),
    )


def household(folder, seeds, thresholds):
    photos, visits = (dataset(folder, name) for name in ("orl-dlib", "orl-visits-dlib"))
    print(*(f"{name}: {meaning}" for name, meaning in FIGURES.items()), sep="\n")
    print(f"\n{'':30}", *(f"{name:>9}" for name in FIGURES))
    for threshold in thresholds:
        for people, shuffled in product((1, 2, 4, 6), (False, True)):
            homes = (Household(photos, visits, people, threshold, shuffled, s) for s in seeds)
            table = [home.grouping() | home.refusals() | home.erasure() for home in homes]
            means = (np.nanmean([figures[name] for figures in table]) for name in FIGURES)
            case = f"{threshold or 'default'}, {people} enrolled{', shuffled' * shuffled}"
            print(f"{case:30}", *(f"{value:9.3f}" for value in means), flush=True)


def mean(values):
    return np.mean(values) if len(values) else np.nan


def main():
    options = parser(__doc__, with_data=True)
    options.add_argument("sets", nargs="*", default=SETS)
    options.add_argument("--draws", type=int, default=10)
    options.add_argument("--seed", type=int, default=10, help="of the first draw")
    options.add_argument("--guarded", type=int, default=10, help="enrolments of each kind a draw")
    options.add_argument(
        "--household", type=float, nargs="*", metavar="T", help="thresholds beside the default"
    )
    args = options.parse_args()
    seeds = range(args.seed, args.seed + args.draws)
    if args.household is not None:
        household(args.data, seeds, [None, *args.household])
        return
    print(machine(), *(f"{name}: {meaning}" for name, meaning in COLUMNS.items()), sep="\n")
    print(f"\n{'':15}", *(f"{name:>9}" for name in COLUMNS))
    for name in args.sets:
        data, began = dataset(args.data, name), time.process_time()
        table = np.array([measure(Draw(data, name in TEXT_SETS, s), args.guarded) for s in seeds])
        means = (mean(column[~np.isnan(column)]) for column in table.T)
        took = f"  ({time.process_time() - began:.0f} s)"
        print(f"{name:15}", *(f"{value:9.3f}" for value in means), took, flush=True)


if __name__ == "__main__":
    main()
