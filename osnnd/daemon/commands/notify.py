"""The command that reports on webhooks and MQTT, and tests them."""

import time
from typing import Any

from osnnd.daemon.commands.handlers import Daemon, answer
from osnnd.daemon.transports.base import Notifier, Reply
from osnnd.errors import Refused
from osnnd.wire.commands import Notify

_TEST_SECONDS = 10.0
_SHARE_OF_TIMEOUT = 0.7  # the rest is for the reply to reach the client


@answer.register
def notify(request: Notify, daemon: Daemon, reply: Reply) -> dict[str, Any] | None:
    notifiers = [output for output in daemon.pipeline.outputs if isinstance(output, Notifier)]
    report: dict[str, Any] = {"webhooks": [], "mqtt": None}
    if not request.test:
        return report | {k: v for notifier in notifiers for k, v in notifier.status().items()}
    if not notifiers:
        raise Refused(
            "bad_config",
            "There is nothing to test. Set a [[webhook]] or mqtt.url, and restart the daemon.",
        )
    seconds = _TEST_SECONDS
    if request.deadline is not None:
        seconds = min(seconds, _SHARE_OF_TIMEOUT * (request.deadline - time.time()))
    outcomes = []

    def collect(outcome: dict[str, Any]) -> None:
        outcomes.append(outcome)
        report.update(outcome)
        if len(outcomes) == len(notifiers):
            reply(report)

    for notifier in notifiers:
        notifier.test(seconds, collect)
    return None
