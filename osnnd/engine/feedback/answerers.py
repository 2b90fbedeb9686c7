"""What is kept of each model while its results wait for truth, through renames and erasures."""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from osnnd.core.rules import Rule, restore_rule
from osnnd.core.types import NONE, Ints
from osnnd.engine.feedback.verdicts import stranger_code
from osnnd.limits import MAX_HISTORY
from osnnd.model import Model
from osnnd.names import codes_by_name
from osnnd.wire.fields import Truth

_MOST_FORMER_NAMES, _MOST_STEPS = 1_000, 10_000
_ERASED = ""
_RULE_KEYS_OF_VERSION_1 = "rule", "threshold", "max_distance", "typical", "far_distance"


class Answerer:
    """One model's classes and rule. A truth may name a class as it was called then, or since.

    It also stands for the steps of learning on that model, of which there may be thousands.
    """

    def __init__(self, model_id: str, classes: tuple[str, ...], rule: Rule, end: int = 0) -> None:
        self.id = model_id
        self.classes = classes
        """As the model gave them in its answers, but blank once they are erased."""
        self.current = classes
        """What they are called after later renames and merges."""
        self.rule = rule
        self.end = end
        """The number after its last result."""
        self.steps: list[tuple[int, str, float]] = []
        """Each one's first result number, model id and threshold."""
        self.unsaved = True
        self._code_of = codes_by_name(classes)
        self._aliases: dict[str | int, int] = {}  # a number is an erased name's `stranger_code`
        self._merged: Ints | None = None  # the code that stands for each, and then `NONE`

    def stands_for(self, model: Model) -> bool:
        return (self.id, self.rule.negatives) == (model.base.id, model.rule.negatives)

    def follow_step(self, model: Model, first: int, oldest: int) -> None:
        if model.id != (self.steps[-1][1] if self.steps else self.id):
            ended = max(0, bisect_right(self.steps, oldest, key=itemgetter(0)) - 1)
            self.steps = [
                *self.steps[ended:][-_MOST_STEPS:],
                (first, model.id, model.rule.threshold),
            ]
            self.unsaved = True

    def at(self, number: int) -> tuple[str, Rule]:
        """The id and the rule of the model that gave this result."""
        if not (begun := bisect_right(self.steps, number, key=itemgetter(0))):
            return self.id, self.rule
        _, model_id, threshold = self.steps[begun - 1]
        return model_id, replace(self.rule, threshold=threshold)

    def codes(self, truths: list[Truth]) -> Ints:
        distinct = {truth: self._code(truth) for truth in set(truths)}
        return np.fromiter(map(distinct.__getitem__, truths), np.int64, len(truths))

    def after_merges(self, codes: Ints) -> Ints:
        """Classes that have been merged since get one code."""
        if self._merged is None:
            return codes
        return np.where(codes < 0, codes, self._merged[np.maximum(codes, NONE)])

    def add_former_names(self, former: Mapping[str, str]) -> None:
        known = self._code_of
        self._aliases |= {
            old: known[new] for old, new in former.items() if new in known and old not in known
        }

    def rename(self, renamed: Mapping[str, str]) -> None:
        if not renamed.keys().isdisjoint(self.current):
            self._aliases |= {renamed[n]: c for c, n in enumerate(self.current) if n in renamed}
            self._set_current(tuple(map(renamed.get, self.current, self.current)))

    def names(self) -> set[str]:
        aliases = (name for name in self._aliases if isinstance(name, str))
        return {*self._code_of, *aliases} - {_ERASED}

    def erase(self, names: set[str]) -> None:
        """Blank the names. A late truth that has one is still judged rightly, by its hash."""
        spellings: dict[str | int, int] = {**self._code_of, **self._aliases}  # type: ignore[dict-item]
        codes = {code for code, name in enumerate(self.current) if name in names}
        gone = {
            n for n, c in spellings.items() if isinstance(n, str) and (n in names or c in codes)
        }
        if not gone:
            return
        self._aliases = {name: code for name, code in self._aliases.items() if name not in gone}
        self._aliases |= {stranger_code(name): spellings[name] for name in gone if name}
        self._set_current(tuple(_ERASED if name in names else name for name in self.current))
        pairs = zip(self.classes, self.current, strict=True)
        self.classes = tuple(now if then in gone else then for then, now in pairs)
        self._code_of = codes_by_name(self.classes)

    def snapshot(self) -> list[Any]:
        current = None if self.current is self.classes else self.current
        aliases = list(self._aliases.items())
        return [self.id, self.classes, self.rule.stored(), self.end, current, aliases, self.steps]

    @classmethod
    def restored(cls, snapshot: list[Any]) -> "Answerer":
        model_id, classes, rule, end, *edits = snapshot
        if not isinstance(rule, dict):
            rule = dict(zip(_RULE_KEYS_OF_VERSION_1, rule, strict=False))
        answerer = cls(model_id, tuple(classes), restore_rule(rule, len(classes)), end)
        current, aliases, steps = edits or (None, (), ())
        answerer._aliases, answerer.steps = dict(aliases), list(map(tuple, steps))
        if current:
            answerer._set_current(tuple(current))
        return answerer

    def _code(self, truth: Truth) -> int:
        if not truth:
            return NONE
        if (code := self._aliases.get(truth, self._code_of.get(truth))) is not None:
            return code
        return self._aliases.get(stranger := stranger_code(truth), stranger)

    def _set_current(self, names: tuple[str, ...]) -> None:
        first: dict[str | int, int] = {}
        merged = [first.setdefault(name or code, code) for code, name in enumerate(names)]
        self._merged = np.array([*merged, NONE]) if len(first) < len(names) else None
        self.current, self.unsaved = names, True


