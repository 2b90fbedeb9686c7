"""Make a model's gallery from its segments, with the indexes that earlier models built for them."""

from typing import NamedTuple

import numpy as np

from osnnd.core.gallery import Gallery
from osnnd.core.gallery_part import GalleryPart
from osnnd.core.joined import Rows
from osnnd.core.transforms import Scaling, Whitening, scaled_rows
from osnnd.core.types import Floats, Metric
from osnnd.model.row_table import RowTable
from osnnd.model.segment import Segment

# Each further part costs a query some microseconds, which only a large gallery can hide.
LARGE_BYTES = 32 << 20
_LEAST_PART_BYTES = 2 << 20


class Space(NamedTuple):
    """How a model measures its rows. A segment may serve in several spaces."""

    scaling: Scaling | None
    whitening: Whitening | None
    metric: Metric
    key: bytes  # a hash of the rest

    def scaled_rows(self, rows: Floats) -> Rows:
        """Whitening a row takes too long to be done each time that it is measured."""
        scaled = scaled_rows(rows, self.scaling)
        return self.whitening.apply(scaled) if self.whitening else scaled


def gallery_of(table: RowTable, space: Space) -> Gallery:
    scaled, metric = space.scaled_rows, space.metric

    def part_of(segment: Segment) -> GalleryPart:
        if space.key not in segment.parts:
            segment.parts[space.key] = GalleryPart(scaled(segment.vectors[:]), metric)
        return segment.parts[space.key]

    segments = list(table.segments)
    row_bytes = table.vectors.shape[1] * table.vectors.dtype.itemsize
    if len(table.classes) * row_bytes < LARGE_BYTES and (len(segments) > 1 or table.gaps):
        return Gallery(scaled(table.vectors[:]), table.codes, metric)
    tail: list[Segment] = []
    while len(segments) > 1 and segments[-1].nbytes < _LEAST_PART_BYTES:
        tail.insert(0, segments.pop())
    parts = list(map(part_of, segments))
    if tail:
        parts.append(GalleryPart(scaled(np.concatenate([s.vectors[:] for s in tail])), metric))
    return Gallery.of_parts(parts, table.classes, table.codes)
