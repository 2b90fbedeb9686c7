import pickle
from dataclasses import replace

import numpy as np
import pytest
from joblib import parallel_config
from joblib.parallel import BACKENDS
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import f1_score
from threadpoolctl import threadpool_limits

from osnnd.core import OSNN, evaluate
from osnnd.core.transforms import Scaling
from osnnd.study import PISVM, delta_from_openness
from osnnd.study.draws import StudySet
from osnnd.study.experiments import EXPERIMENTS, entries_for, plan
from osnnd.study.journal import JOURNAL, Journal
from osnnd.study.methods import BASELINES, Entry, Options
from osnnd.study.report.tables import significance_table
from osnnd.study.results import Result, means
from osnnd.study.runner import run_trials
from osnnd.study.scoring import score_answers, score_detections
from osnnd.study.significance import compare
from osnnd.study.trial import Trial

X, y = make_blobs(180, n_features=3, centers=6, cluster_std=2.0, random_state=0)
LABELS = list(map(str, y))
BLOBS = StudySet.of("blobs", X, LABELS, Scaling.learn(X, "minmax", "euclidean"))


def trials(methods="osnn evm", experiment="main", data=BLOBS, draws=2, known=4, **options):
    entries = entries_for(methods.split(), ["open"], "priors" in options)
    return plan(EXPERIMENTS[experiment], [data], entries, [known], draws, Options(**options))[0]


@pytest.fixture
def fresh(monkeypatch):
    """The methods that are really run, draw by draw."""
    ran, run = [], Trial.run
    monkeypatch.setattr(
        Trial, "run", lambda trial: ran.extend(e.method for e in trial.entries) or run(trial)
    )
    return ran


@pytest.mark.parametrize(
    ("method", "options", "settings"),
    [
        ("osnn", {"metric": "manhattan"}, {"metric": "manhattan"}),
        ("osnn-cv", {"target_aus": 0.5}, {"rule": "cv"}),
        ("osnn-max", {"max_distance": 0.1}, {"rule": "max", "max_distance": 0.1}),
        ("osnn-sweep", {"whiten": True}, {"threshold_search": "sweep", "whiten": True}),
        ("osnn-blend", {"target_aks": 0.5}, {"rule": "blend", "target_aks": 0.5}),
    ],
)
def test_a_result_is_the_estimators_score_on_the_draw(method, options, settings):
    data = StudySet.of("blobs", X, LABELS, BLOBS.scaling, groups=[str(i % 6) for i in range(180)])
    draw, scaled = data.draw(0, 4, 0), (X - X.min(axis=0)) / np.ptp(X, axis=0)
    osnn = OSNN(random_state=draw.seed, **{"threshold_search": "paper", **settings})
    osnn.fit(scaled[draw.training], y[draw.training], data.groups[draw.training])
    expected = evaluate(y[draw.testing], osnn.predict(scaled[draw.testing]), osnn.classes_)

    (result,) = run_trials(trials(method, data=data, draws=1, **options))

    assert (result.scores["aks"], result.scores["aus"]) == (expected.aks, expected.aus)


def test_a_method_scores_the_same_alone_and_in_company():
    together = run_trials(trials("tnn osnn evm"))

    assert [r for r in together if r.entry.method == "evm"] == run_trials(trials("evm"))


def test_a_method_that_cannot_run_says_so_and_the_rest_go_on():
    wsvm, osnn = means(run_trials(trials("w-svm osnn", train_rows=2)))

    assert (wsvm.draws, wsvm.scores["na"]) == (0, None)
    assert "3 training rows of each class" in wsvm.note
    assert osnn.draws == 2
    assert osnn.scores["na"] > 0.5


def test_only_baselines_are_held_to_the_baselines_rows():
    osnn, nn = run_trials(trials("osnn nn", draws=1, baseline_rows=20))

    assert (osnn.training_rows, osnn.note, nn.training_rows) == (60, "", 20)
    assert "--rival-rows" in nn.note


def test_a_resumed_study_runs_only_what_is_missing(tmp_path, fresh):
    run_trials(trials("osnn", draws=1), Journal(tmp_path))
    with (tmp_path / JOURNAL).open("a") as file:
        file.write('\n{"cut sho')

    resumed = run_trials(trials(), Journal(tmp_path))
    again = run_trials(trials(), Journal(tmp_path))

    assert fresh == ["osnn", "evm", "osnn", "evm"]
    assert resumed == again == run_trials(trials())


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"metric": "manhattan"},
        {"scale": "standard"},
        {"target_aks": 0.5},
        {"train_rows": 9},
        {"known": 3},
        {"experiment": "detection"},
        {"data": replace(BLOBS, vectors=np.where(X[5, 1] == X, 0, X))},
        {"data": replace(BLOBS, codes=np.roll(y, 1))},
        {"data": replace(BLOBS, scaling=None)},
        {"data": replace(BLOBS, groups=np.arange(180) % 5)},
        {"data": replace(BLOBS, trainable=np.arange(5))},
    ],
)
def test_results_from_other_data_or_options_are_never_reused(tmp_path, fresh, change):
    run_trials(trials("osnn", draws=1), Journal(tmp_path))
    run_trials(trials("osnn", draws=1, **change), Journal(tmp_path))

    assert fresh == ["osnn", "osnn"]


