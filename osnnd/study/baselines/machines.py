"""The support vector machines of one class, fitted once however many methods ask for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.svm import SVC, OneClassSVM

from osnnd.core.types import Floats, Ints
from osnnd.study.baselines.training_set import Expansion, TrainingSet, memoised

COSTS = tuple(2.0**power for power in range(-5, 16, 2))
GAMMAS = tuple(2.0**power for power in range(-15, 4, 2))
NUS = (0.01, 0.05, 0.1, 0.25, 0.5)

_STEPS_A_ROW = 100  # a large C on classes that overlap would otherwise take minutes


@dataclass(frozen=True, eq=False)
class Machine:
    """A decision function that is positive for its class, and its sorted training scores."""

    decide: Expansion
    own_scores: Floats
    rest_scores: Floats

    @property
    def own_support(self) -> int:
        return int((self.decide.weights > 0).sum())

    @property
    def rest_support(self) -> int:
        return int((self.decide.weights < 0).sum())


def solver(rows: int, C: float, **options: Any) -> SVC:
    return SVC(kernel="precomputed", C=C, max_iter=_STEPS_A_ROW * rows, **options)


@memoised
def one_vs_all(sample: TrainingSet, code: int, gamma: float | None, C: float) -> Machine:
    """The class against all others. No gamma means the linear kernel."""
    # Once no weight is held back by C, a larger C has the same optimum. The solver's result could
    # still differ within its tolerance, so only searches, which all go in one order, rely on it.
    unbounded: Machine | None = sample.cache.get(key := ("unbounded", code, gamma))
    if unbounded and np.abs(unbounded.decide.weights).max() < C:
        return unbounded
    svm = solver(len(sample.codes), C).fit(sample.own_queries.kernel(gamma), sample.codes == code)
    machine = _machine(sample, code, gamma, svm, svm.support_)
    if sample.is_fold and not svm.fit_status_ and np.abs(machine.decide.weights).max() < C:
        sample.cache[key] = machine
    return machine


@memoised
def one_class(sample: TrainingSet, code: int, gamma: float, nu: float) -> Machine:
    """The class alone."""
    rows = sample.members[code]
    kernel = sample.own_queries.kernel(gamma, rows)[:, rows]
    svm = OneClassSVM(kernel="precomputed", nu=nu).fit(kernel)
    return _machine(sample, code, gamma, svm, rows[svm.support_])


def _machine(
    sample: TrainingSet, code: int, gamma: float | None, svm: Any, support: Ints
) -> Machine:
    decide = Expansion(gamma, support, svm.dual_coef_[0], float(svm.intercept_[0]))
    scores = decide.weights @ sample.own_queries.kernel(gamma, support) + decide.bias
    is_own = sample.codes == code
    return Machine(decide, np.sort(scores[is_own]), np.sort(scores[~is_own]))
