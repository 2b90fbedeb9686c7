import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

from osnnd.core import OSNN, ThresholdWarning, evaluate
from osnnd.core.calibration.paper_search import simulate_open_set
from osnnd.core.calibration.sweep import threshold_for_aks, threshold_for_aus
from osnnd.core.transforms import Whitening


def blobs(rows, classes, spread=0.6, dim=8, seed=0):
    random, y = np.random.default_rng(seed), np.arange(rows) % classes
    return random.normal(size=(classes, dim))[y] + random.normal(size=(rows, dim)) * spread, y


def held_out_na(X, y, units, power, thresholds):
    """Every row as known and as unknown, written out from the distance matrix."""
    distances = np.where(units[:, None] == units, np.inf, cdist(X, X))
    by_class = np.stack([distances[:, y == c].min(axis=1) for c in np.unique(y)], axis=1)
    known, right = np.sort(by_class, axis=1), by_class.argmin(axis=1) == y
    by_class[np.arange(len(y)), y] = np.inf
    unknown = np.sort(by_class, axis=1)
    known, unknown = (d[:, 0] / d[:, 1] ** power for d in (known, unknown))
    return [np.mean(right & (known <= t)) / 2 + np.mean(unknown > t) / 2 for t in thresholds]


@pytest.mark.parametrize("groups", [None, np.arange(120) // 12])
@pytest.mark.parametrize(("rule", "power"), [("ratio", 1), ("blend", 0.5)])
def test_no_threshold_beats_the_sweeps(rule, power, groups):
    X, y = blobs(120, 4)
    units = np.arange(120) if groups is None else groups

    swept = OSNN(rule=rule, threshold_search="sweep").fit(X, y, groups).threshold_

    own, *others = held_out_na(X, y, units, power, [swept, *np.linspace(0, 3, 6_000)])
    assert own == pytest.approx(max(others), abs=1e-12)


def test_the_seed_moves_the_papers_threshold_but_not_the_sweeps():
    X, y = blobs(9, 3, spread=0.5)
    paper, sweep = (
        [OSNN(threshold_search=search, random_state=seed).fit(X, y).threshold_ for seed in range(9)]
        for search in ("paper", "sweep")
    )

    assert np.ptp(paper) > 0.05
    assert np.ptp(sweep) == 0


@pytest.mark.parametrize("search", ["paper", "sweep"])
def test_near_copies_make_the_threshold_too_tight_unless_their_groups_are_given(search):
    X, y = blobs(800, 8, spread=0.4)
    frames = np.repeat(X[:160], 5, axis=0) + np.random.default_rng(0).normal(size=(800, 8)) / 100
    labels, videos = np.repeat(y[:160], 5), np.arange(800) // 5

    blind, told = (OSNN(threshold_search=search).fit(frames, labels, g) for g in (None, videos))

    assert told.score(X[160:], y[160:]) > blind.score(X[160:], y[160:]) + 0.03


def test_the_papers_trial_keeps_a_speaker_on_one_side():
    codes, speakers = np.arange(120) % 4, np.arange(120) // 20

    known, fitted = simulate_open_set(codes, np.random.RandomState(0), speakers)

    assert len(set(speakers[fitted])) == 3
    assert not set(speakers[fitted]) & set(speakers[known[codes] & ~fitted])


def test_with_one_group_a_class_no_search_can_run():
    X, y = blobs(30, 3)

    with pytest.warns(ThresholdWarning, match="one group a class"):
        assert OSNN().fit(X, y, groups=y).threshold_ == 0.8
    with pytest.raises(ValueError, match="each of 30 rows"):
        OSNN().fit(X, y, groups=[1, 2])


def test_a_target_is_missed_in_about_one_sample_in_ten():
    samples = np.random.default_rng(0).random((400, 500))  # so a threshold is its own true share

    aus = np.array([1 - threshold_for_aus(sample, np.arange(500), 0.9) for sample in samples])
    aks = np.array([threshold_for_aks(sample, np.arange(500), 0.9) for sample in samples])

    assert [np.mean(aus < 0.9), np.mean(aks < 0.9)] == pytest.approx([0.09, 0.09], abs=0.04)


def test_the_margin_widens_where_whole_classes_err_together():
    random, classes = np.random.default_rng(0), np.arange(3_000) % 30
    samples = random.random((200, 30))[:, classes]  # 3,000 rows, but only 30 draws

    blind, told = (
        np.mean([1 - threshold_for_aus(sample, units, 0.8) < 0.8 for sample in samples])
        for units in (np.arange(3_000), classes)
    )

    assert told < 0.15 < 0.35 < blind


@pytest.mark.parametrize("rule", ["ratio", "blend", "relative", "medmin"])
@pytest.mark.parametrize("side", ["aks", "aus"])
def test_a_target_holds_on_fresh_rows_and_classes(side, rule):
    X, y = blobs(8_000, 200, spread=0.5, dim=16)
    train = (y < 100) & (np.arange(8_000) < 4_000)

    clf = OSNN(rule=rule, **{f"target_{side}": 0.9}).fit(X[train], y[train])

    fresh = evaluate(y[~train], clf.predict(X[~train]), clf.classes_)
    assert getattr(fresh, side) == pytest.approx(0.91, abs=0.03)


@pytest.mark.parametrize(
    ("options", "classes", "complaint"),
    [
        ({"target_aks": 0.99}, 4, "reach only"),
        ({"target_aus": 0.99, "rule": "max"}, 4, "even at 0"),
        ({"target_aus": 0.9}, 2, "none is left to play unknown"),
        ({"target_aus": 0.9, "target_aks": 0.9}, 4, "only one"),
        ({"target_aus": 0.9, "threshold": 0.5}, 4, "only one"),
        ({"target_aus": 1}, 4, "below 1"),
        ({"rule": "auto", "threshold": 0.5}, 4, "Name the rule"),
        ({"max_distance": -1}, 4, "max_distance"),
        ({"max_distance": 1, "target_aks": 0.5}, 1, "Give 'auto'"),
    ],
)
def test_what_cannot_be_had_is_refused_with_the_reason(options, classes, complaint):
    with pytest.raises(ValueError, match=complaint):
        OSNN(**options).fit(*blobs(400, classes, spread=2))


@pytest.mark.parametrize("side", ["aks", "aus"])
def test_a_target_is_refused_until_there_are_rows_enough_to_vouch_for_it(side):
    clf = OSNN(**{f"target_{side}": 0.99})

    with pytest.raises(ValueError, match=r"takes 230 rows.*only 229.*Add 1 more"):
        clf.fit(*blobs(229, 3, spread=0.2))
    assert clf.fit(*blobs(230, 3, spread=0.2)).threshold_source_ == "searched"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("classes", "gate"), [(1, "auto"), (2, None), (4, None)])
def test_real_unknowns_set_the_threshold(classes, gate):
    X, y = blobs(400, classes, spread=0.3)
    examples, fresh = X[:2].mean(axis=0) + np.random.default_rng(1).normal(size=(2, 1_000, 8)) / 2

    clf = OSNN(target_aus=0.8, max_distance=gate).fit(X, y, unknowns=examples)

    assert np.mean(clf.predict(fresh) == -1) == pytest.approx(0.82, abs=0.04)


def stretched(rows, classes):
    """Classes that all vary widely along one slanted direction."""
    X, y = blobs(rows, classes, spread=0.25)
    return X + np.random.default_rng(1).normal(size=(rows, 1)) * 30, y


def test_auto_whitens_where_that_helps_and_says_why():
    X, y = stretched(3_000, 20)
    train = (y < 10) & (np.arange(3_000) < 300)
    paper, auto = (OSNN(rule=rule).fit(X[train], y[train]) for rule in ("ratio", "auto"))

    papers, autos = (
        evaluate(y[~train], c.predict(X[~train]), c.classes_).na for c in (paper, auto)
    )

    assert (auto.whiten_, auto.threshold_search_) == (True, "sweep")
    assert auto.choice_.startswith(f"Chose the {auto.rule_} rule with the sweep and whitening: NA")
    assert autos > papers + 0.03


@pytest.mark.filterwarnings("ignore::osnnd.core.ThresholdWarning")
@pytest.mark.parametrize(
    ("rows", "classes", "spread", "reason"),
    [(9, 3, 0.6, "too few"), (60, 2, 0.6, "two classes"), (200, 10, 1e-3, "standard error")],
)
def test_auto_keeps_the_papers_rule_when_the_evidence_is_thin(rows, classes, spread, reason):
    X, y = blobs(rows, classes, spread, dim=64)

    auto = OSNN(rule="auto").fit(X, y)

    assert (auto.rule_, auto.threshold_search_, auto.whiten_) == ("ratio", "paper", False)
    assert auto.threshold_ == OSNN().fit(X, y).threshold_
    assert reason in auto.choice_


def test_whitening_is_not_judged_on_the_rows_that_it_was_learnt_from():
    X, y = blobs(2_000, 40, spread=1.2, dim=300)
    train = (y < 20) & (np.arange(2_000) < 200)  # five rows a class, far fewer than features

    clf = OSNN(rule="blend", whiten=True).fit(X[train], y[train])

    assert evaluate(y[~train], clf.predict(X[~train]), clf.classes_).aks > 0.85


@pytest.mark.parametrize("dim", [3, 64, 700])
def test_whitening_is_exact_in_any_batch_and_order_of_summing(dim):
    X, y = blobs(150, 3, dim=dim)
    X = X * np.geomspace(1e-3, 1e3, dim) + 1e6
    whitening, order = Whitening.learn(X, y, "euclidean"), np.arange(dim)[::-1]
    backwards = Whitening(whitening.centre[order], whitening.matrix[order])

    together = whitening.apply(X)

    assert np.array_equal(together, [whitening.apply(row[None])[0] for row in X])
    assert np.array_equal(together, backwards.apply(X[:, order]))
    assert together == pytest.approx((X - whitening.centre) @ whitening.matrix, abs=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rule", ["blend", "relative", "auto"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_the_unit_of_the_features_changes_no_answer(rule, metric):
    X, y = (part[:400] for part in load_digits(return_X_y=True))
    usual, *extremes = (
        OSNN(metric=metric, rule=rule, whiten=True).fit(X[::2] * unit, y[::2]).predict(X * unit)
        for unit in (1, 2.0**600, 2.0**-600)
    )

    assert all(np.array_equal(usual, extreme) for extreme in extremes)
