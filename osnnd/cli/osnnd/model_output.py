"""Print a model's summary and its measures as text."""

from typing import Any

from osnnd.cli.terminal import figure, say_table
from osnnd.errors import listing


def show_summary(summary: dict[str, Any]) -> None:
    expected, has_several_classes = summary["expected"], len(summary["classes"]) > 1
    scaled = f", {summary['scale']} scaling" * (summary["scale"] not in ("none", "whiten"))
    max_distance = summary["max_distance"]
    rows = {
        "model": summary["model"],
        "rows": f"{summary['rows']:,} of {summary['dim']:,} features",
        "classes": f"{len(summary['classes']):,}: {listing(summary['classes'])}",
        "metric": summary["metric"] + scaled + ", whitened" * summary["whitened"],
        "embedder": summary["embedder"],
        "rule": summary["choice"] or (summary["rule"] != "ratio" and summary["rule"]),
        "threshold": has_several_classes and f"{summary['threshold']:.4f} ({_origin(summary)})",
        "max distance": max_distance is not None
        and f"{max_distance:.6g}" + " (estimated)" * summary["max_distance_estimated"],
        "expected": f"AKS {figure(expected['aks'])}, AUS {figure(expected['aus'])}"
        + f" on the fit's {summary['real_unknowns']:,} unknowns" * bool(summary["real_unknowns"])
        + ", with groups held out whole" * summary["grouped"],
        "fitted": summary["fitted_at"],
    }
    say_table((name, text) for name, text in rows.items() if text)


def _origin(summary: dict[str, Any]) -> str:
    for side in "aks", "aus":
        if (target := summary[f"target_{side}"]) is not None:
            return f"for an {side.upper()} of {target:g}"
    source: str = summary["threshold_source"]
    return "swept" if (source, summary["threshold_search"]) == ("searched", "sweep") else source


def show_measures(measures: dict[str, Any]) -> None:
    meanings = {
        "aks": ("AKS", f"named rightly, of {measures['known_truths']:,} known rows"),
        "fu": ("  FU", "called unknown"),
        "mis": ("  MIS", "given another class"),
        "aus": ("AUS", f"called unknown, of {measures['unknown_truths']:,} unknown rows"),
        "na": ("NA", "the mean of AKS and AUS"),
        "osfm_macro": ("OSFM macro", "open-set F-measure, each class alike"),
        "osfm_micro": ("OSFM micro", "open-set F-measure, each row alike"),
    }
    rows = [(name, figure(measures[key]), text) for key, (name, text) in meanings.items()]
    for reason, tally in measures["reasons"].items():
        text = f"truly known, of {tally['rows']:,} rows rejected as {reason}"
        rows.append((reason, figure(tally["known_share"]), text))
    say_table(rows)
