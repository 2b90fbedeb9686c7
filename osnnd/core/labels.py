"""The label that an estimator answers for unknown."""

from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray


def choose_unknown_label(wanted: Any, classes: NDArray[Any]) -> Any:
    names = classes.tolist()
    if isinstance(wanted, str) and wanted == "auto":
        wanted = -1 if isinstance(names[0], Number) else "unknown"
    if wanted in names:
        raise ValueError(
            f"A class is named {wanted!r}, so a rejection could not be told from it. "
            "Pass another unknown_label."
        )
    return wanted


def with_unknown_last(classes: NDArray[Any], unknown: Any) -> NDArray[Any]:
    """The classes, then the unknown label (so `NONE` indexes it), in a type that alters neither."""
    labels = [*classes.tolist(), unknown]
    natural = np.array(labels)
    return natural if natural.tolist() == labels else np.array(labels, dtype=object)
