"""What an operator can do about an alarm, for the log and for `osnnctl`."""


def advice_for(measure: str, learns_from_truth: bool) -> str | None:
    if measure == "learning":
        return "Check the truths. Then `osnnctl learn reset` starts afresh, or `resume` carries on."
    if measure == "silence" or learns_from_truth:
        return None
    return "With `from_truth = true` under [learn], the daemon can mend drift from the truths."
