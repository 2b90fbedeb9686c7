"""An alarm in words, and what an operator can do about it."""

from typing import Any

from osnnd.times import local_time

_COMPARED_WITH = {"floor": "the floor of", "expected": "the expected"}


def describe_alarm(alarm: dict[str, Any]) -> str:
    value, baseline = alarm["value"], alarm["baseline"]
    against = _COMPARED_WITH.get(alarm["test"], "its baseline of")
    what = {
        "aks": f"AKS fell to {value:.2f}, under {against} {baseline:.2f}",
        "aus": f"AUS fell to {value:.2f}, under {against} {baseline:.2f}",
        "ratio": f"High ratios rose from {baseline:.0%} of vectors to {value:.0%}",
        "unknown_share": f"The estimated unknown share rose from {baseline:.0%} to {value:.0%}",
        "learning": f"Learning had an NA of {value:.2f}, against {baseline:.2f} without it, so it "
        "was paused and set aside",
        "silence": f"Nothing came for {baseline:g} s",
    }[alarm["measure"]]
    where = "" if alarm["source"] is None else f" on source {alarm['source']}"
    return f"{alarm['measure']}: {what}{where}, at {local_time(alarm['since'])}."


def advice_for(measure: str, learns_from_truth: bool) -> str | None:
    if measure == "learning":
        return "Check the truths. Then `osnnctl learn reset` starts afresh, or `resume` carries on."
    if measure == "silence" or learns_from_truth:
        return None
    return "With `from_truth = true` under [learn], the daemon can mend drift from the truths."
