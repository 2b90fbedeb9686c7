"""Pictures by their keys: those that were moved to the disk, and those just shown on a page."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgpack

from osnnd.daemon.transports.base import Output
from osnnd.store.pictures import PictureFiles
from osnnd.wire.events import Event, PicturesMoved
from osnnd.wire.pictures import Picture, key_of, picture_in

MOST_STORED_BYTES = 256 << 20
_MOST_UNWRITTEN_BYTES = _MOST_SHOWN_BYTES = 32 << 20
_SHOWN_SECONDS = 600.0
_SWEEP_SECONDS = 10.0


class Pictures(Output):
    """`key_for`, `read` and `whole` are for any thread, and the rest for the loop's.

    `in_use` gives the keys that kept vectors refer to. Any other file is soon deleted.
    """

    def __init__(self, state_dir: Path, in_use: Callable[[], set[str]]) -> None:
        self._files = PictureFiles(state_dir)
        self._in_use = in_use
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="pictures")
        self._lock = threading.Lock()
        self._shown: OrderedDict[str, tuple[Picture, float]] = OrderedDict()  # oldest first
        self._shown_bytes = 0
        self._queued_bytes = self._not_queued = 0  # the loop's
        self._done_bytes = self._not_written = self._stored_bytes = 0  # the worker's
        self._sweep_is_due = 0.0

    def key_for(self, meta: Any) -> str | None:
        """The key by which `read` gives the picture of this unpacked `meta`, if it has one."""
        image = meta.get("image") if isinstance(meta, dict) else None
        if isinstance(image, dict) and isinstance(key := image.get("stored"), str):
            return key if key.isascii() and key.isalnum() else None
        if not (picture := picture_in(meta)):
            return None
        key = key_of(picture.content)
        with self._lock:
            self._shown_bytes += 0 if self._shown.pop(key, None) else len(picture.content)
            self._shown[key] = picture, time.monotonic()
        self._forget_shown(time.monotonic() - _SHOWN_SECONDS)
        return key

    def read(self, key: str) -> Picture | None:
        if shown := self._shown.get(key):
            return shown[0]
        meta = self.whole(key)
        return picture_in(msgpack.unpackb(meta)) if meta else None

    def whole(self, key: str) -> bytes | None:
        """A packed `meta` as it was sent. It blocks until those before it have been written."""
        return self._worker.submit(self._files.read, key).result()

    def send(self, events: list[Event]) -> None:
        for event in events:
            if type(event) is not PicturesMoved:
                continue
            if self._queued_bytes - self._done_bytes > _MOST_UNWRITTEN_BYTES:
                self._not_queued += len(event.metas)
            else:
                self._queued_bytes += sum(map(len, event.metas))
                self._worker.submit(self._write, event.metas)
        if time.monotonic() > self._sweep_is_due:  # a heartbeat comes each second
            self._forget_shown(time.monotonic() - _SHOWN_SECONDS)
            self._sweep()

    def erase(self, is_erased: Callable[[str], bool]) -> Future[list[str]]:
        """A picture has no name. Its file goes because its vector has gone."""
        self._forget_shown(time.monotonic())
        return self._sweep()

    def status(self) -> dict[str, Any]:
        return {"pictures": {"bytes": self._stored_bytes, "dropped": self.dropped()["pictures"]}}

    def dropped(self) -> dict[str, int]:
        return {"pictures": self._not_queued + self._not_written}

    def close(self) -> None:
        self._worker.shutdown()

    def _sweep(self) -> Future[list[str]]:
        self._sweep_is_due = time.monotonic() + _SWEEP_SECONDS
        return self._worker.submit(self._keep_only, self._in_use())

    def _keep_only(self, keys: set[str]) -> list[str]:
        self._stored_bytes, not_deleted = self._files.keep_only(keys)
        return not_deleted

    def _write(self, metas: list[bytes]) -> None:
        for meta in metas:
            self._done_bytes += len(meta)
            if self._stored_bytes + len(meta) > MOST_STORED_BYTES:
                self._not_written += 1
                continue
            try:
                self._files.write(meta)
                self._stored_bytes += len(meta)
            except OSError:
                self._not_written += 1

    def _forget_shown(self, before: float) -> None:
        with self._lock:
            while self._shown and (
                self._shown_bytes > _MOST_SHOWN_BYTES
                or next(iter(self._shown.values()))[1] <= before
            ):
                self._shown_bytes -= len(self._shown.popitem(last=False)[1][0].content)
