"""The rules that turn a query's neighbours into a class or into unknown.

To add one, subclass `Rule` in a module here and list it in `RULES`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from osnnd.core.gallery import Gallery
from osnnd.core.rules.base import Rule
from osnnd.core.rules.class_radius import RelativeRule, RescueRule
from osnnd.core.rules.local import LocalRule
from osnnd.core.rules.ratio import BlendRule, RatioRule
from osnnd.core.rules.verification import VerificationRule

__all__ = ["RULES", "Rule", "make_rule", "plain_ratio", "restore_rule", "warm_up"]

RULES: dict[str, type[Rule]] = {
    "ratio": RatioRule,
    "blend": BlendRule,
    "relative": RelativeRule,
    "local": LocalRule,
    "cv": VerificationRule,
    **dict.fromkeys(("maxmin", "meanmin", "medmin", "max", "mean", "med"), RescueRule),
}


def make_rule(name: str, threshold: float, **settings: Any) -> Rule:
    """The rule of this name. One that learns numbers must be fitted before it can answer."""
    return RULES[name](name, threshold, **settings)


def restore_rule(stored: Mapping[str, Any], classes: int) -> Rule:
    """The inverse of `Rule.stored`, for a model of so many classes. Other keys are ignored."""
    return make_rule(
        stored["rule"],
        stored["threshold"],
        max_distance=stored["max_distance"],
        far_distance=stored["far_distance"],
        single_class=classes < 2,
        negatives=stored.get("negatives", False),
        learnt={key: np.array(stored[key], float) for key in RULES[stored["rule"]].learnt_keys()},
    )


def warm_up(name: str) -> None:
    """Compile or load what this rule needs beyond the search."""
    make_rule(name, 1.0).search(Gallery(np.eye(2), np.arange(2), "euclidean"), np.eye(2))


def plain_ratio(rule: Rule) -> Rule:
    """The paper's rule, with the threshold and the distance limits of this one."""
    return RatioRule(
        "ratio", rule.threshold, rule.max_distance, rule.far_distance, rule.single_class
    )
