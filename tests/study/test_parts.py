"""The numerical parts of the baselines, against worked values and independent solvers."""

import numpy as np
import pytest
from scipy.stats import weibull_min
from sklearn.linear_model import LogisticRegression

from osnnd.study import delta_from_openness
from osnnd.study.baselines.evm import greedy_cover
from osnnd.study.baselines.one_vs_set import least_risky_slab
from osnnd.study.baselines.posteriors import couple, fit_sigmoid
from osnnd.study.baselines.svms import carve
from osnnd.study.baselines.weibull import Tail, beyond, fit_weibull, within


def test_the_worked_tail_gives_the_worked_probabilities_of_inclusion():
    tail = Tail.of_lowest(np.array([0.6, 0.8, 0.9, 1, 1, 1.1]))

    assert (*tail.shape, *tail.scale) == pytest.approx((7.429, 1.274), abs=5e-4)
    assert within(tail.log_hazard(np.array([0, 0.6, 1]))) == pytest.approx(
        [0, 0.0347, 0.7149], abs=5e-5
    )


def test_a_tail_of_highest_scores_mirrors_one_of_lowest():
    tail = Tail.of_highest(-np.array([0.6, 0.8, 0.9, 1, 1, 1.1]))

    assert beyond(tail.log_hazard(np.array([-9, -1, -0.6]))) == pytest.approx(
        [0, 1 - 0.7149, 1 - 0.0347], abs=5e-5
    )


def test_many_weibulls_at_once_match_scipy_one_at_a_time():
    random = np.random.default_rng(0)
    values = 1 + random.exponential(size=(6, 20)) * np.logspace(-2, 3, 6)[:, None]
    values[2, :-1] = 1  # a cluster and one outlier, as margins give

    shapes, scales = fit_weibull(values)

    for row, shape, scale in zip(values, shapes[:, 0], scales[:, 0], strict=True):
        expected_shape, _, expected_scale = weibull_min.fit(row, floc=0)
        assert (shape, scale) == pytest.approx((expected_shape, expected_scale), rel=1e-3)


def test_a_constant_tail_is_a_step():
    tail = Tail.of_lowest(np.ones(5))

    assert within(tail.log_hazard(np.array([0.99, 1.01]))) == pytest.approx([0, 1])


def test_delta_is_half_of_the_openness():
    assert delta_from_openness(2, 3) == pytest.approx(0.0528, abs=5e-5)
    assert delta_from_openness(15, 15) == 0


@pytest.mark.parametrize(
    ("own", "rest", "cut"),
    [
        ([1, 2], [-1, 0.5], 0.75),
        ([-0.5, 2], [-3, -2], -1.25),
        ([-1, 3], [-5, 1], 2),  # -3 is as good, but further from 0
        ([1, 4], [-2, -1, 0, 2, 3], 0.5),  # by count it would be 3.5
    ],
)
def test_carving_takes_the_least_mean_error_rate(own, rest, cut):
    assert carve(np.array(own, float), np.array(rest, float)) == cut


def test_the_slab_closes_in_on_its_class():
    assert least_risky_slab(np.array([1.0, 2, 3]), np.array([-2.0, -1, 9])) == (1, 3)


def test_the_slab_widens_for_a_row_below_where_it_starts():
    assert least_risky_slab(np.array([-0.6, 1, 2, 3]), np.array([-4, -3, -0.5])) == (-0.6, 3)


@pytest.mark.parametrize("gap", [0.5, 50])
def test_the_sigmoid_is_a_logistic_regression_on_platts_targets(gap):
    random = np.random.default_rng(0)
    own, rest = random.normal(gap, size=8), random.normal(size=198)
    scores, targets = np.r_[own, rest], np.repeat([0.9, 0.005], [8, 198])
    model = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10).fit(
        np.tile(scores, 2)[:, None], np.repeat([1, 0], 206), np.r_[targets, 1 - targets]
    )

    assert fit_sigmoid(own, rest) == pytest.approx([*model.coef_[0], *model.intercept_], rel=1e-5)


def test_coupling_recovers_the_probabilities_behind_consistent_pairs():
    wins = np.array([[0.5 / 0.8, 0.5 / 0.7, 0.3 / 0.5]])

    assert couple(wins, 3)[0] == pytest.approx([0.5, 0.3, 0.2])


def test_the_greedy_cover_takes_the_widest_row_first():
    covers = np.array([[1, 0, 0, 0], [1, 1, 1, 0], [0, 1, 1, 0], [0, 0, 0, 0]], bool)

    assert greedy_cover(covers) == [1, 3]
