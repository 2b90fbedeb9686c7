"""The names that `--methods` takes, and the estimator behind each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from osnnd.core.rules import RULES
from osnnd.core.transforms import Scale
from osnnd.core.types import Metric
from osnnd.study.baselines.base import Baseline
from osnnd.study.baselines.calibrated import MAS, PIOSVM, PISVM, WSVM
from osnnd.study.baselines.evm import EVM
from osnnd.study.baselines.neighbours import NN, TNN
from osnnd.study.baselines.one_vs_set import OneVsSet
from osnnd.study.baselines.posteriors import Logistic, PairwiseSVM, PlattSVM
from osnnd.study.baselines.svms import DBC, OneClassSVMs, OneVsAllSVM
from osnnd.study.splits import Search

VARIANTS = ("maxmin", "meanmin", "medmin", "max", "mean", "med")

OSNN_METHODS: dict[str, dict[str, Any]] = {
    "osnn": {},
    "osnn-sweep": {"threshold_search": "sweep"},
    **{f"osnn-{rule}": {"rule": rule} for rule in (*RULES, "auto") if rule != "ratio"},
}

BASELINES: dict[str, Callable[..., Baseline]] = {
    "nn": NN,
    "tnn": TNN,
    "tnn-ext": partial(TNN, per_class=False),
    "svm": OneVsAllSVM,
    "svm-ext": partial(OneVsAllSVM, per_class=False),
    "ocsvm": OneClassSVMs,
    "dbc": DBC,
    "1-vs-set": OneVsSet,
    "w-svm": WSVM,
    "pi-svm": PISVM,
    "pi-osvm": PIOSVM,
    "platt-svm": PlattSVM,
    "pairwise-svm": PairwiseSVM,
    "logistic": Logistic,
    "mas": MAS,
    "evm": EVM,
}

METHODS = (*OSNN_METHODS, *BASELINES)
TAKE_PRIORS = ("pi-svm", "pi-osvm")

_PAPER_BASELINES = ("nn", "tnn", "tnn-ext", "svm", "svm-ext", "ocsvm", "dbc", "1-vs-set", "w-svm")
METHOD_SETS = {"all": METHODS, "paper": ("osnn", "osnn-cv", *_PAPER_BASELINES)}


@dataclass(frozen=True)
class Options:
    """Every setting that affects a result, apart from its data set, draw and entry."""

    seed: int = 0
    metric: Metric = "euclidean"
    scale: Scale = "none"  # learnt from each draw's training rows, unless the set has a scaling
    whiten: bool = False
    max_distance: float | Literal["auto"] | None = None
    target_aus: float | None = None
    target_aks: float | None = None
    train_rows: int | None = None  # of each class
    test_rows: int | None = None  # of each class
    baseline_rows: int = 6_000  # in all, since a baseline holds matrices of this number squared
    priors: Mapping[str, float] | None = None


@dataclass(frozen=True)
class Entry:
    """A method as it runs in an experiment: one row of a table."""

    method: str
    search: Search | None = None  # None for those that have a search of their own, or need none
    known_weight: float | None = None
    simulated_unknowns: int | None = None
    with_priors: bool = False

    @property
    def variant(self) -> str | None:
        if self.known_weight is not None:
            return f"lambda={self.known_weight}"
        if self.simulated_unknowns is not None:
            return f"simulated={self.simulated_unknowns}"
        return "priors" if self.with_priors else None

    @property
    def name(self) -> str:
        return f"{self.method} {self.variant}" if self.variant else self.method

    def __str__(self) -> str:
        return f"{self.name} ({self.search})" if self.search else self.name
