"""Follow each source's tracks from their first vector to their end."""

from collections import OrderedDict
from collections.abc import Iterable
from itertools import chain, count, islice
from typing import Any, Literal, NamedTuple, cast

from osnnd.config.schema import Config
from osnnd.core.types import NONE
from osnnd.engine.input.block import Part
from osnnd.engine.stateful import Edit
from osnnd.engine.tracks.ended import EndedTracks, Key, Summary
from osnnd.engine.tracks.track import FEWEST_FRAMES, Frame, Track, share_to_name
from osnnd.model import Model
from osnnd.wire.events import Results, Sent, TrackJudged
from osnnd.wire.fields import Id, ResultTruth, TrackEnd, TrackTruth, as_text

_MOST_BYTES = 128 << 20  # of the frames that the open tracks keep
_FRAME_BYTES = 400  # that Python takes, beside the content


class Stranger(NamedTuple):
    """The news that a track is unknown, which waits for its group."""

    news: TrackJudged
    frame: Frame
    is_stale: bool  # an earlier model may have judged the frame


class Tracks:
    """What there is to tell gathers in `news` until it is taken."""

    def __init__(self, config: Config, model: Model) -> None:
        self.news: list[TrackJudged] = []
        self.ended = EndedTracks(max(config.feedback.keep_seconds, config.groups.keep_seconds))
        self._strangers: list[Stranger] = []
        self._settings = config.tracks
        self._model, self._share = model, share_to_name(model)
        self._open: OrderedDict[Key, Track] = OrderedDict()  # the longest silent first
        self._bytes = 0
        self._listening_since = 0.0
        self._counts = dict.fromkeys(("ended", "unknown", "changed", "pushed_out"), 0)

    def record(self, part: Part, results: Results | None, first_number: int, now: float) -> None:
        """Count the part's votes and take its marks, in their order.

        The part gets its `episodes`, and a truth about a track becomes one about a result.
        """
        start, met = 0, dict[tuple[str, Id], Track]()
        if results and part.tracks:
            part.episodes = [0] * len(part)
            rows = zip(count(), zip(part.sources, part.tracks, strict=True), results.labels)
        for after, mark in (*part.marks, (len(part), None)):
            if results and part.tracks and after > start:
                self._count(islice(rows, after - start), part, results, met, first_number, now)
                start = after
            if type(mark) is TrackEnd:
                self._end((mark.source, as_text(mark.track)))
            elif type(mark) is TrackTruth:
                part.feedback.append((after, self._about_a_result(mark)))
        while self._bytes > _MOST_BYTES:
            self._push_out()

    def take_news(self) -> tuple[list[TrackJudged], list[Stranger]]:
        taken, self.news, self._strangers = (self.news, self._strangers), [], []
        return taken

    def has_ended(self, key: Key) -> bool:
        return key not in self._open and self.ended.get(key) is not None

    def find(self, source: str | None, track: str) -> dict[str, Summary]:
        """The latest track with this id, for this source or for each that has one."""
        found, keys = {}, chain(self._open, self.ended)
        for its in [source] if source else {its for its, other in keys if other == track}:
            if open_one := self._open.get((its, track)):
                found[its] = _summary(open_one, self._standing_for(open_one))
            elif ended := self.ended.get((its, track)):
                found[its] = ended
        return found

    def end_idle(self, listening: bool, now: float) -> None:
        """While the daemon itself takes no input, a track's silence says nothing."""
        self._listening_since = self._listening_since if listening else now
        before = now - self._settings.idle_seconds
        while self._open and self._listening_since <= before:
            key, track = next(iter(self._open.items()))
            if track.last_seen > before:
                break
            self._end(key)
        self.ended.expire(now)

    def end_all(self, voting_for: str | None = None) -> None:
        for key, track in list(self._open.items()):
            if voting_for is None or voting_for in (track.label, *track.votes):
                self._end(key)

    def follow(self, model: Model, edit: Edit) -> None:
        """A step of learning changes too little to weaken the votes before it."""
        before, self._model, self._share = self._model, model, share_to_name(model)
        if not self._open or model.base.id == before.base.id:
            return
        has_grown = bool(model.code_of.keys() - before.code_of.keys() - {*edit.renamed.values()})
        for track in self._open.values():
            track.follow(model.code_of, edit.renamed, model.takes_input_of(before), has_grown)
            if edit.enrolled and track.first_number in edit.enrolled.episodes:
                track.adopt(name := edit.enrolled_as, model)
                if name != track.label:
                    self._tell_answer(track, name, track.best[name])

    def report(self) -> dict[str, Any]:
        return {"open": len(self._open), **self._counts}

    def _count(
        self,
        rows: Iterable[tuple[int, Any, str | None]],
        part: Part,
        results: Results,
        met: dict[tuple[str, Id], Track],
        first: int,
        now: float,
    ) -> None:
        """`met` has the tracks of this part under their ids as sent, which is faster to look up."""
        episodes, scores = part.episodes, cast(list[float], results.scores)  # where it has a label
        for row, name, label in rows:
            if not ((track := met.get(name)) and track.is_open):
                if name[1] is None:
                    continue
                track = met[name] = self._opened(name, first + row, now)
            episodes[row], votes = track.first_number, track.votes
            track.frames += 1
            votes[label] = votes.get(label, 0) + 1
            if label is not None:
                if (
                    not (best := track.best.get(label))
                    or best.score is None
                    or scores[row] < best.score
                ):
                    self._bytes += track.keep_best(label, _frame(results, row, first))
            elif track.until_sample:
                track.until_sample -= 1
            else:
                self._bytes += track.keep_sample(_frame(results, row, first, part.x[row].tobytes()))
            if (not track.has_verdict or label != track.label) and track.frames >= FEWEST_FRAMES:
                answer, is_clear = track.answer(self._share)
                if is_clear and (answer != track.label or not track.has_verdict):
                    self._tell_answer(track, answer, track.most_telling(answer, self._model))

    def _opened(self, name: tuple[str, Id], number: int, now: float) -> Track:
        source, track_id = name
        if track := self._open.get(key := (source, as_text(track_id))):
            self._open.move_to_end(key)
            track.last_seen = now
            return track
        if len(self._open) >= self._settings.max_open:
            self._push_out()
        track = self._open[key] = Track(source, track_id, number, now)
        return track

    def _push_out(self) -> None:
        self._counts["pushed_out"] += 1
        self._end(next(iter(self._open)))

    def _end(self, key: Key) -> None:
        if not (track := self._open.pop(key, None)):
            return
        track.is_open = False
        label, _ = track.answer(self._share)
        frame = track.most_telling(label, self._model)
        if label != track.label or not track.has_verdict:
            self._tell_answer(track, label, frame)
        self._tell("end", track, label, frame)
        self.ended.add(key, _summary(track, track.judged_frame or frame))
        self._bytes -= track.size
        self._counts["ended"] += 1
        self._counts["unknown"] += label is None

    def _tell_answer(self, track: Track, label: str | None, frame: Frame) -> None:
        self._counts["changed"] += track.has_verdict
        self._tell("change" if track.has_verdict else "verdict", track, label, frame)
        track.label, track.has_verdict = label, True

    def _tell(
        self,
        kind: Literal["verdict", "change", "end"],
        track: Track,
        label: str | None,
        best: Frame,
    ) -> None:
        news = TrackJudged(
            kind,
            track.source,
            track.id,
            label,
            best.nearest,
            best.score,
            track.frames,
            track.first_seen,
            track.last_seen,
            self._model.id,
            Sent(best.id, best.ts, best.meta),
            track.label,
        )
        self.news.append(news)
        if label is None and best.vector and best.distance is not None:
            self._strangers.append(Stranger(news, best, track.spans_a_swap))

    def _standing_for(self, track: Track) -> Frame:
        """A frame that has the track's answer, so that to judge one is to judge the other."""
        label = track.label if track.has_verdict else track.answer(self._share)[0]
        label = label if label in track.best else None
        return track.judged_frame or track.most_telling(label, self._model)

    def _about_a_result(self, truth: TrackTruth) -> ResultTruth:
        source, key = truth.source, (truth.source, as_text(truth.track))
        if track := self._open.get(key):
            frame = track.judged_frame = self._standing_for(track)
            return ResultTruth(source, frame.id, truth.truth, frame.number)
        if ended := self.ended.get(key):
            return ResultTruth(source, ended.id, truth.truth, ended.number)
        return ResultTruth(source, "", truth.truth, NONE)


def _frame(results: Results, row: int, first: int, vector: bytes = b"") -> Frame:
    ts, meta = results.stamps[row], results.metas[row]
    return Frame(
        first + row,
        results.ids[row],
        ts,
        meta,
        results.nearest[row],
        results.scores[row],
        results.distances[row],
        vector,
        _FRAME_BYTES + len(vector) + len(ts or b"") + len(meta or b""),
    )


def _summary(track: Track, frame: Frame) -> Summary:
    return Summary(
        track.id,
        track.first_number,
        frame.number,
        frame.id,
        track.frames,
        track.first_seen,
        track.last_seen,
    )
