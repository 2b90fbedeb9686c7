"""One track's evidence, and the answer that it gives.

Each frame votes with its own label. Votes mean the same under every rule and model, need no
threshold of their own, and give a frame of someone else no more weight than any other. The mean
vector lacks all three: it lies nearer to the middle of the data than the frames do.
"""

import math
from collections.abc import Container, Mapping

import numpy as np
from msgspec import Struct

from osnnd.core.types import Floats
from osnnd.model import Model
from osnnd.model.space import most_typical
from osnnd.wire.fields import Id

FEWEST_FRAMES = 3  # for a verdict before the end
_MOST_FRAMES = 10  # after these the verdict is given, clear or not
_LEAST_SHARE, _USUAL_SHARE, _MOST_SHARE = 0.25, 0.45, 0.5
# Three frames that agree are a clear name, and four a clear unknown.
_CLEARLY_OVER, _CLEARLY_AHEAD = 1.1, 2  # votes
_CLEARLY_UNDER = 3.5  # frames without a vote
_MOST_EARLIER_VOTES = 5  # that the models before a swap keep between them
_MOST_UNINFORMED_VOTES = 2
_MOST_SAMPLES = 6


class Frame(Struct, gc=False):
    """A vector that may turn out to be a track's most telling one."""

    number: int  # of its result
    id: Id
    ts: bytes | None
    meta: bytes | None
    nearest: str | None
    score: float | None
    distance: float | None
    vector: bytes  # float64; only for an unknown one
    size: int

    @property
    def x(self) -> Floats:
        return np.frombuffer(self.vector)


class Track:
    """An open track. Its caller counts the votes, since that is done for every frame."""

    __slots__ = (
        *("source", "id", "first_number", "first_seen", "last_seen", "frames", "size"),
        *("votes", "best", "samples", "until_sample", "_stride"),
        *("is_open", "label", "has_verdict", "judged_frame", "spans_a_swap"),
    )

    def __init__(self, source: str, track_id: Id, first_number: int, now: float) -> None:
        self.source, self.id, self.first_number = source, track_id, first_number
        self.first_seen = self.last_seen = now
        self.frames = self.size = 0
        self.votes: dict[str | None, float] = {}
        self.best: dict[str, Frame] = {}  # for each class, the frame with the lowest score
        self.samples: list[Frame] = []  # of the unknown frames, evenly spread
        self.until_sample, self._stride = 0, 1
        self.label: str | None = None  # as it was last told
        self.is_open = True
        self.has_verdict = self.spans_a_swap = False
        self.judged_frame: Frame | None = None  # which its first truth went to

    def keep_best(self, label: str, frame: Frame) -> int:
        """Returns by how many bytes the track has grown, as does the next."""
        former, self.best[label] = self.best.get(label), frame
        growth = frame.size - former.size if former else frame.size
        self.size += growth
        return growth

    def keep_sample(self, frame: Frame) -> int:
        freed = 0
        if len(self.samples) == _MOST_SAMPLES:
            freed = sum(sample.size for sample in self.samples[1::2])
            self.samples, self._stride = self.samples[::2], 2 * self._stride
        self.samples.append(frame)
        self.until_sample = self._stride - 1
        self.size += frame.size - freed
        return frame.size - freed

    def answer(self, share: float) -> tuple[str | None, bool]:
        """The label so far, and whether it is clear enough to be told before the end."""
        leader, most, second = None, 0.0, 0.0
        for label, votes in self.votes.items():
            if label is not None and votes > second:
                leader, most, second = (
                    (label, votes, most) if votes > most else (leader, most, votes)
                )
        margin = round(most - share * sum(self.votes.values()), 9)
        is_due = not self.has_verdict and self.frames >= _MOST_FRAMES
        if margin < 0 or most == second:
            return None, is_due or margin <= -_CLEARLY_UNDER * share
        return leader, is_due or (margin >= _CLEARLY_OVER and most - second >= _CLEARLY_AHEAD)

    def most_telling(self, label: str | None, model: Model) -> Frame:
        """For a class, its surest frame. For an unknown, the one that is most like the others."""
        if label is not None:
            return self.best[label]
        if not self.samples:  # every frame was named, but they disagreed
            return max(self.best.values(), key=lambda frame: frame.score or 0)
        size = 8 * model.header.dim
        if len(usable := [frame for frame in self.samples if len(frame.vector) == size]) < 3:
            return (usable or self.samples)[-1]
        vectors = np.frombuffer(b"".join([frame.vector for frame in usable]))
        return usable[most_typical(model, vectors.reshape(len(usable), -1))]

    def adopt(self, name: str, model: Model) -> None:
        """The operator has enrolled it, which outweighs its votes so far."""
        frame = self.best.get(name) or self.most_telling(None, model)
        self.votes, self.best = {name: _MOST_EARLIER_VOTES}, {name: frame}

    def follow(
        self, classes: Container[str], renamed: Mapping[str, str], same_input: bool, has_grown: bool
    ) -> None:
        """For a model that the operator has changed, which soon outvotes the earlier ones."""
        weight = min(1.0, _MOST_EARLIER_VOTES / sum(self.votes.values()))
        earlier, best, self.votes, self.best = self.votes, self.best, {}, {}
        for frame in (*best.values(), *self.samples):
            nearest = renamed.get(frame.nearest or "", frame.nearest)
            frame.nearest = nearest if nearest in classes else None
            frame.vector = frame.vector if same_input else b""
        for label, votes in earlier.items():
            name = label and renamed.get(label, label)
            if label and name and name in classes:
                self.best[name] = min(best[label], self.best.get(name, best[label]), key=_score)
            elif label:  # its class is gone, so it is unknown now
                name = None
                self.samples = self.samples or [best[label]]
            self.votes[name] = self.votes.get(name, 0) + weight * votes
        if has_grown and None in self.votes:  # they could not have gone to a class that is new
            self.votes[None] = min(self.votes[None], _MOST_UNINFORMED_VOTES)
        self.label, self.spans_a_swap = self.label and renamed.get(self.label, self.label), True


def share_to_name(model: Model) -> float:
    """Halfway between the shares of a known class's and of a stranger's frames that get a name."""
    aks, aus = model.header.expected.aks, model.header.expected.aus
    if aks is None or aus is None:
        return _USUAL_SHARE
    return min(max((aks + 1 - aus) / 2, _LEAST_SHARE), _MOST_SHARE)


def _score(frame: Frame) -> float:
    return math.inf if frame.score is None else frame.score
