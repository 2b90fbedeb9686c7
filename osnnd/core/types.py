"""Names for the kinds of array and callback that the classifier passes around."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

Metric: TypeAlias = Literal["euclidean", "cosine", "manhattan"]
METRICS: tuple[Metric, ...] = get_args(Metric)

Progress: TypeAlias = Callable[[int, int], None]
"""Called with the number of rows that are done and their total, from any thread."""

Step: TypeAlias = Callable[[str], Progress | None]
"""Called with the name of each slow step as it begins."""

LARGEST = float(np.finfo(np.float64).max)
"""Stands for infinity, which JSON cannot carry."""

NONE = -1
"""In an array of class codes, unknown. In an array of row numbers, no row."""

LOCAL_ROWS = 32
"""How many nearest rows the local rule weighs."""
