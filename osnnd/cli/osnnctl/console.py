"""`osnnctl console`."""

from osnnd.cli.osnnctl.target import Target
from osnnd.cli.terminal import report, say


def console(target: Target) -> None:
    """Print a link that logs one browser in to the console, once, within five minutes.

    Example: osnnctl console
    """
    with target.connect() as control:
        report(target.as_json, control.console(), lambda reply: say(reply["url"]))
