"""What `osnnctl drift --plot` draws, read back from the figure."""

import time
from itertools import pairwise

import pytest

from osnnd.cli.osnnctl import drift_plot

START = time.time() - 3000


@pytest.fixture
def drawn(monkeypatch):
    """Draws a report for each model, ten seconds apart, and gives the panel of AKS."""

    def draw(models, swaps=(), alarms=()):
        figures = []
        monkeypatch.setattr(drift_plot, "save_figure", lambda figure, _: figures.append(figure))
        *windows, current = (
            {"time": START + 10 * n, "model": model, "aks": 0.9, "aus": None, "unknown_share": 0}
            for n, model in enumerate(models)
        )
        drift = {"windows": windows, "current": current, "swaps": swaps, "alarms": alarms}
        drift_plot.draw(drift, None)
        return figures[0].axes[0]

    return draw


def swap(seconds, model):
    return {"time": START + seconds, "model": model, "cause": "reload"}


def test_a_line_runs_through_the_steps_of_learning_and_breaks_at_a_swap(drawn):
    steps = [f"step{n}" for n in range(200)]

    axes = drawn([*steps, "new", "new", "new"], [swap(1989.9, "new")])

    lengths = [len(line.get_xdata()) for line in axes.lines if line.get_linestyle() == "-"]
    assert (lengths[0] >= 199, lengths[-1], sum(lengths)) == (True, 3, 203)


def test_a_report_between_two_swaps_is_seen_among_many(drawn):
    axes = drawn([*"a" * 200, "b", "c", "c"], [swap(1995, "b"), swap(2005, "c")])

    assert [line.get_marker() for line in axes.lines if len(line.get_xdata()) == 1] == ["."]


def test_the_labels_of_swaps_do_not_overlap(drawn):
    swaps = [swap(seconds, f"{seconds:08}") for seconds in range(100, 2900, 20)]

    axes = drawn("aa", swaps)

    axes.figure.draw_without_rendering()
    labels = axes.child_axes[0].get_xticklabels()
    boxes = [label.get_window_extent() for label in labels]
    assert "reload\n00002880" in [label.get_text() for label in labels]
    assert len(boxes) > 5
    assert not any(one.overlaps(other) for one, other in pairwise(boxes))


def test_a_pause_of_learning_is_drawn_as_an_alarm(drawn):
    alarm = {"kind": "alarm", "measure": "learning", "source": None, "since": START}

    assert [text.get_text() for text in drawn("aa", alarms=[alarm]).texts] == [" learning"]
