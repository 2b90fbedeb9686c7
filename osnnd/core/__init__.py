"""The Open-Set Nearest Neighbour classifier, its threshold search and the open-set measures.

This package needs only numpy and scikit-learn, with their own dependencies.
"""

from typing import TYPE_CHECKING

from osnnd.core.calibration.paper_search import ThresholdWarning
from osnnd.core.measures import Measures, confusion_matrix, evaluate, openness

__all__ = ["OSNN", "Measures", "ThresholdWarning", "confusion_matrix", "evaluate", "openness"]

if TYPE_CHECKING:
    from osnnd.core.estimator import OSNN
else:

    def __getattr__(name: str) -> type:
        """Import scikit-learn only for those who ask for the estimator: it takes a second."""
        if name != "OSNN":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from osnnd.core.estimator import OSNN

        return OSNN
