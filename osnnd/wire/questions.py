"""A request to classify, and its answer, as values."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, cast

from osnnd.errors import Refused
from osnnd.wire.events import BadInput, Results
from osnnd.wire.messages import Feedback, Vectors

RowAnswer: TypeAlias = tuple[Results, int] | BadInput
"""A row of a block's results, or why there is none."""

_FOR_ANOTHER_MODEL = ("bad_dimension", "wrong_embedder")


class Answer(NamedTuple):
    """One item for each row that was asked about."""

    model: str
    source: str
    rows: list[RowAnswer]


@dataclass(eq=False, slots=True)
class Question:
    """Vectors whose sender waits for the answers. `reply` is called once."""

    message: Vectors | Feedback  # which ends a track
    observe: bool
    asker: Hashable  # askers take turns
    reply: Callable[[Answer | Refused], None]
    rows: list[RowAnswer | None] = field(default_factory=list)  # those taken so far
    model: str = ""

    def outcome(self) -> Answer | Refused:
        """Once every row has its answer. A request that is meant for another model is refused."""
        rows = cast(list[RowAnswer], self.rows)
        if rows and all(
            isinstance(row, BadInput) and row.code in _FOR_ANOTHER_MODEL for row in rows
        ):
            first, *_ = errors = cast(list[BadInput], rows)
            return Refused(first.code, first.message, {"results": list(map(row_error, errors))})
        return Answer(self.model, self.message.source, rows)


def row_error(error: BadInput) -> dict[str, Any]:
    return {"id": error.id, "code": error.code, "message": error.message}
