import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from osnnd.core import OSNN, ThresholdWarning

DIGITS, DIGIT = load_digits(return_X_y=True)


@pytest.mark.parametrize(
    ("scaler", "unit"), [(MinMaxScaler, 1), (StandardScaler, 1e3), (StandardScaler, 1e-3)]
)
def test_unknowns_that_missed_a_pipelines_scaler_are_left_out(scaler, unit):
    X, known = DIGITS * unit, DIGIT < 5
    pipeline = make_pipeline(scaler(), OSNN())
    without = pipeline.fit(X[known], DIGIT[known])[-1].threshold_

    with pytest.warns(ThresholdWarning, match="other units than X, so they are left out"):
        pipeline.fit(X[known], DIGIT[known], osnn__unknowns=X[~known])

    assert pipeline[-1].threshold_ == without


@pytest.mark.filterwarnings("error")
def test_unknowns_in_the_same_units_are_used():
    X, y = load_iris(return_X_y=True)
    unknowns = StandardScaler().fit(X[y < 2]).transform(X[y == 2])

    pipeline = make_pipeline(StandardScaler(), OSNN()).fit(
        X[y < 2], y[y < 2], osnn__unknowns=unknowns
    )

    assert pipeline[-1].threshold_source_ == "searched"


@pytest.mark.parametrize("member", [OSNN(0.5), make_pipeline(StandardScaler(), OSNN())])
def test_bagging_is_refused_unless_nothing_is_ever_rejected(member):
    X, y = DIGITS[:200], DIGIT[:200]

    with pytest.raises(ValueError, match="every stranger a class"):
        BaggingClassifier(member).fit(X, y)
    assert BaggingClassifier(OSNN(1.0), 2, random_state=0).fit(X, y).score(X, y) > 0.9
