"""The whole job on scikit-learn's handwritten digits, against a real daemon."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from sklearn.datasets import load_digits

from osnnd.client import Control, Publisher, Subscriber
from osnnd.errors import Refused
from osnnd.model import fit, save

_CONFIG = """
model = "first.osnn"
state_dir = "state"
input.bind = ["ipc://in.sock"]
output.bind = ["ipc://out.sock"]
control.bind = "ipc://control.sock"
"""
_SHOWN = 8

console = Console(highlight=False, soft_wrap=True)


def tell_story() -> None:
    images, digits = load_digits(return_X_y=True)
    training, *stream = np.array_split(
        np.random.RandomState(0).permutation(len(digits)), [900, 1350]
    )

    with TemporaryDirectory(prefix="osnnd-demo-") as name:
        folder = Path(name)
        _step("1. Fit a model that knows only the digits 0 to 4")
        _fit(images, digits, training[digits[training] <= 4], folder / "first.osnn")

        _step("2. Start the daemon")
        with (
            _daemon(folder) as ready,
            Control(ready["control"]) as control,
            Publisher(ready["input"][0], "scanner") as publisher,
            Subscriber(ready["output"][0], "label/") as subscriber,
        ):
            console.print(f"   Ready, serving model {ready['model']} over ZeroMQ.")

            _step("3. Stream new images of all ten digits; 5 to 9 should raise alerts")
            _stream(publisher, subscriber, images, digits, stream[0])
            before = _accuracy(control)

            _step("4. Fit a model that knows 0 to 7, and swap it in without a restart")
            _fit(images, digits, training[digits[training] <= 7], folder / "second.osnn")
            reply = control.reload(folder / "second.osnn")
            console.print(f"   Now serving {reply['model']} in place of {reply['previous']}.")

            _step("5. Stream on; now only 8 and 9 are strangers")
            _stream(publisher, subscriber, images, digits, stream[1])
            after = _accuracy(control)

            _step("6. Stop")
            console.print(
                f"   {after['received']} vectors in, {after['classified']} results out. "
                f"Alerts fell from {before['unknown'] / before['classified']:.0%} of the stream to "
                f"{(after['unknown'] - before['unknown']) / len(stream[1]):.0%} with the swap."
            )
    console.print("\nOn your own vectors: osnnd fit DATA -o model.osnn && osnnd run model.osnn")


def _step(title: str) -> None:
    console.print(f"\n[bold]{title}[/]")


def _fit(images: NDArray[Any], digits: NDArray[Any], rows: NDArray[Any], path: Path) -> None:
    model, _ = fit(images[rows], [str(digit) for digit in digits[rows]])
    save(model, path)
    about = model.about
    console.print(
        f"   {about.rows} images of {about.dim} pixels. An image is named if its nearest "
        f"neighbour\n   is at most {about.threshold:.2f} times as far as any other digit."
    )


@contextmanager
def _daemon(folder: Path) -> Iterator[dict[str, Any]]:
    """Run `osnnd run` for as long as the block lasts, and give its "ready" log line."""
    (folder / "osnnd.toml").write_text(_CONFIG)
    command = [sys.executable, "-m", "osnnd", "run", "--config", str(folder / "osnnd.toml")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            lines = []
            for line in process.stderr or ():
                lines.append(line)
                if '"event": "ready"' in line:
                    yield json.loads(line)
                    return
            raise Refused("demo", f"The daemon did not start: {''.join(lines)}")
        finally:
            process.terminate()


def _stream(
    publisher: Publisher,
    subscriber: Subscriber,
    images: NDArray[Any],
    digits: NDArray[Any],
    rows: NDArray[Any],
) -> None:
    console.print("   [dim]image  digit  ratio  answer[/]")
    for count, row in enumerate(rows):
        publisher.send(images[row], row, truth=digits[row])
        result = subscriber.receive().body
        if count < _SHOWN:
            answer = f"[green]{result['label']}[/]"
            if result["label"] is None:
                answer = f"[yellow]unknown: alert[/] (nearest is {result['nearest']})"
            console.print(f"   {row:5}  {digits[row]:5}  {result['ratio']:5.2f}  {answer}")
    console.print(f"   [dim]... and {len(rows) - _SHOWN} more[/]")


def _accuracy(control: Control) -> dict[str, Any]:
    status = control.status()
    console.print(
        "   AKS [bold]{aks:.2f}[/]: named rightly, of {known_truths} known digits\n"
        "   AUS [bold]{aus:.2f}[/]: called unknown, of {unknown_truths} strangers".format(
            **status["drift"]
        )
    )
    return status
