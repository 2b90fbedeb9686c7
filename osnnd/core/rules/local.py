"""The local rule, which fits a small Gaussian process to each query's nearest rows."""

from dataclasses import dataclass, fields
from typing import cast

import numpy as np

from osnnd.core.gallery import Gallery
from osnnd.core.joined import LazyRows
from osnnd.core.rules.base import Rule
from osnnd.core.search.neighbours import NearestRows, Neighbours
from osnnd.core.threads import in_threads
from osnnd.core.types import LOCAL_ROWS, NONE, Floats, Ints

HEAVIEST_ROWS = 3  # that are kept to explain an answer
_BLOCK_CELLS = 1 << 18  # of the nearest rows' vectors, which may be copied and should stay in cache


@dataclass
class Weighed(Neighbours):
    """The usual two neighbours, and what the Gaussian process made of the nearest rows."""

    score: Floats
    best_code: Ints
    heavy_rows: Ints  # those with the largest weights, padded with `NONE`
    heavy_weights: Floats


class LocalRule(Rule):
    """The class is the one whose rows weigh most. `gaussian_process` defines the score."""

    nearest_rows, tried_by_auto = LOCAL_ROWS, True

    def _score(self, found: Neighbours) -> Floats:
        return cast(Weighed, found).score

    def best_classes(self, found: Neighbours) -> Ints:
        return cast(Weighed, found).best_code

    def weigh(self, gallery: Gallery, found: Neighbours, threads: int = 1) -> Neighbours:
        from osnnd.core.rules.gaussian_process import weigh_rows  # it loads numba

        near, count = cast(NearestRows, found), len(found.code)
        scores, best, weights = (
            np.empty(count),
            np.empty(count, int),
            np.empty(near.near_rows.shape),
        )

        def weigh_block(block: slice) -> None:
            points, places = gallery.points, near.near_rows[block]
            codes = gallery.codes.take(places).astype(int) if len(points) else places
            if isinstance(points, LazyRows):
                rows, among = np.unique(np.maximum(places, 0), return_inverse=True)
                points, places = (
                    points[rows[: len(points)]],  # an empty gallery has no row 0
                    np.where(places == NONE, NONE, among.reshape(places.shape)),
                )
            manhattan, distances = gallery.metric == "manhattan", near.near_distances[block]
            scores[block], best[block], weights[block] = weigh_rows(
                points, places, distances, codes, manhattan
            )

        step = max(
            1, min(_BLOCK_CELLS // (LOCAL_ROWS * gallery.rows.shape[1]), -(-count // threads))
        )
        blocks = [slice(start, start + step) for start in range(0, count, step)]
        in_threads(weigh_block, blocks, threads if count >= 64 else 1)
        order = np.argsort(-weights, axis=1, kind="stable")[:, :HEAVIEST_ROWS]
        return Weighed(
            **{field.name: getattr(found, field.name) for field in fields(Neighbours)},
            score=scores,
            best_code=best,
            heavy_rows=np.take_along_axis(near.near_rows, order, axis=1),
            heavy_weights=np.take_along_axis(weights, order, axis=1),
        )

    def is_compiled(self) -> bool:
        from osnnd.core.rules.gaussian_process import is_ready

        return is_ready()
