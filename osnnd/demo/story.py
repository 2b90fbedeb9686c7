"""`osnnd demo`: a real daemon names, learns and outlives drift on handwritten digits."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from sklearn.datasets import load_digits

from osnnd.client import Control, Publisher, Subscriber
from osnnd.demo.daemon import MODEL_FILE, running_daemon
from osnnd.model import fit, save

_SETTINGS = """
drift = {window_truths = 200, clear_seconds = 0.1}
learn = {from_truth = true, interval_seconds = 3600}
"""
_LAST_KNOWN = 6
_SHOWN = 8

console = Console(highlight=False, soft_wrap=True)


def run_demo() -> None:
    images, digits = load_digits(return_X_y=True)
    training, *stream = np.array_split(
        np.random.RandomState(0).permutation(len(digits)), [700, 1400]
    )

    with TemporaryDirectory(prefix="osnnd-demo-") as name:
        folder = Path(name)
        _step(f"1. Fit a model that knows the digits 0 to {_LAST_KNOWN}")
        _fit(images, digits, training[digits[training] <= _LAST_KNOWN], folder / MODEL_FILE)

        _step("2. Start the daemon")
        with (
            running_daemon(folder, _SETTINGS) as ready,
            Control(ready["control"]) as control,
            Publisher(ready["input"][0], "scanner") as publisher,
            Subscriber(ready["output"][0], "label/") as subscriber,
        ):
            console.print(f"   Ready, serving model {ready['model']} over ZeroMQ.")

            _step("3. Stream new images of all ten digits; those it never saw should raise alerts")
            _stream(publisher, subscriber, images, digits, stream[0])
            _show_accuracy(control)

            _step("4. The unknown images that look alike have formed groups")
            digit, groups, other_digits = _show_groups(control)

            _step(f"5. Enrol the {digit}s as a new class, without a refit or a restart")
            reply = control.enroll(digit, group=groups, exclude=other_digits)
            console.print(
                f"   Added {reply['added']} images, leaving out {len(other_digits)} of other "
                f"digits. Now serving {reply['model']}."
            )

            _step(f"6. Stream on; fresh images of {digit} are now recognised")
            labels = _stream(publisher, subscriber, images, digits, stream[1])
            answers = np.array(labels)[digits[stream[1]] == digit]
            console.print(
                f"   Named [bold]{sum(answers == str(digit))} of {len(answers)}[/] fresh {digit}s."
            )
            _show_accuracy(control)

            with Subscriber(ready["output"][0], "drift/", timeout=30) as alarms:
                status = _drift_and_recover(
                    control,
                    alarms,
                    partial(_stream, publisher, subscriber, _slipped(images), digits, shown=0),
                    [stream[0], np.r_[training, stream[1]]],
                )

            _step("9. Stop")
            console.print(
                f"   {status['received']} vectors in, {status['classified']} results out."
            )
    console.print("\nOn your own vectors: osnnd fit DATA -o model.osnn && osnnd run model.osnn")


def _drift_and_recover(
    control: Control,
    alarms: Subscriber,
    stream: Callable[[NDArray[Any]], object],
    rows: list[NDArray[Any]],
) -> dict[str, Any]:
    _step("7. The scanner slips by one pixel; accuracy falls, and alarms say so")
    stream(rows[0])
    _show_accuracy(control)

    _step("8. The daemon learns from the truths that raised the alarms, and recovers")
    learnt = control.learn("now")["learn"]
    console.print(
        f"   Learnt {learnt['rows']} images of known digits and {learnt['negatives']} of "
        "strangers. Other slipped images follow."
    )
    stream(rows[1])
    while control.status()["drift"]["alarms"]:
        alarms.receive()
    return _show_accuracy(control)


def _slipped(images: NDArray[Any]) -> NDArray[Any]:
    return np.roll(images.reshape(-1, 8, 8), 1, axis=2).reshape(images.shape)


def _step(title: str) -> None:
    console.print(f"\n[bold]{title}[/]")


def _fit(images: NDArray[Any], digits: NDArray[Any], rows: NDArray[Any], path: Path) -> None:
    model, _ = fit(images[rows], [str(digit) for digit in digits[rows]])
    save(model, path)
    header = model.header
    console.print(
        f"   {header.rows} images of {header.dim} pixels. An image is named if its nearest "
        f"neighbour\n   is at most {header.threshold:.2f} times as far as any other digit."
    )


def _stream(
    publisher: Publisher,
    subscriber: Subscriber,
    images: NDArray[Any],
    digits: NDArray[Any],
    rows: NDArray[Any],
    shown: int = _SHOWN,
) -> list[str | None]:
    if shown:
        console.print("   [dim]image  digit  ratio  answer[/]")
    labels = []
    for count, row in enumerate(rows):
        publisher.send(images[row], row, truth=digits[row], meta={"digit": digits[row]})
        result = subscriber.receive().body
        labels.append(result["label"])
        if count < shown:
            answer = f"[green]{result['label']}[/]"
            if result["label"] is None:
                answer = f"[yellow]unknown: alert[/] (nearest is {result['nearest']})"
            console.print(f"   {row:5}  {digits[row]:5}  {result['ratio']:5.2f}  {answer}")
    console.print(f"   [dim]... {len(rows)} images in all[/]")
    return labels


def _show_groups(control: Control) -> tuple[int, list[str], list[dict[str, Any]]]:
    """Returns the digit of the largest group, all its groups, and their members of other digits.

    An operator would look at the pictures. Here each member's `meta` says what it shows.
    """
    by_digit: dict[int, list[dict[str, Any]]] = {}
    console.print("   [dim]group              size  nearest class  its pictures show[/]")
    for group in control.groups()["groups"]:
        shown = Counter(member["meta"]["digit"] for member in group["members"]).most_common()
        by_digit.setdefault(shown[0][0], []).append(group)
        content = ", ".join(f"{count} x {digit}" for digit, count in shown)
        console.print(
            f"   {group['group']:17}  {group['size']:4}  {group['nearest']:13}  {content}"
        )
    digit, groups = next(iter(by_digit.items()))
    other_digits = [m for group in groups for m in group["members"] if m["meta"]["digit"] != digit]
    return digit, [group["group"] for group in groups], other_digits


def _show_accuracy(control: Control) -> dict[str, Any]:
    status = control.status()
    console.print(
        "   AKS [bold]{aks:.2f}[/]: named rightly, of {known_truths} known digits\n"
        "   AUS [bold]{aus:.2f}[/]: called unknown, of {unknown_truths} strangers".format(
            **status["drift"]
        )
    )
    if alarms := sorted({alarm["measure"] for alarm in status["drift"]["alarms"]}):
        console.print(f"   [red]Alarms: {', '.join(alarms)}[/]")
    else:
        console.print("   No alarm is on.")
    return status
