"""The options that `fit` and `study` share. The names repeat the core's, to spare its import."""

import math
from contextlib import suppress
from typing import Literal

import typer

Metric = Literal["euclidean", "cosine", "manhattan"]
Scale = Literal["none", "minmax", "standard", "whiten"]
Rule = Literal[
    "ratio",
    "auto",
    "blend",
    "relative",
    "local",
    "cv",
    "maxmin",
    "meanmin",
    "medmin",
    "max",
    "mean",
    "med",
]
RULE_HELP = (
    "Decide by this rule: ratio (the paper's), local, blend, relative, or auto to choose. "
    "The paper's variants are cv, maxmin, meanmin, medmin, max, mean and med."
)


def share(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise typer.BadParameter("give a number above 0 and below 1.")
    return value


def number_or_auto(text: str | None, flag: str) -> float | Literal["auto"] | None:
    if text is None or text == "auto":
        return "auto" if text else None
    with suppress(ValueError):
        if 0 <= (number := float(text)) < math.inf:
            return number
    raise typer.BadParameter("give a number of at least 0, or auto.", param_hint=flag)
