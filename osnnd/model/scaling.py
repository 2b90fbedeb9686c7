"""Per-feature scaling, learnt from the training rows and applied to every later vector."""

from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from osnnd.core.types import Floats, Metric
from osnnd.errors import Refused

Scale: TypeAlias = Literal["none", "minmax", "standard", "whiten"]


@dataclass(frozen=True, eq=False)
class Scaling:
    """`(x - offset) / divisor` in float64. A feature that was constant is only shifted."""

    offset: Floats
    divisor: Floats

    @classmethod
    def learn(cls, rows: Floats, scale: Scale, metric: Metric) -> Self | None:
        if not has_scaling(scale, metric):
            return None
        low, span = rows.min(axis=0).astype(np.float64), column_ranges(rows)
        if np.isinf(span).any():
            raise Refused(
                "bad_data",
                "A feature's range is beyond float64, so it cannot be scaled. Use --scale none.",
            )
        minmax = cls(low, np.where(span > 0, span, 1.0))
        if scale != "standard":
            return minmax
        unit = minmax.apply(rows)  # its squares can neither overflow nor vanish
        deviation = unit.std(axis=0) * span
        return cls(low + unit.mean(axis=0) * span, np.where(deviation > 0, deviation, 1.0))

    def apply(self, vectors: NDArray[Any]) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            scaled: Floats = np.subtract(vectors, self.offset, dtype=np.float64)
            scaled /= self.divisor
        return scaled


def has_scaling(scale: Scale, metric: Metric) -> bool:
    """Whitening follows a min-max scaling, except under cosine, where a shift turns vectors."""
    return scale != "none" and (scale, metric) != ("whiten", "cosine")


def column_ranges(rows: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(np.subtract(rows.max(axis=0), rows.min(axis=0), dtype=np.float64))
