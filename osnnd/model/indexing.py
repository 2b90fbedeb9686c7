"""Make a model's gallery from its segments, with the indexes that earlier models built for them."""

from collections.abc import Callable

import numpy as np

from osnnd.core.gallery import Gallery
from osnnd.core.gallery_part import GalleryPart
from osnnd.core.joined import Rows
from osnnd.core.types import Floats, Metric
from osnnd.model.row_table import RowTable
from osnnd.model.segment import Segment

# Each further part costs a query some microseconds, which only a large gallery can hide.
LARGE_BYTES = 32 << 20
_LEAST_PART_BYTES = 2 << 20


def gallery_of(
    table: RowTable, scaled: Callable[[Floats], Rows], metric: Metric, space: bytes
) -> Gallery:
    """`space` stands for the transforms and the metric, since a segment may serve under several."""

    def part_of(segment: Segment) -> GalleryPart:
        if space not in segment.parts:
            segment.parts[space] = GalleryPart(scaled(segment.vectors[:]), metric)
        return segment.parts[space]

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
