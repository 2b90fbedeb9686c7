import numpy as np
import pytest
from sklearn.datasets import load_digits

from osnnd.core import OSNN, ThresholdWarning, evaluate
from tests.support import shared_file

pytestmark = pytest.mark.filterwarnings("ignore:The threshold was not searched")
DIGITS, DIGIT = load_digits(return_X_y=True)


def clusters(classes, rows, spread):
    """Equally far apart, so that a held-out class has a ratio near 1."""
    y = np.arange(classes * rows) % classes
    return np.eye(32)[y] + np.random.default_rng(0).normal(size=(len(y), 32)) * spread, y


def few_shot(clf, clean, met, y, classes, draws=30):
    """Mean AKS and AUS with four rows a class."""
    random, figures = np.random.default_rng(0), []
    for _ in range(draws):
        known = random.choice(np.unique(y), classes, replace=False)
        rows = np.concatenate([random.permutation(np.flatnonzero(y == c))[:4] for c in known])
        rest = np.setdiff1d(np.arange(len(y)), rows)[:600]
        measures = evaluate(y[rest], clf.fit(clean[rows], y[rows]).predict(met[rest]), known)
        figures.append((measures.aks, measures.aus))
    return np.mean(figures, axis=0)


@pytest.mark.parametrize(
    ("rows", "spread", "threshold"), [(4, 0.01, 0.72), (9, 0.5, 0.8), (1, 0, 0.8)]
)
def test_with_two_classes_the_threshold_follows_the_rows(rows, spread, threshold):
    with pytest.warns(ThresholdWarning, match=f"Using {threshold}, as estimated"):
        clf = OSNN().fit(*clusters(2, rows, spread))

    assert (clf.threshold_, clf.threshold_source_) == (threshold, "estimated")


@pytest.mark.parametrize("rows", [4, 50])
@pytest.mark.parametrize("options", [{}, {"threshold_search": "sweep"}, {"rule": "auto"}])
def test_a_search_on_clean_rows_does_not_hug_them(options, rows):
    clf = OSNN(**options).fit(*clusters(3, rows, 0.01))

    assert (clf.threshold_, clf.threshold_source_) == (0.76, "searched")


def test_the_papers_trial_stands_when_it_is_asked_for_or_has_many_rows():
    plain = OSNN(threshold_search="paper")

    assert plain.fit(*clusters(3, 4, 0.01)).threshold_ != 0.76
    assert plain.fit(DIGITS, DIGIT).threshold_ == OSNN().fit(DIGITS, DIGIT).threshold_


def test_a_search_on_few_rows_stands_where_the_estimate_would_name_strangers():
    random, y = np.random.default_rng(0), np.arange(48) % 8
    in_a_plane = random.normal(size=(8, 2))[y] + random.normal(size=(48, 2)) / 100

    default, plain = (OSNN(threshold_search=s).fit(in_a_plane, y) for s in ("auto", "paper"))

    assert default.threshold_ == plain.threshold_ < 0.6


@pytest.mark.parametrize("classes", [2, 3, 6])
def test_on_few_digits_the_default_does_as_well_as_a_fixed_threshold(classes):
    default, fixed = (few_shot(c, DIGITS, DIGITS, DIGIT, classes) for c in (OSNN(), OSNN(0.8)))

    assert default.mean() > fixed.mean() - 0.02


@pytest.mark.parametrize("classes", [2, 3, 4, 6])
def test_few_faces_turn_strangers_away_and_know_their_own_poor_frames(classes):
    clean, poor = (np.load(shared_file(f"data/{name}-dlib.npz")) for name in ("orl", "orl-door"))
    X, y = clean["X"], clean["y"]

    assert (few_shot(OSNN(), X, X, y, classes) >= (0.98, 0.97)).all()
    assert (few_shot(OSNN(), X, poor["X"], y, classes) >= (0.85, 0.97)).all()
