import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from osnnd.core import OSNN
from osnnd.errors import Refused
from osnnd.model import FitOptions, fit


def labelled(loader):
    X, y = loader(return_X_y=True)
    return X, [str(label) for label in y]


@pytest.mark.parametrize(
    ("scale", "scaler"),
    [("none", None), ("minmax", MinMaxScaler()), ("standard", StandardScaler())],
)
def test_a_model_answers_as_the_estimator_behind_a_scaler(scale, scaler):
    X, y = labelled(load_digits)
    reference = make_pipeline(scaler, OSNN(unknown_label=None)).fit(X[::2], y[::2])

    model, _ = fit(X[::2], y[::2], FitOptions(scale=scale))
    answers = model.answer(model.search(X[1::2]))

    assert model.about.threshold == reference[-1].threshold_
    assert answers.labels == reference.predict(X[1::2]).tolist()


def test_the_same_numbers_give_the_same_id_in_any_type():
    X, y = labelled(load_digits)

    assert len({fit(X.astype(kind), y)[0].id for kind in ("u1", "i8", "f2", "f4", ">f8")}) == 1
    assert fit(X, y, FitOptions(seed=1))[0].id != fit(X, y)[0].id


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_standard_scaling_takes_extreme_values(factor):
    X, y = labelled(load_wine)
    usual, extreme = (fit(X * f, y, FitOptions(scale="standard"))[0] for f in (1, factor))

    assert extreme.search(X * factor * 1.01).ratio == pytest.approx(usual.search(X * 1.01).ratio)


@pytest.mark.parametrize(
    ("loader", "scale", "warned"),
    [
        (load_wine, "none", True),
        (load_wine, "standard", False),
        (load_digits, "none", False),
        (load_iris, "none", False),
    ],
)
def test_lopsided_columns_get_a_warning(loader, scale, warned):
    _, warnings = fit(*labelled(loader), FitOptions(scale=scale))

    assert any("--scale" in warning for warning in warnings) == warned


def test_the_origin_of_the_threshold_is_recorded():
    rows = np.arange(6.0)[:, None]
    given, searched, default = (
        fit(rows, list(labels), FitOptions(threshold))
        for labels, threshold in [("aabbcc", 0.0), ("aabbcc", None), ("aaabbb", None)]
    )

    assert [m.about.threshold_source for m, _ in (given, searched, default)] == [
        "given",
        "searched",
        "default",
    ]
    assert (given[0].about.threshold, default[0].about.threshold) == (0, 0.8)
    assert "not searched" in default[1][0]


@pytest.mark.parametrize(
    ("dim", "name", "embedder", "limit"),
    [(65_537, "a", "e", "65,536"), (1, "a" * 1025, "e", "1,024"), (1, "a", "e" * 257, "256")],
)
def test_a_model_that_no_message_could_reach_is_refused(dim, name, embedder, limit):
    with pytest.raises(Refused, match=limit):
        fit(np.eye(2, dim), [name, "b"], FitOptions(embedder=embedder))
