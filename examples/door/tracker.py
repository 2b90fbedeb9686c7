"""Decide which faces belong to one visit. Who the visitor is, is the daemon's question."""

import math
import secrets
from collections import deque
from dataclasses import dataclass, field

import numpy as np
from faces import Face

GONE_SECONDS = 5.0  # less than the daemon's tracks.idle_seconds, or it would end a visit first
# How far a vector may lie from a visit's recent ones. A face that is where it just was may be
# blurred. One that appears elsewhere or later must be a close match, or it could be someone else.
FOLLOWED_DISTANCE = 0.6
RETURNED_DISTANCE = 0.5


@dataclass(eq=False)
class Visit:
    # A counter would start again with each run, and the journal would hold two visits of one id.
    track: str = field(default_factory=lambda: secrets.token_hex(4))
    recent: deque[Face] = field(default_factory=lambda: deque(maxlen=10))
    frames: int = 0
    last_seen: float = 0.0

    def distance(self, face: Face) -> float:
        return math.dist(face.vector, np.mean([seen.vector for seen in self.recent], axis=0))


class Tracker:
    def __init__(self) -> None:
        self.visits: list[Visit] = []
        self._in_last_frame: list[Visit] = []

    def expire(self, now: float) -> list[Visit]:
        """Take out the visits whose face has been gone for long enough."""
        over = [visit for visit in self.visits if now - visit.last_seen > GONE_SECONDS]
        self.visits = [visit for visit in self.visits if visit not in over]
        return over

    def follow(self, faces: list[Face], now: float) -> list[Visit]:
        """The visit of each of one frame's faces, which is a new one if no other fits."""
        fitting = [
            (distance, index, visit)
            for index, face in enumerate(faces)
            for visit in self.visits
            if (distance := visit.distance(face)) < self._limit(visit, face)
        ]
        matched: dict[int, Visit] = {}
        for _, index, visit in sorted(fitting, key=lambda fit: fit[0]):
            if index not in matched and visit not in matched.values():
                matched[index] = visit

        seen = [matched.get(index) or Visit() for index in range(len(faces))]
        for visit, face in zip(seen, faces, strict=True):
            visit.recent.append(face)
            visit.frames += 1
            visit.last_seen = now
        self.visits += [visit for visit in seen if visit not in self.visits]
        self._in_last_frame = seen
        return seen

    def _limit(self, visit: Visit, face: Face) -> float:
        stayed = math.dist(face.centre, visit.recent[-1].centre) < face.width
        return FOLLOWED_DISTANCE if stayed and visit in self._in_last_frame else RETURNED_DISTANCE
