"""Ids for `osnnctl send`, so that one file's rows are never taken for an earlier file's."""

from typing import Any, NamedTuple

from osnnd.limits import MAX_SOURCES


class _Send(NamedTuple):
    first_id: int
    rows: int
    to_shadow: bool | None  # None once both models have had these ids


class SendIds:
    """The latest send of each source. A source's first send starts at 0."""

    def __init__(self) -> None:
        self._latest: dict[str, _Send] = {}  # the longest idle first

    def reserve(self, source: str, count: int, to_shadow: bool) -> int:
        """The first of `count` ids.

        A shadow of another embedder is compared by id. So as many rows as the other model has
        just been sent are taken to be the same rows, and get the same ids.
        """
        last = self._latest.pop(source, _Send(0, 0, None))
        if (last.rows, last.to_shadow) == (count, not to_shadow):
            self._latest[source] = last._replace(to_shadow=None)
        else:
            self._latest[source] = _Send(last.first_id + last.rows, count, to_shadow)
        if len(self._latest) > MAX_SOURCES:
            del self._latest[next(iter(self._latest))]
        return self._latest[source].first_id

    def snapshot(self) -> list[Any]:
        return list(self._latest.items())

    def restore(self, snapshot: list[Any]) -> None:
        self._latest = {source: _Send(*send) for source, send in snapshot}
