"""Accuracy: the measures over time, the threshold, and what learning gains."""

import asyncio
import time
from typing import Any

from starlette.responses import Response

from osnnd.core.rules import RULES
from osnnd.daemon.transports.http.console.call import Call, Reply, Routes
from osnnd.errors import Refused

_SPANS = {"hour": 3_600, "day": 86_400, "week": 604_800}
_POINTS, _MOST_MARKS = 200, 100
_LEARNING_TOLD = {
    "now": "Learnt from the truths that were waiting.",
    "pause": "Learning is paused.",
    "resume": "Learning has resumed.",
    "reset": "Dropped all that was learnt.",
}


async def show(call: Call) -> Response:
    span = call.query.get("span", "")
    since = time.time() - _SPANS[span] if span in _SPANS else None
    status, drift = await asyncio.gather(
        call.ask("status"), call.ask("drift", since=since, points=_POINTS)
    )
    points = drift["windows"]
    if drift["current"]["vectors"]:
        points.append(drift["current"] | {"time": time.time()})
    swaps = [swap for swap in drift["swaps"] if swap["previous"]]
    alarms = [alarm for alarm in drift["alarms"] if alarm["kind"] == "alarm"]
    marks = sorted([*swaps, *alarms], key=lambda mark: mark["time"])[-_MOST_MARKS:]
    is_ratio = RULES[status["rule"]].is_ratio
    return call.page(
        "accuracy/page.html",
        status=status,
        span=span,
        points=points,
        marks=marks,
        chart=_chart(points, marks),
        highest=1 if is_ratio else max(1, round(2 * status["threshold"], 1)),
    )


async def preview(call: Call) -> Response:
    value = _threshold(call.query.get("value", ""))
    status, reply = await asyncio.gather(
        call.ask("status"), call.ask("threshold", value=value, dry_run=True)
    )
    return call.part("accuracy/preview.html", status=status, preview=reply["preview"])


async def set_threshold(call: Call) -> Response:
    form = await call.form()
    value = "auto" if "auto" in form else _threshold(form.get("value", ""))
    reply = await call.ask("threshold", value=value)
    return await call.edited(reply, f"The threshold is now {reply['threshold']:.4g}.")


async def learn(call: Call) -> Response:
    action = (await call.form()).get("action", "")
    await call.ask("learn", action=action)
    return call.done(_LEARNING_TOLD[action])


def _threshold(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise Refused("bad_request", "The threshold must be a number, such as 0.75.") from None


def _chart(points: list[Reply], marks: list[Reply]) -> dict[str, Any]:
    """For each measure its values, and then the lower and the upper ends of their intervals."""
    series = {}
    for measure in ("aks", "aus", "unknown_share"):
        ends = [point["intervals"].get(measure) or (None, None) for point in points]
        series[measure] = [[point[measure] for point in points], *zip(*ends, strict=True)]
    return {
        "times": [point["time"] for point in points],
        "offset": time.localtime().tm_gmtoff,
        "series": series,
        "marks": [[mark["time"], mark.get("kind", "swap")] for mark in marks],
    }


ROUTES: Routes = [
    ("GET", "/accuracy", show),
    ("GET", "/accuracy/preview", preview),
    ("POST", "/accuracy/threshold", set_threshold),
    ("POST", "/accuracy/learn", learn),
]