@pytest.mark.parametrize("streams", [True, False])
def test_trials_sent_to_any_back_end_give_the_same_results(streams):
    class Backend(BACKENDS["threading"]):
        supports_return_generator = streams

    with parallel_config(Backend()):
        parallel = run_trials(pickle.loads(pickle.dumps(trials("nn", draws=9))), jobs=2)

    assert parallel == run_trials(trials("nn", draws=9))


def test_ties_fall_the_same_way_however_many_threads_blas_has():
    images, digits = (part[:500] for part in load_digits(return_X_y=True))
    coarse = images // 6
    scaling = Scaling.learn(coarse, "minmax", "euclidean")
    tied = StudySet.of("digits", coarse, list(map(str, digits)), scaling)

    def results(threads):
        with threadpool_limits(threads):
            return [run_trials(trials("nn", data=tied, draws=3, known=known)) for known in (3, 6)]

    assert results(1) == results(2)


def test_unknown_classes_join_one_at_a_time_and_set_delta(monkeypatch):
    monkeypatch.setitem(BASELINES, "pi-svm", lambda **given: PISVM(C=2.0, gamma=8.0, **given))
    draw = BLOBS.draw(0, 3, 0)

    results = run_trials(trials("pi-svm", "openness", draws=1, known=3))

    assert [r.test_rows for r in results] == [45, 75, 105, 135]
    for count, result in enumerate(results):
        rows = draw.testing[np.isin(y[draw.testing], [*draw.known, *draw.unknown[:count]])]
        baseline = PISVM(C=2.0, gamma=8.0, delta=delta_from_openness(3, 3 + count))
        answers = baseline.fit(BLOBS.scaled(draw.training), y[draw.training]).predict(
            BLOBS.scaled(rows)
        )
        assert result.scores["accuracy"] == evaluate(y[rows], answers, draw.known).accuracy


def test_a_higher_lambda_rejects_less():
    lowest, *_, highest = means(run_trials(trials("osnn", "lambda")))

    assert (lowest.entry.variant, highest.entry.variant) == ("lambda=0.1", "lambda=0.9")
    assert lowest.scores["aks"] < highest.scores["aks"]
    assert lowest.scores["aus"] > highest.scores["aus"]


def test_with_no_simulated_unknowns_fewer_real_ones_are_rejected():
    _, none, one, two = means(run_trials(trials("osnn", "simulated", draws=4)))

    assert [m.entry.simulated_unknowns for m in (none, one, two)] == [0, 1, 2]
    assert none.scores["aus"] < min(one.scores["aus"], two.scores["aus"])


def test_the_usual_counts_are_the_published_ones():
    assert [EXPERIMENTS["intent"].known(n) for n in (150, 77)] == [[38, 75, 112], [19, 38, 58]]
    assert [EXPERIMENTS["openness"].known(n) for n in (26, 10)] == [[15], [6]]


def test_macro_f1_counts_unknown_as_one_more_class():
    truth, answers = np.random.default_rng(0).integers(-1, 3, (2, 99))

    expected = f1_score(truth, answers, average="macro")

    assert score_answers(truth, answers, 3)["macro_f1"] == pytest.approx(expected)


def test_detections_are_pooled_binary_decisions():
    accepted = np.array([[1, 1], [0, 0], [0, 1], [0, 0]], bool)

    scores = score_detections(np.array([0, 1, -1, -1]), accepted)

    assert scores == {"aks": 0.5, "aus": 0.5, "na": 0.5, "osfm_micro": 0.4, "accuracy": 5 / 8}


def scored(method, figures):
    return [
        Result(f"set {place % 2}", Entry(method), 3, 1, place // 2, {"na": na})
        for place, na in enumerate(figures)
    ]


def test_significance_is_pooled_over_sets_and_corrected_for_the_number_of_baselines():
    own, gaps = np.linspace(0.5, 0.9, 10), np.linspace(0.01, 0.1, 10)
    baselines = {"nn": -gaps, "evm": gaps, "svm": gaps * np.resize([1, -1], 10), "mas": 0}
    results = [r for name, gap in baselines.items() for r in scored(name, own + gap)[::-1]]

    found = compare([*results, *scored("osnn", own)], ["na"])

    assert [(c.baseline.method, c.pairs, c.mark) for c in found] == [
        ("nn", 10, "w"),
        ("evm", 10, "l"),
        ("svm", 10, "."),
        ("mas", 10, "."),
    ]
    assert found[0].p == pytest.approx(4 * 2 / 2**10)


def test_the_table_asks_for_as_many_draws_as_the_test_needs():
    def table(draws):
        own = np.linspace(0.5, 0.9, draws)
        return significance_table(compare(scored("osnn", own) + scored("nn", own / 2), ["na"]))

    assert "needs 6 draws" in table(5).caption
    assert table(6).rows == [("nn", "w")]
