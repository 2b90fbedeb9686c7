"""Read a few frames a second from a video file, a camera or a stream."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
from PIL import Image

from osnnd.client import OsnndError

PAUSE_SECONDS = 0.2  # frames that are closer than this show nothing new
PROGRESS_SECONDS = 10.0


def frames(video: str) -> Iterator[tuple[float, Image.Image]]:
    """Each frame with its time in seconds. A file keeps its own time, however fast it is read."""
    is_live = video.isdecimal() or "://" in video
    if not (is_live or Path(video).is_file()):
        raise OsnndError(f"There is no file {video}. Give a video, a camera's number or a URL.")
    name = "the camera" if is_live else video  # a URL may hold a password
    capture = cv2.VideoCapture(int(video) if video.isdecimal() else video)

    def clock() -> float:
        return time.monotonic() if is_live else capture.get(cv2.CAP_PROP_POS_MSEC) / 1000

    try:
        if not capture.grab():
            raise OsnndError(f"Cannot read {name}. Check that a video player can show it.")
        due, told = clock(), time.monotonic()
        while True:
            if (now := clock()) >= due and (pixels := capture.retrieve()[1]) is not None:
                yield now, Image.fromarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))
                # The pause starts after the work, so that a slow machine catches up with a camera.
                due = clock() + PAUSE_SECONDS
            if not is_live and time.monotonic() - told > PROGRESS_SECONDS:
                print(f"At {now // 60:.0f}:{int(now % 60):02} of {video}.", file=sys.stderr)
                told = time.monotonic()
            if not capture.grab():
                break
    finally:
        capture.release()
    if is_live:
        raise OsnndError("The camera stopped sending. Check its connection, and start again.")
