"""Draw AKS, AUS and the estimated unknown share over time, with swaps and alarms."""

import math
import time
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

from osnnd.cli.plots import new_figure, save_figure

_PANELS = {
    "AKS\n(measured)": ("aks", "tab:blue", ("aks", "learning")),
    "AUS\n(measured)": ("aus", "tab:green", ("aus",)),
    "unknown share\n(estimate)": (
        "unknown_share",
        "tab:purple",
        ("unknown_share", "ratio", "silence"),
    ),
}
_MAX_LABELS = 8
_SWAP_LABELS = 12  # as many as fit side by side


def draw(drift: dict[str, Any], path: Path) -> None:
    figure = new_figure(10, 6.5)
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    now = time.time()
    windows = [*drift["windows"], {**drift["current"], "time": now}]
    start = windows[0]["time"]
    swaps = [swap for swap in drift["swaps"] if swap["time"] >= start]
    runs = _between_swaps(windows, swaps)
    panels: Any = figure.subplots(len(_PANELS), sharex=True)
    for axes, (title, (key, colour, measures)) in zip(panels, _PANELS.items(), strict=True):
        _draw_measure(axes, runs, key, colour)
        _draw_alarms(axes, [s for s in _spans(drift["alarms"], now) if s["measure"] in measures])
        for swap in swaps:
            axes.axvline(_date(swap["time"]), color="0.3", linestyle="--", linewidth=1)
        axes.set(ylabel=title, ylim=(-0.03, 1.03))
        axes.grid(alpha=0.25)
    top = panels[0].secondary_xaxis("top")
    named = _far_apart(swaps, (now - start) / _SWAP_LABELS)
    top.set_xticks(
        [panels[0].convert_xunits(_date(swap["time"])) for swap in named],
        [f"{swap['cause']}\n{swap['model'][:8]}" for swap in named],
        fontsize=8,
    )
    panels[-1].xaxis.set_major_locator(locator := AutoDateLocator())  # type: ignore[no-untyped-call,unused-ignore]
    panels[-1].xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call,unused-ignore]
    figure.suptitle("Drift. Dashed lines are swaps; red bands are alarms.", fontsize=11)
    save_figure(figure, path)


def _between_swaps(
    windows: list[dict[str, Any]], swaps: list[dict[str, Any]]
) -> list[list[dict[str, Any]]]:
    """The runs that each get a line. A step of learning changes the model too, but ends no run."""
    runs = [windows[:1]]
    for before, window in pairwise(windows):
        # A model's last report is made just after the time of the swap, so times are not enough.
        if window["model"] != before["model"] and any(
            swap["model"] == window["model"] or before["time"] <= swap["time"] <= window["time"]
            for swap in swaps
        ):
            runs.append([])
        runs[-1].append(window)
    return runs


def _draw_measure(axes: Any, runs: list[list[dict[str, Any]]], key: str, colour: str) -> None:
    windows = [window for run in runs for window in run]
    for run in runs:
        marker = "." if len(windows) < 100 or len(run) == 1 else ""
        points = [(_date(w["time"]), math.nan if w[key] is None else w[key]) for w in run]
        axes.plot(*zip(*points, strict=True), color=colour, marker=marker)
    if all(window[key] is None for window in windows):
        axes.text(0.5, 0.5, "no figure yet", ha="center", color="0.4", transform=axes.transAxes)


def _far_apart(swaps: list[dict[str, Any]], seconds: float) -> list[dict[str, Any]]:
    """The swaps whose labels have room. Of those that are close, the latest is kept."""
    kept: list[dict[str, Any]] = []
    for swap in reversed(swaps):
        if not kept or kept[-1]["time"] - swap["time"] >= seconds:
            kept.append(swap)
    return kept


def _draw_alarms(axes: Any, spans: list[dict[str, Any]]) -> None:
    for place, span in enumerate(spans):
        axes.axvspan(_date(span["since"]), _date(span["time"]), color="tab:red", alpha=0.12, lw=0)
        if place >= len(spans) - _MAX_LABELS:
            name = span["measure"] + (f": {span['source'][:30]!r}" if span["source"] else "")
            height = (0.86 if span["measure"] not in ("aks", "aus", "learning") else 0.4) - 0.11 * (
                place % 4
            )
            style = {"color": "darkred", "fontsize": 8, "parse_math": False}
            axes.text(_date(span["since"]), height, f" {name}", **style)


def _spans(entries: list[dict[str, Any]], now: float) -> Iterator[dict[str, Any]]:
    """Each alarm once, with the time when it ended."""
    latest = {(entry["measure"], entry["source"], entry["since"]): entry for entry in entries}
    return (
        entry if entry["kind"] == "clear" else {**entry, "time": now} for entry in latest.values()
    )


def _date(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds)
