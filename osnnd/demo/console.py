"""`osnnd demo --console`: the digits keep streaming, with their pictures, until Ctrl-C."""

import signal
import struct
import sys
import time
import zlib
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgpack
import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits

from osnnd.client import Control, Publisher
from osnnd.demo.daemon import MODEL_FILE, running_daemon
from osnnd.model import fit, save
from osnnd.model.segment import Note

_SETTINGS = """
http.listen = "127.0.0.1:0"
drift = {window_truths = 200, window_vectors = 400, interval_seconds = 2}
journal = {keep = "unknown", max_bytes = 16_000_000}
learn = {from_truth = true, interval_seconds = 20}
"""
_LAST_KNOWN, _TRAINING, _MISFILED = 6, 700, 3
_HEAD_START, _SECONDS_APART = 400, 0.25
_FRAMES, _NOISE = 3, 0.5
_MARGIN, _ZOOM = 2, 8
_WELCOME = """The digits are streaming. The model knows 0 to {last}, so the others are strangers.
Open this link within five minutes:

  {url}

For another link:      osnnctl --control {control} console
To upload as a model:  {folder}/all-digits.osnn
To enrol as class 9:   {folder}/nines.csv

Press Ctrl-C to stop."""


def run_console_demo() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # so that the daemon and its folder go
    images, digits = load_digits(return_X_y=True)
    random = np.random.default_rng(0)
    training, stream = np.split(random.permutation(len(digits)), [_TRAINING])
    with TemporaryDirectory(prefix="osnnd-demo-") as name, suppress(KeyboardInterrupt):
        _write_files(folder := Path(name), images[training], digits[training])
        with (
            running_daemon(folder, _SETTINGS) as ready,
            Control(ready["control"]) as control,
            Publisher(ready["input"][0], "scanner") as scanner,
            Publisher(ready["input"][0], "camera") as camera,
        ):
            for number in count():
                row = stream[number % len(stream)]
                frames = images[row] + random.normal(0, _NOISE, (_FRAMES, images.shape[1]))
                _send(scanner, camera, number, frames, digits[row], _meta(images[row]))
                if number == _HEAD_START:
                    places = {"control": ready["control"], "folder": folder}
                    url = control.console()["url"]
                    print(_WELCOME.format(last=_LAST_KNOWN, url=url, **places), flush=True)
                if number > _HEAD_START:
                    time.sleep(_SECONDS_APART)


def _send(
    scanner: Publisher, camera: Publisher, number: int, frames: NDArray[Any], digit: int, meta: Any
) -> None:
    """Some are visits of a few frames. Of the others, half leave their truth to the reviewer."""
    if number % 5:
        scanner.send(frames[0], f"scan-{number}", truth=digit if number % 2 else None, meta=meta)
        return
    for place, frame in enumerate(frames, 1):
        row_id, track = f"frame-{number}-{place}", f"visit-{number}"
        camera.send(frame, row_id, meta=meta, track=track, end=place == _FRAMES)


def _write_files(folder: Path, images: NDArray[Any], digits: NDArray[Any]) -> None:
    notes = [Note(meta=msgpack.packb(_meta(image))) for image in images]
    save(fit(images, list(map(str, digits)), notes=notes)[0], folder / "all-digits.osnn")
    np.savetxt(folder / "nines.csv", images[digits == 9], "%d", ",")
    known = np.flatnonzero(digits <= _LAST_KNOWN)
    labels = digits[known]
    labels[:_MISFILED] = (labels[:_MISFILED] + 1) % _LAST_KNOWN  # for the audit to find
    model, _ = fit(images[known], list(map(str, labels)), notes=[notes[row] for row in known])
    save(model, folder / MODEL_FILE)


def _meta(image: NDArray[Any]) -> dict[str, bytes]:
    """The digit as a grey PNG. The plain install has no library for pictures."""
    ink = np.pad(image.reshape(8, 8), _MARGIN).repeat(_ZOOM, 0).repeat(_ZOOM, 1)
    grey = (240 - 14 * ink).astype(np.uint8)
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", *grey.shape, 8, 0, 0, 0, 0),
        b"IDAT" + zlib.compress(np.pad(grey, ((0, 0), (1, 0))).tobytes()),
        b"IEND",
    ]
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
    return {"image": b"\x89PNG\r\n\x1a\n" + b"".join(framed)}
