"""Review: one result after another, each to be given its truth."""

import time
from collections import deque
from dataclasses import dataclass, field

from starlette.responses import Response

from osnnd.daemon.transports.http.console.call import Call, Form, Reply, Routes, required
from osnnd.errors import Refused
from osnnd.names import normal_name
from osnnd.wire.fields import as_text

_AT_ONCE = 12
_FRESH_SECONDS = 600.0
_MOST_UNDONE, _MOST_SKIPPED = 20, 100


@dataclass
class _Pile:
    """One browser's results. They are fetched a few at a time, since choosing them is costly."""

    waiting: list[Reply] = field(default_factory=list)
    used: float = 0.0
    answered: deque[Reply] = field(default_factory=lambda: deque(maxlen=_MOST_UNDONE))
    skipped: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=_MOST_SKIPPED))
    count: int = 0

    def take(self, name: tuple[str, str]) -> Reply:
        """Another tab may have taken it, and then only its name is left."""
        found = next((one for one in self.waiting if _name_of(one) == name), None)
        self.waiting = [one for one in self.waiting if one is not found]
        return found or {"source": name[0], "id": name[1], "meta": None, "why": "sample"}


async def show(call: Call) -> Response:
    pile = _pile(call)
    if time.time() - pile.used > _FRESH_SECONDS:
        pile.waiting = []
    if not (result := await _first(call, pile)):
        reply = await call.ask("review", limit=_AT_ONCE + len(pile.skipped), recent=True)
        done = {*pile.skipped, *map(_name_of, pile.answered)}
        fresh = [one for one in reply["results"] if _name_of(one) not in done]
        pile.waiting = _mixed(fresh)[:_AT_ONCE]
        result = await _first(call, pile)
    pile.used = time.time()
    learns = call.site.config.learn.from_truth
    return call.page("review/page.html", result=result, pile=pile, learns=learns)


async def answer(call: Call) -> Response:
    form, pile = await call.form(), _pile(call)
    name, truth = _name_in(form), _truth_in(form)
    item = {"source": name[0], "id": name[1], "truth": truth}
    reply, result = await call.ask("feedback", items=[item]), pile.take(name)
    if reply["unmatched"]:
        return call.done(f"{name[1]} is too old to take a truth, so it was left out.", "/review")
    pile.answered.append(result)
    pile.count += 1
    text = f"Marked {name[1]} as {truth or 'unknown'}."
    if isinstance(truth, str) and not await call.has_class(truth):
        text += " No class has that name, so it counts as a stranger."
    return call.done(text, "/review")


async def skip(call: Call) -> Response:
    name, pile = _name_in(await call.form()), _pile(call)
    pile.take(name)
    pile.skipped.append(name)
    return call.done(f"Skipped {name[1]}.", "/review")


async def undo(call: Call) -> Response:
    if not (pile := _pile(call)).answered:
        raise Refused("not_found", "There is no answer left to undo.")
    result = pile.answered.pop()
    name = {"source": result["source"], "id": result["id"]}
    if "truth" in result:  # it was held back, and so had one before
        await call.ask("feedback", items=[name | {"truth": result["truth"]}])
    else:
        await call.ask("retract", **name)
    pile.waiting.insert(0, result)
    pile.count, pile.used = pile.count - 1, time.time()
    return call.done(f"Took back the answer for {result['id']}.", "/review")


async def _first(call: Call, pile: _Pile) -> Reply | None:
    """The first that can still take a truth, with its explanation."""
    while pile.waiting:
        result = pile.waiting[0]
        try:
            return result | await call.ask("explain", source=result["source"], id=result["id"])
        except Refused as refusal:
            if refusal.code != "not_found":
                raise
            pile.take(_name_of(result))
    return None


def _mixed(results: list[Reply]) -> list[Reply]:
    """Every third is a sample, so that a short sitting also measures the accuracy."""
    doubts = [one for one in results if one["why"] != "sample"]
    for place, sample in enumerate(one for one in results if one["why"] == "sample"):
        doubts.insert(3 * place + 2, sample)
    return doubts


def _truth_in(form: Form) -> str | bool:
    if "unknown" in form:
        return False
    return normal_name(required(form, "class", "Type the right class first."))


def _pile(call: Call) -> _Pile:
    pile: _Pile = call.login.kept.setdefault("review", _Pile())
    return pile


def _name_of(result: Reply) -> tuple[str, str]:
    return result["source"], as_text(result["id"])


def _name_in(form: Form) -> tuple[str, str]:
    return form.get("source", ""), form.get("id", "")


ROUTES: Routes = [
    ("GET", "/review", show),
    ("POST", "/review/answer", answer),
    ("POST", "/review/skip", skip),
    ("POST", "/review/undo", undo),
]
