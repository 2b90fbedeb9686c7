"""Rows that decode well but cannot be searched, such as those with a NaN, become errors."""

from itertools import compress

import numpy as np

from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import NONE, Mask
from osnnd.engine.counts import Counts
from osnnd.engine.input.block import Block, Part
from osnnd.model import Model
from osnnd.model.space import are_usable
from osnnd.wire.events import BadInput


def without_unusable(
    block: Block, found: Neighbours | None, shadow_found: Neighbours | None, counts: Counts
) -> tuple[Neighbours | None, Neighbours | None]:
    """Move such rows to the block's errors. Returns the neighbours of the rows that are left."""
    served = block.served
    if found and NONE in found.code.tolist():
        usable = _refuse_unusable(block, served.active, block.live, found, counts)
        block.live, found = block.live.only(usable), found.take(usable)
        block.asked = list(compress(block.asked, usable.tolist()))
        if shadow_found and served.shadow_mirrors:
            shadow_found = shadow_found.take(usable)
    if served.shadow and shadow_found and served.shadow_has_own_input:
        usable = _refuse_unusable(block, served.shadow, block.shadow_only, shadow_found, counts)
        if not usable.all():
            block.shadow_only = block.shadow_only.only(usable)
            shadow_found = shadow_found.take(usable)
    return found, shadow_found


def _refuse_unusable(
    block: Block, model: Model, part: Part, found: Neighbours, counts: Counts
) -> Mask:
    # A model with rows finds a neighbour for every vector that it can measure.
    usable: Mask = found.code != NONE if len(model.rows) else are_usable(model, part.x)
    for row in np.flatnonzero(~usable).tolist():
        reason = model.why_unmatched(part.x[row])
        counts.invalid_rows += 1
        counts.invalid_by_code[reason.code] += 1
        block.errors.append(BadInput(part.sources[row], part.ids[row], reason.code, reason.message))
        if part is block.live and row < len(block.asked):
            question, place = block.asked[row]
            question.rows[place] = block.errors[-1]
    return usable
