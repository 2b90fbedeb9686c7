import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from osnnd.core import OSNN
from osnnd.core.rules import RULES
from osnnd.core.types import METRICS
from osnnd.errors import Refused
from osnnd.model import FitOptions, fit, load, save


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

    assert model.header.threshold == reference[-1].threshold_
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

    assert [m.header.threshold_source for m, _ in (given, searched, default)] == [
        "given",
        "searched",
        "estimated",
    ]
    assert (given[0].header.threshold, default[0].header.threshold) == (0, 0.8)
    assert "not searched" in default[1][0]


@pytest.mark.parametrize(
    ("dim", "name", "embedder", "limit"),
    [(65_537, "a", "e", "65,536"), (1, "a" * 1025, "e", "1,024"), (1, "a", "e" * 257, "256")],
)
def test_a_model_that_no_message_could_reach_is_refused(dim, name, embedder, limit):
    with pytest.raises(Refused, match=limit):
        fit(np.eye(2, dim), [name, "b"], FitOptions(embedder=embedder))


@pytest.mark.filterwarnings("error")
@given(
    seed=st.integers(0, 2**32),
    rows=st.sampled_from([1, 2, 3, 9, 50]),
    classes=st.integers(1, 4),
    groups=st.sampled_from([None, 1, 2, 7]),
    unknowns=st.sampled_from([None, 1, 30]),
    unit=st.sampled_from([0, 1, 1e-300, 1e300]),
    wish=st.sampled_from([{}, {"target_aks": 0.3}, {"target_aus": 0.5}, {"threshold": 0.5}]),
    options=st.fixed_dictionaries(
        {
            "rule": st.sampled_from([*RULES, "auto"]),
            "metric": st.sampled_from(METRICS),
            "scale": st.sampled_from(["none", "standard", "whiten"]),
            "threshold_search": st.sampled_from(["paper", "sweep"]),
            "max_distance": st.sampled_from([None, "auto", 2.0]),
        }
    ),
)
def test_any_options_on_any_rows_give_a_sound_model_or_a_remedy(
    tmp_path, seed, rows, classes, groups, unknowns, unit, wish, options
):
    random = np.random.default_rng(seed)
    X, strangers = np.split(random.integers(1, 4, (rows + 30, 2)) * float(unit), [rows])
    labels = random.integers(0, classes, rows).astype(str).tolist()
    extras = {
        "groups": groups and random.integers(0, groups, rows),
        "unknowns": unknowns and strangers[:unknowns],
    }
    try:
        model, _ = fit(X, labels, FitOptions(**options, **wish), **extras)
    except Refused as refusal:
        advice = refusal.message
    else:
        save(model, tmp_path / "m.osnn")
        loaded, advice = load(tmp_path / "m.osnn"), None
        found = loaded.search(X)
        assert loaded.answer(found) == model.answer(model.search(X))
        json.dumps([loaded.summary(), loaded.answer(found)], allow_nan=False)

    assert advice is None or re.search(r"\. (Add|Ask|Give|Name|Remove) ", advice)


def with_wide_column(informative):
    """Three classes that show in four narrow columns, or else only in the wide one."""
    random, y = np.random.default_rng(0), np.arange(150) % 3
    X = random.normal(size=(150, 5)) * [1, 1, 1, 1, 100]
    X += np.eye(3, 5)[y] * 8 if informative == "narrow" else np.outer(y, [0, 0, 0, 0, 2_000])
    return X, y.astype(str).tolist()


@pytest.mark.parametrize(
    ("data", "options", "scaled"),
    [
        (labelled(load_wine), {}, True),
        (labelled(load_wine), {"scale": "none"}, False),
        (labelled(load_wine), {"max_distance": 50.0}, False),
        (labelled(load_wine), {"rule": "blend", "threshold": 3.0}, False),
        (labelled(load_iris), {}, False),
        (with_wide_column("narrow"), {}, True),
        (with_wide_column("wide"), {}, False),
    ],
)
def test_a_table_is_scaled_unasked_only_where_held_out_rows_gain(data, options, scaled):
    model, _ = fit(*data, FitOptions(**options))

    assert (model.scaling is not None) == scaled
