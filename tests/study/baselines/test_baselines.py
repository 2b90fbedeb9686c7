import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import weibull_min
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.svm import SVC, OneClassSVM
from sklearn.utils.estimator_checks import check_estimator

from osnnd.core import evaluate
from osnnd.study import (
    EVM,
    MAS,
    NN,
    PIOSVM,
    PISVM,
    TNN,
    WSVM,
    CannotRun,
    OneClassSVMs,
    OneVsAllSVM,
    OneVsSet,
    grid_search,
)
from osnnd.study.baselines import machines
from osnnd.study.baselines.training_set import Space, TrainingSet, folds
from osnnd.study.methods import BASELINES

CORNERS = [[0, 0], [1, 0], [0, 1], [1, 1]]
X, y = make_blobs(120, centers=CORNERS, cluster_std=0.25, random_state=0)
APART, NAMES = make_blobs(80, centers=CORNERS, cluster_std=0.05, random_state=0)
QUERIES = np.random.default_rng(0).uniform(-0.5, 1.5, (60, 2))
FAR = [[30.0, -20.0]]
RBF = {"gamma": 2.0, "C": 4.0}


def quick(name, **options):
    """With a short grid."""
    baseline = BASELINES[name](**options)
    grids = {"gamma": (2.0, 8.0), "C": (1.0, 8.0), "nu": (0.05, 0.1)}
    return baseline.set_params(**{k: v for k, v in grids.items() if k in baseline.get_params()})


def survival(tail, values):
    shape, _, scale = weibull_min.fit(tail, floc=0)
    return weibull_min.sf(values, shape, scale=scale)


def inclusion(svm, own, support):
    size = int(1.5 * support) if 3 < int(1.5 * support) < len(own) else support
    lowest = np.sort(svm.decision_function(own))[:size]
    return survival(lowest[-1] + 1 - lowest, lowest[-1] + 1 - svm.decision_function(QUERIES))


def test_scores_match_the_definitions_worked_with_plain_sklearn_and_scipy():
    binary = SVC(**RBF).fit(X, y == 1)
    gate = OneClassSVM(gamma=2.0, nu=0.5).fit(X[y == 1])
    highest = np.sort(binary.decision_function(X[y != 1]))[-int(1.5 * binary.n_support_[0] / 3) :]
    p_in = inclusion(binary, X[y == 1], binary.n_support_[1])
    p_gate = inclusion(gate, X[y == 1], len(gate.support_))
    p_out = 1 - survival(
        highest - highest[0] + 1, binary.decision_function(QUERIES) - highest[0] + 1
    )

    for baseline, expected in [
        (OneVsAllSVM(**RBF), binary.decision_function(QUERIES)),
        (OneClassSVMs(gamma=2.0), gate.decision_function(QUERIES)),
        (PISVM(**RBF, delta=0.1), p_in),
        (PIOSVM(gamma=2.0, nu=0.5, delta=0.1), p_gate),
        (MAS(**RBF, delta=0.1), p_out),
        (WSVM(**RBF, delta=0.1), (p_gate > 0.001) * p_in * p_out),
    ]:
        assert baseline.fit(X, y).class_scores(QUERIES)[:, 1] == pytest.approx(expected, abs=2e-3)


def test_evm_scores_the_mean_of_its_four_best_rows():
    probabilities = []
    for row in X[y == 1]:
        margins = np.sort(cdist([row], X[y != 1])[0])[:10] / 2
        edge = margins[-1] + 1
        probabilities.append(1 - survival(edge - margins, edge - cdist([row], QUERIES)[0]))

    scores = EVM(tail=10, delta=0.1).fit(X, y).class_scores(QUERIES)

    assert scores[:, 1] == pytest.approx(np.sort(probabilities, axis=0)[-4:].mean(axis=0), abs=1e-3)


def test_evm_with_a_cover_keeps_fewer_rows_and_still_names_its_own():
    whole, reduced = (EVM(tail=10, delta=0.5, cover=c).fit(X, y) for c in (None, 0.5))

    assert not np.allclose(whole.class_scores(X), reduced.class_scores(X))
    assert (EVM(tail=10, delta=0.5, cover=0.5).fit(APART, NAMES).predict(APART) == NAMES).all()


@pytest.mark.parametrize("search", ["open", "closed"])
@pytest.mark.parametrize("name", BASELINES)
def test_each_baseline_names_its_classes_after_cloning_and_pickling(name, search):
    labels = np.array(["ant", "bee", "cat", "dog"])[NAMES]
    baseline = pickle.loads(pickle.dumps(clone(quick(name, search=search)).fit(APART, labels)))

    answers = baseline.predict(APART)

    assert set(answers) <= {*labels, "unknown"}
    assert (answers == labels).mean() > 0.6


@pytest.mark.parametrize("name", ["tnn", "tnn-ext", "ocsvm", "w-svm", "pi-svm", "pi-osvm", "evm"])
def test_bounded_baselines_reject_what_is_far_away(name):
    assert quick(name, unknown_label=99).fit(APART, NAMES).predict(FAR).tolist() == [99]


def test_the_shared_interface_meets_sklearns_contract():
    failing = {"check_classifiers_classes": "-1 is the unknown label, as in OSNN"}

    check_estimator(NN(), expected_failed_checks=failing, on_skip=None)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_nn_is_sklearns_nearest_neighbour(metric):
    expected = KNeighborsClassifier(1, metric=metric).fit(X, y).predict(QUERIES)

    assert (NN(metric=metric).fit(X, y).predict(QUERIES) == expected).all()


