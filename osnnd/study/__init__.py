"""The methods and experiments of the OSNN and P_I-SVM papers.

A study runs an `Experiment`: `draws` divides each data set, `trial` scores methods on one draw,
`runner` spreads the trials over cores and resumes them, and `report` writes what was found.
"""

from osnnd.study.baselines.calibrated import MAS, PIOSVM, PISVM, WSVM, delta_from_openness
from osnnd.study.baselines.evm import EVM
from osnnd.study.baselines.neighbours import NN, TNN
from osnnd.study.baselines.one_vs_set import OneVsSet
from osnnd.study.baselines.posteriors import Logistic, PairwiseSVM, PlattSVM
from osnnd.study.baselines.svms import DBC, OneClassSVMs, OneVsAllSVM
from osnnd.study.splits import CannotRun
from osnnd.study.tuning import grid_search

__all__ = [
    "DBC",
    "EVM",
    "MAS",
    "NN",
    "PIOSVM",
    "PISVM",
    "TNN",
    "WSVM",
    "CannotRun",
    "Logistic",
    "OneClassSVMs",
    "OneVsAllSVM",
    "OneVsSet",
    "PairwiseSVM",
    "PlattSVM",
    "delta_from_openness",
    "grid_search",
]
