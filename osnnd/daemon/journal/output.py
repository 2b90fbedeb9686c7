"""Choose what the journal keeps, and keep it in step with the classes."""

import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from osnnd.config.schema import Config
from osnnd.daemon.journal import entries
from osnnd.daemon.journal.writer import Writer
from osnnd.daemon.transports.base import Output
from osnnd.engine import Edit
from osnnd.store.history import classes_in
from osnnd.store.journal import JOURNAL_FILE, Batch, Entry, JournalFile
from osnnd.wire.events import AlarmChanged, Event, Forgotten, GroupFormed, Results, TrackJudged
from osnnd.wire.fields import Sighting

_EXPIRY_SECONDS = 60.0


class Journal(Output):
    """Entries that an earlier run kept are still expired, renamed and erased when it is off."""

    def __init__(self, config: Config) -> None:
        self._keep = config.journal.keep
        self._file = JournalFile(config.state_dir)
        with suppress(OSError, sqlite3.Error):  # `status` will show it, and the stream can run
            self._file.require_readable_format()
        self.writer = Writer(self._file, config.journal)
        self._expiry_seconds = min(_EXPIRY_SECONDS, config.journal.keep_seconds)
        self._expiry_is_due = 0.0

    def wants(self, topic: str) -> bool:
        return topic == "unknown" and self._keep in ("unknown", "all")

    def send(self, events: list[Event]) -> None:
        keeps_vectors = self._keep in ("unknown", "all")
        if len(events) == 1 and type(events[0]) is Results and not keeps_vectors:
            return
        now, made, founders = time.time(), list[Entry](), list[tuple[str, Sighting]]()
        for event in events:
            match event:
                case TrackJudged():
                    made += [entries.of_track(event)] if event.kind == "end" else []
                case Results() if keeps_vectors:
                    made += self._of_results(event, now)
                case GroupFormed():
                    made.append(entries.of_group(event, now))
                    founders += _founders(event)
                case AlarmChanged():
                    made.append(entries.of_alarm(event, now))
                case Forgotten():
                    self._drop(event)
        self._add(Batch(made, founders))
        if time.monotonic() > self._expiry_is_due:  # a heartbeat comes each second
            self._expiry_is_due = time.monotonic() + self._expiry_seconds
            self.writer.expire()

    def follow(self, edit: Edit, history: list[dict[str, Any]]) -> Future[list[str]]:
        """The operator has changed the model, as the first entry of `history` says."""
        swap, *earlier = history
        cause, model, picked = swap["cause"], swap["model"], edit.enrolled
        step = swap["previous"], model
        undone = next((e for e in earlier if (e["model"], e["previous"]) == step), {})

        def job(file: JournalFile) -> None:
            if edit.renamed:
                file.rename(edit.renamed, model if cause == "merge" else None)
            elif picked:
                file.name(edit.enrolled_as, model, picked.groups, picked.sightings, picked.left_out)
            elif (
                cause == "rollback"
                and undone.get("cause") == "rename"
                and len(classes_in(undone)) == 2
            ):
                file.rename({undone["class"]: undone["from"][0]})
            elif cause == "rollback":
                file.undo(swap["previous"])

        following = self._change(job)
        self._add(Batch([entries.of_swap(swap)], []))
        return following

    def erase(self, is_erased: Callable[[str], bool]) -> Future[list[str]]:
        return self._change(lambda file: file.erase(is_erased))

    def backup_files(self) -> dict[str, bytes]:
        content = self.writer.submit(JournalFile.content).result()
        return {JOURNAL_FILE: content} if content else {}

    def status(self) -> dict[str, Any]:
        counts = {key: getattr(self.writer, key) for key in ("written", "dropped", "pushed_out")}
        return {"journal": {"keep": self._keep, **counts, "error": self.writer.error}}

    def dropped(self) -> dict[str, int]:
        return {"journal": self.writer.dropped, "journal_full": self.writer.pushed_out}

    def close(self) -> None:
        self.writer.close()

    def _add(self, batch: Batch) -> None:
        if not batch.entries or self._keep == "nothing":
            return
        if self.writer.has_room:
            self.writer.add(batch)
        else:
            self.writer.count_dropped(len(batch.entries))

    def _of_results(self, results: Results, now: float) -> list[Entry]:
        """A vector that has a track is kept as that."""
        keeps_all, tracks = self._keep == "all", results.tracks or [None] * len(results.ids)
        rows = [
            row
            for row, label in enumerate(results.labels)
            if (keeps_all or label is None) and tracks[row] is None
        ]
        if not self.writer.has_room:
            self.writer.count_dropped(len(rows))
            return []
        return list(entries.of_results(results, rows, now))

    def _change(self, job: Callable[[JournalFile], None]) -> Future[list[str]]:
        """The future gives the file's path if it could not be changed."""
        outcome, path = Future[list[str]](), str(self._file.path)
        self.writer.submit(job).add_done_callback(
            lambda done: outcome.set_result([path] if done.exception() else [])
        )
        return outcome

    def _drop(self, forgotten: Forgotten) -> None:
        self.writer.submit(lambda file: file.drop(forgotten.groups, forgotten.sightings))


def _founders(formed: GroupFormed) -> list[tuple[str, Sighting]]:
    return [
        (formed.group, Sighting.of(member["source"], member["id"], member.get("track")))
        for member in formed.members
    ]
