import numpy as np
import pytest
from sklearn.datasets import load_digits

from osnnd.core import OSNN, evaluate
from osnnd.core.calibration.holdout import hold_out
from osnnd.core.calibration.paper_search import normalised_accuracy, refine, simulate_open_set
from osnnd.core.gallery import Gallery
from osnnd.core.rules import make_rule
from osnnd.core.training import Training

RULE = make_rule("ratio", 0.8)


def test_the_four_levels_of_the_worked_example():
    known, unknown = np.array([0.2, 0.4, 0.62, 0.71]), np.array([0.68, 0.74, 0.9, 0.95, 0.99])
    score, grids = normalised_accuracy(known, 4, unknown, 0.5), []

    final = refine(lambda grid: grids.append(grid) or score(grid))

    winners = [grid.mean() for grid in grids[1:]] + [final]
    assert winners == pytest.approx([0.722222, 0.725309, 0.724966, 0.724928], abs=1e-6)
    assert score(np.array(winners)).tolist() == [0.9] * 4
    assert [len(grid) for grid in grids] == [10] * 4


def test_a_winner_is_kept_when_finer_grids_score_lower():
    peak = np.linspace(0.5, 1, 10)[3]

    assert refine(lambda grid: (grid == peak).astype(float)) == peak


@pytest.mark.parametrize(("slope", "edge"), [(1, 1.0), (-1, 0.5)])
def test_the_search_stays_between_a_half_and_one(slope, edge):
    assert refine(lambda grid: slope * grid) == edge


@pytest.mark.parametrize(("classes", "playing_known"), [(3, 2), (4, 2), (5, 3), (26, 13)])
def test_half_of_the_rows_of_half_of_the_classes_are_fitted(classes, playing_known):
    codes = np.arange(classes * 5) % classes

    known, fitting = simulate_open_set(codes, np.random.RandomState(0))

    assert known.sum() == playing_known
    assert np.bincount(codes[fitting], minlength=classes).tolist() == (3 * known).tolist()


def test_a_known_row_is_always_left_to_validate_on():
    codes = np.array([*range(9), 4])
    for seed in range(20):
        known, fitting = simulate_open_set(codes, np.random.RandomState(seed))
        assert known.sum() == 5
        assert known[codes[~fitting]].any()


def test_the_seed_settles_the_threshold_and_more_weight_on_known_raises_it():
    X, y = load_digits(return_X_y=True)
    low, middle, high = (OSNN(known_weight=w).fit(X, y).threshold_ for w in (0.1, 0.5, 0.9))

    assert low < middle < high
    assert OSNN().fit(X, y).threshold_ == middle != OSNN(random_state=1).fit(X, y).threshold_


def test_held_out_figures_foretell_those_on_fresh_rows_and_classes():
    random = np.random.default_rng(0)
    y = np.arange(12_000) % 200
    X = random.normal(size=(200, 12))[y] + random.normal(size=(12_000, 12)) * 0.55
    train = (y < 100) & (np.arange(12_000) < 6_000)
    fresh = evaluate(y[~train], OSNN(0.8).fit(X[train], y[train]).predict(X[~train]), range(100))

    held = hold_out(Training(Gallery(X[train], y[train], "euclidean")), RULE)

    assert 0.3 < fresh.aks < 0.9
    assert held.accuracies(RULE) == pytest.approx((fresh.aks, fresh.aus), abs=0.04)


@pytest.mark.parametrize(
    ("codes", "has_aks", "has_aus"),
    [
        (np.arange(19) % 3, False, False),
        (np.arange(20) % 3, True, True),
        (np.arange(40) % 2, True, False),
        (np.arange(40), False, True),
    ],
)
def test_a_held_out_figure_needs_twenty_samples(codes, has_aks, has_aus):
    rows = np.random.default_rng(0).normal(size=(len(codes), 3))

    held = hold_out(Training(Gallery(rows, codes, "euclidean")), RULE)

    assert [share is not None for share in held.accuracies(RULE)] == [has_aks, has_aus]
