"""`rule="auto"`: choose a rule by how it does on rows and classes that it was not fitted to."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from osnnd.core.holdout import FOLDS, HoldOut, hold_out
from osnnd.core.rules import Rule, RuleName
from osnnd.core.sweep import best_threshold
from osnnd.core.threshold import Search
from osnnd.core.training import Training


class Choice(NamedTuple):
    rule: RuleName
    search: Search
    whiten: bool
    reason: str = ""


def choose(training: Training, known_weight: float, may_whiten: bool, threads: int = 1) -> Choice:
    if obstacle := training.obstacle():
        return Choice("ratio", "paper", training.whiten, f"Kept the paper's rule: {obstacle}.")
    options = []
    for whiten in {training.whiten, training.whiten or may_whiten}:
        held = hold_out(replace(training, whiten=whiten), Rule("ratio", 1), threads=threads)
        for name in "ratio", "blend":
            options.append((_validated(held, Rule(name, 1), known_weight), name, whiten))
    na, name, whiten = max(options)
    return Choice("blend" if name == "blend" else "ratio", "sweep", whiten, f"NA {na:.3f}.")


def _validated(held: HoldOut, rule: Rule, known_weight: float) -> float:
    known, unknown = held.hurdles(rule)
    limits = np.array(
        [
            best_threshold(
                known[held.known.folds != f], unknown[held.unknown.folds != f], known_weight
            )
            for f in range(FOLDS)
        ]
    )
    return (
        float(
            np.mean(known <= limits[held.known.folds])
            + np.mean(unknown > limits[held.unknown.folds])
        )
        / 2
    )
