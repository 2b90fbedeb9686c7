"""How each model did over its whole service, and the truths that named no class of it."""

from collections import Counter, OrderedDict
from collections.abc import Container
from itertools import compress
from typing import Any

from osnnd.core.measures import share
from osnnd.core.types import NONE
from osnnd.engine.feedback.verdicts import RIGHT, Verdicts, stranger_code
from osnnd.limits import MAX_HISTORY

_MOST_NAMES, _NAMES_SHOWN = 1_000, 100


class Totals:
    """Counts by model that no window bounds."""

    def __init__(self) -> None:
        self._by_model: OrderedDict[str, Counter[str]] = OrderedDict()
        self._names: Counter[Any] = Counter()

    def count_results(self, model: str, classified: int) -> None:
        self._of(model)["classified"] += classified

    def count_truths(self, verdicts: Verdicts) -> None:
        totals, sign = self._of(verdicts.model), -1 if verdicts.withdrawn else 1
        known, right = verdicts.truths >= 0, verdicts.outcomes == RIGHT
        for kind, rows in (("known", known), ("unknown", ~known)):
            for key, count in (("truths", rows.sum()), ("right", (rows & right).sum())):
                totals[f"{kind}_{key}"] = max(0, totals[f"{kind}_{key}"] + sign * int(count))

    def count_names(self, verdicts: Verdicts, erased: Container[str]) -> None:
        """Of every truth, also one that is not measured since `review` picked its result."""
        if not (named := verdicts.truths < NONE).any():
            return
        if verdicts.withdrawn:
            codes = Counter(verdicts.truths[named].tolist())
            self._names -= Counter({name: codes[stranger_code(name)] for name in self._names})
            return
        for name, count in Counter[Any](compress(verdicts.names, named.tolist())).items():
            if name in self._names or name not in erased:
                self._names[name] += count
        if len(self._names) > _MOST_NAMES:
            self._names = Counter(dict(self._names.most_common(_MOST_NAMES // 2)))

    def names(self) -> set[str]:
        return set(self._names)

    def erase(self, erased: Container[str]) -> None:
        for name in [name for name in self._names if name in erased]:
            del self._names[name]

    def of_model(self, model: str) -> dict[str, Any]:
        totals = self._by_model.get(model, Counter())
        return {
            "aks": share(totals["known_right"], totals["known_truths"]),
            "aus": share(totals["unknown_right"], totals["unknown_truths"]),
            **{name: totals[name] for name in ("classified", "known_truths", "unknown_truths")},
        }

    def unseen_names(self, classes: Container[str]) -> dict[str, int]:
        """The commonest first. A misspelt class shows up here, as does one that is worth adding."""
        names = [(name, count) for name, count in self._names.most_common() if name not in classes]
        return dict(names[:_NAMES_SHOWN])

    def snapshot(self) -> dict[str, Any]:
        models = [[model, dict(totals)] for model, totals in self._by_model.items()]
        return {"models": models, "names": list(self._names.items())}

    def restore(self, snapshot: dict[str, Any]) -> None:
        self._by_model.update((model, Counter(totals)) for model, totals in snapshot["models"])
        self._names.update(dict(snapshot["names"]))

    def _of(self, model: str) -> Counter[str]:
        if model not in self._by_model:
            self._by_model[model] = Counter()
            if len(self._by_model) > MAX_HISTORY:
                self._by_model.popitem(last=False)
        self._by_model.move_to_end(model)
        return self._by_model[model]