def test_a_large_offset_does_not_blur_distances():
    assert NN().fit([[1e9], [1e9 + 4]], ["a", "b"]).predict([[1e9 + 1], [1e9 + 3]]).tolist() == [
        "a",
        "b",
    ]


def test_a_zero_vector_under_cosine_is_refused_to_learn_and_unknown_to_name():
    assert NN(metric="cosine").fit([[1, 0], [0, 1]], [0, 1]).predict([[0, 0]]).tolist() == [-1]
    with pytest.raises(ValueError, match="zero vector in row 1"):
        NN(metric="cosine").fit([[1, 0], [0, 0]], [0, 1])


@pytest.mark.parametrize("per_class", [True, False])
def test_tnn_accepts_up_to_its_radius(per_class):
    baseline = TNN(radius=1.0, per_class=per_class).fit([[0], [4]], ["a", "b"])

    assert baseline.predict([[1], [1.5], [3.5], [6]]).tolist() == ["a", "unknown", "b", "unknown"]


def test_a_closed_set_search_takes_the_smallest_best_radius():
    rows, labels = np.r_[0:5, 100:105][:, None], np.repeat([0, 1], 5)

    baseline = TNN(radius=(50, 0.5, 1.5, 9), per_class=False, search="closed").fit(rows, labels)

    assert baseline.threshold_ == -1.5


def test_an_internal_search_gives_each_class_its_own_radius():
    rows, labels = np.r_[0:5, 100:150:10][:, None], np.repeat([0, 1], 5)

    baseline = TNN(radius=(0.5, 1.5, 15), search="closed").fit(rows, labels)

    assert baseline.settings_ == [{"radius": 1.5}, {"radius": 15}]


def test_the_slab_rejects_behind_its_class_until_pressed_outwards():
    rows, labels = np.r_[0:5, 10:15][:, None], np.repeat([0, 1], 5)
    queries = [[12], [15], [9]]

    def answers(**pressures):
        return OneVsSet(C=1.0, **pressures).fit(rows, labels).predict(queries).tolist()

    assert answers() == [1, -1, -1]
    assert answers(far_pressure=1.0) == [1, 1, -1]
    assert answers(near_pressure=1.0) == [1, -1, 1]


def test_priors_weigh_scores_and_equal_ones_change_nothing():
    def scores(priors):
        return PISVM(**RBF, delta=0.1, priors=priors).fit(X, y).class_scores(QUERIES)

    assert scores(dict.fromkeys(range(4), 7)) == pytest.approx(scores(None))
    assert scores({0: 5, 1: 1, 2: 1, 3: 1, 9: 50}) == pytest.approx(
        scores(None) * [2.5, 0.5, 0.5, 0.5]
    )
    with pytest.raises(ValueError, match="Class 3 has no prior"):
        scores({0: 1, 1: 1, 2: 1})


@pytest.mark.parametrize(
    ("baseline", "classes", "rows", "reason"),
    [
        (WSVM(**RBF, delta=0.1), 4, 2, "3 training rows of each class"),
        (WSVM(), 4, 4, "once the search has held some out"),
        (EVM(), 2, 9, "needs 3 classes"),
        (EVM(), 4, 1, "2 training rows"),
        (EVM(search="closed"), 4, 1, "2 training rows"),
    ],
)
def test_a_baseline_says_why_it_cannot_run(baseline, classes, rows, reason):
    with pytest.raises(CannotRun, match=reason):
        baseline.fit(X[: classes * rows], np.repeat(range(classes), rows))


def test_baselines_on_one_sample_share_machines_and_answer_as_if_alone(monkeypatch):
    alone = quick("pi-svm").fit(X, y)
    sample, fits = TrainingSet.of(X, y, Space("euclidean"), None), []
    quick("svm-ext").fit_training_set(sample)
    solver = machines.solver
    monkeypatch.setattr(machines, "solver", lambda rows, C: fits.append(rows) or solver(rows, C))

    second = quick("pi-svm").fit_training_set(sample)

    assert set(fits) <= {len(X)}  # none for the search
    assert np.array_equal(second.class_scores(QUERIES), alone.class_scores(QUERIES))


def test_a_machine_is_reused_for_a_larger_cost_only_if_no_weight_was_at_its_bound():
    fold = folds(TrainingSet.of(APART, NAMES, Space("euclidean"), None), "closed", 0)[0].sample

    bounded, free, reused = (machines.one_vs_all(fold, 0, 2.0, C) for C in (0.01, 100, 1e4))

    assert reused is free is not bounded
    expected = SVC(gamma=2.0, C=1e4).fit(fold.points, fold.codes == 0)
    assert reused.decide(fold.own_queries) == pytest.approx(
        expected.decision_function(fold.points), abs=5e-3
    )


@pytest.mark.parametrize("search", ["open", "closed"])
def test_the_built_in_search_chooses_as_the_general_one_does(search):
    grid = {"tail": [5, 40], "delta": [0.9, 0.3, 0.03, 0.003]}

    general = grid_search(EVM(), grid, search).fit(X, y)
    built_in = EVM(search=search, **grid).fit(X, y)

    assert general.best_params_ == {**built_in.settings_, "delta": built_in.threshold_}


@pytest.mark.filterwarnings("ignore:Outlier label")
def test_the_open_set_search_teaches_any_estimator_to_reject():
    estimator, grid = RadiusNeighborsClassifier(weights="distance", outlier_label=-1), [5, 0.3]
    known = NAMES != 3

    def na(search):
        tuned = grid_search(estimator, {"radius": grid}, search).fit(APART[known], NAMES[known])
        return evaluate(NAMES, tuned.predict(APART), tuned.classes_).na

    assert (na("open"), na("closed")) == (1.0, 0.5)
