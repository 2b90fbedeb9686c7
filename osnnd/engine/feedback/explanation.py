"""Why a result was what it was, from its record."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from osnnd.core.rules import Rule
from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import NONE
from osnnd.engine.feedback.ring import Records


def explanation(record: Records, classes: Sequence[str], rule: Rule) -> dict[str, Any]:
    """`record` is an array of one."""
    found = Neighbours(*(record[field.name] for field in fields(Neighbours)))
    result = {name: record[name][0].tolist() for name in record.dtype.names or ()}
    names = [None, *classes[1:]] if rule.negatives else classes
    neighbours = [
        {
            "class": names[result[f"{which}code"]],
            "row": result[f"{which}row"],
            "row_id": result[f"{which}row"],
            "distance": result[f"{which}distance"],
        }
        for which in ("", "other_")
        if result[f"{which}row"] != NONE
    ]
    score, accepted = result["score"], result["answer"] != NONE
    heavy = zip(result["heavy_rows"], result["heavy_weights"], strict=True)
    weighed = [{"row_id": row, "weight": weight / 100} for row, weight in heavy if row != NONE]
    if not rule.nearest_rows:
        score, weighed = rule.scores(found).item(), []
    return {
        "time": result["time"],
        "label": classes[result["answer"]] if accepted else None,
        "ratio": None if rule.single_class else result["ratio"],
        "score": score if neighbours else None,
        "reason": rule.reasons(found, record["answer"]).item(),
        "rule": rule.name,
        "threshold": rule.threshold,
        "max_distance": rule.max_distance,
        "decided_by": rule.decided_by(accepted, score, result["distance"]),
        "neighbours": neighbours,
        "weighed": weighed,
    }
