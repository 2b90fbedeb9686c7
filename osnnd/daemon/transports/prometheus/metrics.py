"""The daemon's figures as Prometheus metrics."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from osnnd.daemon.transports.base import Watched
from osnnd.limits import MAX_WATCHED_SOURCES
from osnnd.wire.codes import DROP_REASONS, INPUT_ERRORS

_COUNTERS = {
    "requests": "Requests to classify.",
    "received": "Vectors received.",
    "classified": "Vectors answered.",
    "unknown": "Vectors answered as unknown.",
    "dropped": "Vectors dropped by the daemon under overload.",
    "dropped_feedback": "Truths dropped by the daemon under overload.",
    "missed": "Messages lost before the daemon, by the gaps in their seq.",
}
_TRACK_COUNTERS = {
    "ended": "Tracks that have ended.",
    "unknown": "Tracks that have ended as unknown.",
    "changed": "Verdicts that were changed.",
    "pushed_out": "Tracks that were ended to make room.",
}
_ACCURACY = (
    ("aks", "aks", "Accuracy on known samples, over the latest truths."),
    ("aus", "aus", "Accuracy on unknown samples, over the latest truths."),
    ("unknown_share", "unknown_share_estimate", "Estimated share of unknown vectors."),
)
_DROPPED = "Requests, replies, events and connections for which there was no room."
_GIVEN_UP = "Events or pictures that the journal, a webhook, MQTT or a store had to give up."
_SOURCE_ALARMS = ("aks", "aus", "unknown_share", "ratio")
_ALARMS = (*_SOURCE_ALARMS, "learning")


def metrics(pipeline: Watched, expected_sources: list[str]) -> Iterator[Metric]:
    """Series that may be 0 are there from the start, as Prometheus sees no rise in a new one."""
    counts, accuracy, alarms, last_vector_at, learning, tracks = pipeline.measurements()
    for name, text in _COUNTERS.items():
        yield CounterMetricFamily(f"osnnd_{name}", text, getattr(counts, name))
    turned_away = CounterMetricFamily("osnnd_requests_dropped", _DROPPED, labels=["reason"])
    for reason in DROP_REASONS:
        turned_away.add_metric([reason], counts.requests_dropped[reason])
    yield turned_away
    given_up = CounterMetricFamily("osnnd_events_dropped", _GIVEN_UP, labels=["output"])
    for output in pipeline.outputs:
        for name, count in output.dropped().items():
            given_up.add_metric([name], count)
    yield given_up
    invalid = CounterMetricFamily("osnnd_invalid", "Refused messages and rows.", labels=["code"])
    by_code = dict.fromkeys(INPUT_ERRORS, 0) | counts.invalid_by_code
    for code, count in (by_code | {"overloaded": counts.dropped}).items():
        invalid.add_metric([code], count)
    yield invalid

    yield GaugeMetricFamily("osnnd_tracks_open", "Tracks that have not ended.", tracks["open"])
    for name, text in _TRACK_COUNTERS.items():
        yield CounterMetricFamily(f"osnnd_tracks_{name}", text, tracks[name])

    latency = pipeline.latency
    buckets = list(
        zip([*map(str, latency.BOUNDS), "+Inf"], accumulate(latency.counts), strict=True)
    )
    text = "From a vector's arrival to its result."
    yield HistogramMetricFamily("osnnd_latency_seconds", text, buckets, latency.seconds)
    yield GaugeMetricFamily("osnnd_blocked", "1 while a subscriber stalls us.", pipeline.unsent > 0)
    heard = {(source,): at for source, at in last_vector_at.items()}
    yield _gauge("last_input_timestamp_seconds", "When a source last sent.", ["source"], heard)
    yield _gauge("model_info", "The active model.", ["model"], {(pipeline.model_id,): 1})

    for key, name, text in _ACCURACY:
        yield GaugeMetricFamily(f"osnnd_{name}", text, accuracy[key])
    states: dict[tuple[str, ...], float] = {(measure, ""): 0 for measure in _ALARMS}
    # An alarm must end with a 0, since the rules take a series that vanishes for a restart.
    states |= {(measure, source): 0 for source in last_vector_at for measure in _SOURCE_ALARMS}
    states |= {("silence", source): 0 for source in expected_sources[:MAX_WATCHED_SOURCES]}
    states |= {(a["measure"], a["source"] or ""): 1 for a in alarms[: 5 * MAX_WATCHED_SOURCES]}
    yield _gauge("alarm", "1 during an alarm. No source means all.", ["measure", "source"], states)
    if learning["state"] != "off":
        yield from _learning(learning)


def _learning(learning: dict[str, Any]) -> Iterator[Metric]:
    yield CounterMetricFamily("osnnd_learn_steps", "Steps of learning.", learning["steps"])
    yield GaugeMetricFamily("osnnd_learn_paused", "1 in a pause.", learning["state"] == "paused")
    counts = {(kind,): learning[kind] for kind in ("rows", "negatives", "held_back")}
    yield _gauge("learn_vectors", "Vectors that were learnt or held back.", ["kind"], counts)
    dropped = CounterMetricFamily("osnnd_learn_dropped", "Lost for want of room.", labels=["kind"])
    for kind, count in learning["dropped"].items():
        dropped.add_metric([kind], count)
    yield dropped
    accuracies = {
        (measure, side): value
        for side in ("with", "without")
        for measure, value in learning[f"{side}_learning"].items()
        if value is not None
    }
    text = "Accuracy with learning and without, on the same truths."
    yield _gauge("learn_accuracy", text, ["measure", "learning"], accuracies)


def _gauge(name: str, text: str, labels: Iterable[str], values: Mapping[Any, float]) -> Metric:
    gauge = GaugeMetricFamily(f"osnnd_{name}", text, labels=list(labels))
    for label_values, value in values.items():
        gauge.add_metric(label_values, value)
    return gauge
