"""A rule that is only listed in `RULES` works everywhere, with the numbers that it learns."""

from dataclasses import replace

import numpy as np
import pytest

from osnnd.core import OSNN
from osnnd.core.rules import RULES, Rule
from osnnd.engine.feedback.answerers import Answerer
from osnnd.engine.feedback.explanation import explanation
from osnnd.engine.feedback.ring import RECORD
from osnnd.model import FitOptions, edits, fit, load, save
from osnnd.model.header import Header

X = np.array([[0.0], [1], [100], [102], [104], [200], [204], [208], [212]])
LABELS = list("aabbbcccc")


class SizeRule(Rule):
    """The score is the distance, over the class's size and over the longest usual distance."""

    learns_per_class, learns_overall = ("sizes",), ("longest",)

    def fit(self, training, recognised):
        longest = recognised().distance.max(keepdims=True)
        return replace(self, learnt={"sizes": 1.0 * training.given.class_sizes, "longest": longest})

    def _score(self, found):
        return found.distance / self.learnt["sizes"][found.code] / self.learnt["longest"]


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    monkeypatch.setitem(RULES, "size", SizeRule)


@pytest.fixture
def model(listed, tmp_path):
    save(fit(X, LABELS, FitOptions(rule="size", threshold=1))[0], tmp_path / "size.osnn")
    return load(tmp_path / "size.osnn")


def answers(model, *queries):
    told = model.answer(model.search(np.array(queries, float)[:, None]))
    return list(zip(told.labels, told.scores, strict=True))


def test_the_estimator_searches_its_threshold():
    clf = OSNN(rule="size").fit(X, LABELS)

    assert (clf.rule_, clf.threshold_source_) == ("size", "searched")
    assert clf.predict([[2], [50], [213]]).tolist() == ["a", "unknown", "c"]


def test_its_numbers_are_in_the_model_file(model):
    assert answers(model, -8, -16, 228) == [("a", 1), (None, 2), ("c", 1)]


def test_its_numbers_follow_their_classes_through_edits(model):
    model = edits.renamed(edits.enrolled(model, "new", np.array([[500.0]])), "a", "z")
    assert answers(model, -8, 512) == [("z", 1), ("new", 1)]

    model = edits.without_class(edits.merged(model, ["z"], "c"), "b")
    assert answers(model, -16, 512) == [("c", 1), ("new", 1)]


def test_a_result_is_explained_after_a_restart(model):
    found, record = model.search(np.array([[-16.0]])), np.zeros(1, RECORD)
    for name, column in {**vars(found), "answer": model.decide(found)}.items():
        record[name] = column
    restored = Answerer.restored(Answerer(model.id, model.header.classes, model.rule).snapshot())

    told = explanation(record, restored.classes, restored.rule)

    assert (told["rule"], told["score"], told["label"]) == ("size", 2, None)
    assert told["decided_by"] == "threshold"


@pytest.mark.parametrize(
    "wrong", [{"sizes": (1.0,)}, {"longest": (np.inf,)}, {"other": ()}, {"rule": "ratio"}]
)
def test_a_header_whose_numbers_do_not_suit_its_rule_is_invalid(model, wrong):
    with pytest.raises(ValueError, match="validation error"):
        model.header.changed(**wrong)


def test_no_rule_learns_under_a_key_of_the_header():
    assert not {key for kind in RULES.values() for key in kind.learnt_keys()} & {
        *Header.model_fields
    }
