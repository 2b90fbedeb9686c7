"""Class priors for P_I-SVM and P_I-OSVM."""

import json
import math
from pathlib import Path
from string import ascii_lowercase

from osnnd.errors import Refused
from osnnd.files import reading
from osnnd.names import normal_name

# Percent of the letters in English text, from a to z.
_ENGLISH = (
    "8.167 1.492 2.782 4.253 12.702 2.228 2.015 6.094 6.966 0.153 0.772 4.025 2.406 "
    "6.749 7.507 1.929 0.095 5.987 6.327 9.056 2.758 0.978 2.360 0.150 1.974 0.074"
)


def read_priors(source: str) -> dict[str, float]:
    """`english` for letter frequencies, or else the path of a JSON object."""
    if source == "english":
        pairs = zip(ascii_lowercase, map(float, _ENGLISH.split()), strict=True)
        return {name: share for letter, share in pairs for name in (letter, letter.upper())}
    with reading(Path(source)) as file:
        try:
            priors = {normal_name(name): float(value) for name, value in json.load(file).items()}
        except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
            priors = {}
    if not priors or not all(0 < value < math.inf for value in priors.values()):
        raise Refused(
            "bad_option",
            f'{source} must give each class a number above 0, as in {{"cat": 3, "dog": 1}}.',
        )
    return priors
