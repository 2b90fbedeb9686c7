"""The events that are also written to the log."""

import time

from osnnd.daemon.logs import log
from osnnd.daemon.transports.base import Output
from osnnd.throttle import Throttle
from osnnd.wire.advice import advice_for
from osnnd.wire.events import (
    AlarmCleared,
    AlarmRaised,
    BadInput,
    DriftReported,
    Event,
    GroupFormed,
    ModelSwapped,
    Results,
)

_MOST_SOURCES = 20  # the journal splits longer lines


class EventLog(Output):
    """It never logs a vector or its `meta`, and limits the rate of what senders can cause."""

    def __init__(self, learns_from_truth: bool) -> None:
        self._learns_from_truth = learns_from_truth
        self._errors = Throttle(per_second=1, burst=20)
        self._groups = Throttle(per_second=1, burst=20)

    def send(self, events: list[Event]) -> None:
        for event in events:
            match event:
                case Results():
                    pass
                case BadInput(source, row_id, code, text) if self._errors.allows(time.monotonic()):
                    log.warning("bad_input", source=source, id=row_id, code=code, message=text)
                case GroupFormed() if self._groups.allows(time.monotonic()):
                    log.info("group", group=event.group, size=event.size)
                case AlarmRaised():
                    advice = advice_for(event.alarm.measure, self._learns_from_truth)
                    log.warning("alarm", **event.body(), **({"advice": advice} if advice else {}))
                case AlarmCleared():
                    log.info("clear", **event.body())
                case DriftReported() if len(event.report["sources"]) > _MOST_SOURCES:
                    log.info("drift", **event.body() | {"sources": None})
                case DriftReported() | ModelSwapped():
                    log.info(event.topic, **event.body())