class Answerers:
    """The models by their numbers in the results' records."""

    def __init__(self) -> None:
        self._by_number: dict[int, Answerer] = {}  # the latest last
        self._former: dict[str, str] = {}  # renamed classes, for truths that lag behind

    def __getitem__(self, number: int) -> Answerer:
        return self._by_number[number]

    def enter(self, model: Model, end: int, oldest: int, expire: Callable[[int], None]) -> int:
        """The model's number. It has given the results up to `end`.

        Models whose results are before `oldest` are forgotten. If there are still too many, the
        results of the earliest are given to `expire`.
        """
        number = next(reversed(self._by_number), 0)
        if not self._by_number or not self[number].stands_for(model):
            number = self._number_of(model) or max(self._by_number, default=0) + 1
            former = self._by_number.pop(number, None)
            for old_number, old in list(self._by_number.items()):
                if old.end <= oldest or len(self._by_number) >= MAX_HISTORY:
                    expire(old.end)
                    del self._by_number[old_number]
            if self._by_number:
                next(reversed(self._by_number.values())).unsaved = True  # its `end` is final
            self._by_number[number] = self._new(model, former)
        self[number].end = end
        return number

    def rename(self, renamed: Mapping[str, str]) -> None:
        for answerer in self._by_number.values():
            answerer.rename(renamed)
        former = {old: renamed.get(new, new) for old, new in self._former.items()} | dict(renamed)
        self._former = dict(list(former.items())[-_MOST_FORMER_NAMES:])

    def serve(self, model: Model) -> None:
        """The model's names hold from now on, even if they were renamed before a rollback."""
        self._former = {old: new for old, new in self._former.items() if old not in model.code_of}
        if number := self._number_of(model):
            self._by_number[number] = self._new(model, self[number])

    def names(self) -> set[str]:
        """Every class name that is held here."""
        held = (answerer.names() for answerer in self._by_number.values())
        return set(self._former).union(*held)

    def erase(self, names: set[str]) -> None:
        for answerer in self._by_number.values() if names else ():
            answerer.erase(names)
        self._former = {old: new for old, new in self._former.items() if not {old, new} & names}

    def snapshot(self) -> dict[str, Any]:
        models = [[number, *answerer.snapshot()] for number, answerer in self._by_number.items()]
        return {"models": models, "former": list(self._former.items())}

    def changes(self) -> dict[str, Any]:
        """Like `snapshot`, with only the number of a model that is unchanged. Empty if all are."""
        if not any(answerer.unsaved for answerer in self._by_number.values()):
            return {}
        models = [[n, *(a.snapshot() if a.unsaved else ())] for n, a in self._by_number.items()]
        return {"models": models, "former": list(self._former.items())}

    def mark_saved(self) -> None:
        for answerer in self._by_number.values():
            answerer.unsaved = False

    def restore(self, saved: list[dict[str, Any]], next_number: int) -> None:
        """Take a snapshot and the changes that followed it."""
        models: dict[int, list[Any]] = {}
        for step in saved:
            if "models" in step:
                models = {number: kept or models[number] for number, *kept in step["models"]}
                self._former = dict(step.get("former", ()))
        self._by_number = {number: Answerer.restored(kept) for number, kept in models.items()}
        if self._by_number:
            next(reversed(self._by_number.values())).end = next_number

    def _number_of(self, model: Model) -> int:
        return next((n for n, known in self._by_number.items() if known.stands_for(model)), 0)

    def _new(self, model: Model, former: Answerer | None) -> Answerer:
        rule = replace(model.rule, threshold=model.base.rule.threshold)
        answerer = Answerer(model.base.id, model.header.classes, rule)
        if former:
            answerer.end, answerer.steps = former.end, former.steps
        answerer.add_former_names(self._former)
        return answerer
