"""Gather the unknown vectors that are to be grouped: those with no track, and one of each track."""

from itertools import compress, starmap

import numpy as np

from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import NONE
from osnnd.engine.groups.groups import Unknowns
from osnnd.engine.groups.pool import Member
from osnnd.engine.input.block import Part
from osnnd.engine.tracks.tracks import Stranger
from osnnd.model import Model
from osnnd.wire.events import Results


def are_lone_unknowns(results: Results) -> list[bool]:
    if not results.tracks:
        return [label is None for label in results.labels]
    pairs = zip(results.labels, results.tracks, strict=True)
    return [label is None and track is None for label, track in pairs]


def unknown_rows(
    waiting: list[tuple[Results, Part, Neighbours]],
) -> tuple[Unknowns, list[tuple[list[str | None], int]]]:
    """Also returns where each one's group is to be noted."""
    members: list[Member] = []
    places: list[tuple[list[str | None], int]] = []
    unknown: list[bool] = []
    for results, part, _ in waiting:
        column = results.groups = [None] * len(part)
        mask = are_lone_unknowns(results)
        rows = zip(part.sources, part.ids, part.stamps, part.metas, strict=True)
        members += starmap(Member, compress(rows, mask))
        places += [(column, row) for row in compress(range(len(part)), mask)]
        unknown += mask
    columns = zip(
        *((part.x, found.distance, found.code) for _, part, found in waiting), strict=True
    )
    vectors, distance, code = (np.concatenate(column)[unknown] for column in columns)
    return Unknowns(members, vectors, distance, code, np.zeros(len(members), bool)), places


def unknown_tracks(strangers: list[Stranger], model: Model) -> Unknowns:
    return Unknowns(
        [Member(news.source, *news.best, news.track) for news, _, _ in strangers],
        np.array([one.frame.x for one in strangers]),
        np.array([one.frame.distance for one in strangers]),
        np.array([model.code_of.get(one.frame.nearest or "", NONE) for one in strangers]),
        np.array([one.is_stale for one in strangers]),
    )
