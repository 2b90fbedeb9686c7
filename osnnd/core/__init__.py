"""The Open-Set Nearest Neighbour classifier, its threshold search and the open-set measures.

This package needs only numpy and scikit-learn, with their own dependencies.
"""

from osnnd.core.estimator import OSNN
from osnnd.core.measures import Measures, confusion_matrix, evaluate, openness
from osnnd.core.threshold import ThresholdWarning

__all__ = ["OSNN", "Measures", "ThresholdWarning", "confusion_matrix", "evaluate", "openness"]
