"""The experiments on users' data, and the trials that each consists of."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from osnnd.errors import Refused, listing, suggestion
from osnnd.study.draws import StudySet
from osnnd.study.methods import (
    METHOD_SETS,
    METHODS,
    OSNN_METHODS,
    TAKE_PRIORS,
    VARIANTS,
    Entry,
    Options,
)
from osnnd.study.splits import Search
from osnnd.study.trial import Protocol, Trial

_PAPER_MEASURES = ("na", "osfm_macro", "osfm_micro", "aks", "aus", "mis", "fu")
_SUPPLEMENT_METHODS = ("osnn", "pi-svm", "pi-osvm", "svm", "ocsvm", "platt-svm", "logistic", "mas")
_LAMBDAS = (0.1, 0.3, 0.5, 0.7, 0.9)
_MOST_SIMULATED = 9


def _each_lambda(entry: Entry, _known: int) -> list[Entry]:
    return [replace(entry, known_weight=weight) for weight in _LAMBDAS]


def _each_simulation(entry: Entry, known: int) -> list[Entry]:
    counts = range(min(_MOST_SIMULATED, known - 2) + 1) if entry.method == "osnn" else ()
    return [entry, *(replace(entry, simulated_unknowns=count) for count in counts)]


def _three_fifths(classes: int) -> list[int]:
    return [max(2, classes * 3 // 5)]


def _quarters(classes: int) -> list[int]:
    return [round(classes * part / 4) for part in (1, 2, 3)]


@dataclass(frozen=True)
class Experiment:
    """Which methods are compared, at how many known classes, and by which measures."""

    title: str
    methods: tuple[str, ...]
    known: Callable[[int], list[int]] = lambda _classes: [3, 6, 9, 12]
    vary_osnn: Callable[[Entry, int], list[Entry]] = lambda entry, _known: [entry]
    protocol: Protocol = field(default_factory=Protocol)
    measures: tuple[str, ...] = _PAPER_MEASURES
    leading: int = 1  # how many of the measures are shown in full in a terminal

    @property
    def varies_openness(self) -> bool:
        return self.protocol.levels > 1


EXPERIMENTS = {
    "main": Experiment(
        "OSNN and its baselines", ("osnn", "osnn-cv", "nn", "tnn", "tnn-ext", "evm")
    ),
    "lambda": Experiment(
        "The weight on known rows in the search", ("osnn",), vary_osnn=_each_lambda
    ),
    "simulated": Experiment(
        "The number of classes that play unknown in the search",
        ("osnn",),
        known=lambda classes: [min(12, classes - 1)],
        vary_osnn=_each_simulation,
    ),
    "variants": Experiment(
        "The typical-distance variants", ("osnn", *(f"osnn-{rule}" for rule in VARIANTS))
    ),
    "tnn": Experiment("OSNN and a threshold on distance", ("osnn", "tnn-ext")),
    "openness": Experiment(
        "F-measure and accuracy against openness",
        _SUPPLEMENT_METHODS,
        known=_three_fifths,
        protocol=Protocol(levels=12),
        measures=("osfm_micro", "accuracy"),
        leading=2,
    ),
    "detection": Experiment(
        "Detection: each class decides alone",
        _SUPPLEMENT_METHODS,
        known=_three_fifths,
        protocol=Protocol(levels=6, detects=True),
        measures=("osfm_micro", "accuracy"),
    ),
    "intent": Experiment(
        "Intent detection",
        ("osnn", "osnn-auto"),
        known=_quarters,
        measures=("accuracy", "macro_f1", "na", "aks", "aus"),
        leading=3,
    ),
}


def entries_for(names: Iterable[str], searches: Sequence[Search], priors: bool) -> list[Entry]:
    """Each named method under each search, and again with priors if it takes them."""
    entries: list[Entry] = []
    for method in dict.fromkeys(m for name in names for m in METHOD_SETS.get(name, [name])):
        if method not in METHODS:
            hint = suggestion(method, [*METHOD_SETS, *METHODS])
            raise Refused("bad_option", f"There is no method {method!r}. {hint}")
        if method in OSNN_METHODS or method == "nn":
            entries.append(Entry(method))
            continue
        prior_choices = (False, True) if priors and method in TAKE_PRIORS else (False,)
        entries += [Entry(method, s, with_priors=w) for w in prior_choices for s in searches]
    return entries


def plan(
    experiment: Experiment,
    sets: Sequence[StudySet],
    entries: Sequence[Entry],
    known: Sequence[int] | None,
    draws: int,
    options: Options,
) -> tuple[list[Trial], list[str]]:
    """The trials, and what the user should know of the sets and of counts that were skipped."""
    trials, notes = [], []
    for data in sets:
        _require_priors(data, options)
        notes += data.notes
        for count in sorted(set(known or experiment.known(len(data.trainable)))):
            if reason := _reason_to_skip(data, count):
                notes.append(f"{data.name}: skipped {count} known classes, as {reason}.")
                continue
            varied = tuple(
                variant
                for entry in entries
                for variant in (experiment.vary_osnn(entry, count) if _tunes(entry) else [entry])
            )
            trials += [
                Trial(data, count, number, varied, experiment.protocol, options)
                for number in range(draws)
            ]
    return trials, notes


def _tunes(entry: Entry) -> bool:
    return entry.method in OSNN_METHODS and entry.method != "osnn-cv"


def _reason_to_skip(data: StudySet, count: int) -> str | None:
    if count >= len(data.classes):
        return f"that leaves no class unknown among its {len(data.classes)}"
    if count > len(data.trainable):
        return f"only {len(data.trainable)} can be known"
    return "a classifier needs 2" if count < 2 else None


def _require_priors(data: StudySet, options: Options) -> None:
    if options.priors is None:
        return
    names = (data.classes[code] for code in data.trainable)
    if missing := [name for name in names if name not in options.priors]:
        raise Refused(
            "bad_option",
            f"{data.name}: no prior is given for {listing(missing)}. "
            "Give one for every class, or leave --priors out.",
        )
