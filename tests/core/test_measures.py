from dataclasses import asdict

import numpy as np
import pytest

from osnnd.core import Measures, confusion_matrix, evaluate, openness

WORKED = np.array([[8, 1, 0, 1], [0, 3, 1, 2], [0, 0, 4, 0], [2, 0, 4, 24]])


def test_the_worked_example():
    assert asdict(Measures.from_confusion(WORKED)) == pytest.approx(
        {
            "aks": 0.75,
            "mis": 0.10,
            "fu": 0.15,
            "aus": 0.80,
            "na": 0.775,
            "accuracy": 0.78,
            "osfm_macro": 0.712117,
            "osfm_micro": 0.697674,
            "known_truths": 20,
            "unknown_truths": 30,
        },
        abs=1e-6,
    )
    assert Measures.from_confusion(WORKED, known_weight=0.7).na == pytest.approx(0.765)


def test_labels_outside_the_classes_share_the_unknown_row_and_column():
    truth, answer = np.repeat(np.indices((4, 4)).reshape(2, -1), WORKED.ravel(), axis=1)
    y_true = ["ABC"[t] if t < 3 else f"stranger {i}" for i, t in enumerate(truth)]
    y_pred = [["A", "B", "C", None][a] for a in answer]

    assert confusion_matrix(y_true, y_pred, list("ABC")).tolist() == WORKED.tolist()
    assert evaluate(y_true, y_pred, list("ABC")) == Measures.from_confusion(WORKED)


def test_a_result_published_by_the_papers_first_author():
    # Letter with 3 known classes: 18,831 samples, 1,171 known, 1,168 right, none rejected.
    y_true = [0] * 1171 + [9] * (18_831 - 1171)
    y_pred = [0] * 1168 + [1] * (18_831 - 1168)

    measures = evaluate(y_true, y_pred, [0, 1, 2])

    assert (measures.na, measures.osfm_micro) == pytest.approx((0.498719, 0.116788), abs=1e-6)


def test_a_measure_without_samples_is_none():
    only_known = evaluate(["a"], ["a"], ["a", "b"])
    only_unknown = evaluate(["z"], [None], ["a", "b"])

    assert (only_known.aks, only_known.aus, only_known.na) == (1, None, None)
    assert (only_unknown.aks, only_unknown.mis, only_unknown.fu) == (None, None, None)
    assert (only_unknown.aus, only_unknown.osfm_micro) == (1, 0)
    assert set(asdict(evaluate([], [], ["a"])).values()) == {None, 0}


def test_both_formulas_of_openness():
    assert [openness(a, 26) for a in (3, 12)] == pytest.approx([0.6603, 0.3206], abs=1e-4)
    assert [openness(a, 26, "scheirer") for a in (3, 12)] == pytest.approx(
        [0.5451, 0.2053], abs=1e-4
    )
    with pytest.raises(ValueError, match="testing classes"):
        openness(5, 3)


def test_unequal_lists_are_refused():
    with pytest.raises(ValueError, match="equally long"):
        evaluate(["a"], ["a", "b"], ["a", "b"])
