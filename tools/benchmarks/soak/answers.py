"""Check each answer against the definition, under the model that the answer names."""

import threading
from collections import defaultdict

import numpy as np

_AT_ONCE = 32
_MOST_EDITED = 30  # models; the results of earlier ones have long been checked


class Definition:
    """The ratio rule for an unscaled Euclidean model, with none of osnnd's own search."""

    def __init__(self, model):
        self._header, self._codes = model.header, np.asarray(model.codes)
        self._rows = np.asarray(model.rows[:], float)
        self._norms = (self._rows**2).sum(axis=1)

    def answers(self, queries):
        """A matrix product orders the rows, and the two that decide are then measured plainly."""
        header, codes, queries = self._header, self._codes, np.asarray(queries, float)
        order = self._norms - 2 * queries @ self._rows.T
        is_negative = (codes == 0) & header.negatives
        first = np.where(is_negative, np.inf, order).argmin(axis=1)
        second = np.where(codes == codes[first, None], np.inf, order).argmin(axis=1)
        distances = (np.sqrt(((self._rows[r] - queries) ** 2).sum(axis=1)) for r in (first, second))
        for code, near, other in zip(codes[first], *distances, strict=True):
            ratio = near / other if near < other else 1.0
            is_known = near <= other and ratio <= header.threshold
            answer = {"distance": near, "ratio": ratio, "score": ratio}
            answer["label"] = header.classes[code] if is_known else None
            yield answer if near == other else answer | {"nearest": header.classes[code]}


class Answers:
    """An answer may come before its model has been fetched, so it waits here. For any thread."""

    def __init__(self, tally, fitted_models):
        self._tally = tally
        self._fitted = {model.id: Definition(model) for model in fitted_models}
        self._edited = {}
        self._unchecked = defaultdict(list)
        self._lock = threading.Lock()

    def add_model(self, model):
        definition = Definition(model)
        with self._lock:
            self._edited.pop(model.id, None)
            self._edited[model.id] = definition
            if len(self._edited) > _MOST_EDITED:
                del self._edited[next(iter(self._edited))]

    def add(self, x, result):
        with self._lock:
            self._unchecked[result["model"]].append((x, result))

    def check(self):
        """Those whose models are known."""
        with self._lock:
            known = self._fitted | self._edited
            due = [(known[m], self._unchecked.pop(m)) for m in known if m in self._unchecked]
        for definition, waiting in due:
            for start in range(0, len(waiting), _AT_ONCE):
                queries, results = zip(*waiting[start : start + _AT_ONCE], strict=True)
                for result, right in zip(results, definition.answers(queries), strict=True):
                    is_right = right.items() <= result.items()
                    self._tally.require(is_right, "wrong answers", result, right)
                self._tally.count("answers checked", len(results))

    def check_all(self):
        self.check()
        while self._unchecked:
            model_id, waiting = self._unchecked.popitem()
            self._tally.require(False, "models that no command gave", model_id, waiting[0][1])
