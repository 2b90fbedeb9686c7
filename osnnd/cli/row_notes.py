"""The options by which a file's rows keep an id and a meta."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from osnnd.data import Dataset

IdColumn = Annotated[
    str | None, typer.Option("--id", metavar="COL", help="Keep this column as each row's id.")
]
MetaColumns = Annotated[
    list[str] | None,
    typer.Option("--meta", metavar="COL", help="Keep this column in each row's meta. Repeatable."),
]


@dataclass(frozen=True)
class NoteColumns:
    """The columns that `--id` and `--meta` name."""

    id: str | None
    metas: list[str]

    @property
    def names(self) -> list[str]:
        return [*filter(None, [self.id]), *self.metas]

    def ids_in(self, dataset: "Dataset") -> list[str | None] | None:
        return [cell or None for cell in dataset.extras[self.id]] if self.id else None

    def metas_in(self, dataset: "Dataset") -> list[dict[str, str] | None] | None:
        """Each row's is a map from the columns' names to their cells."""
        rows = zip(*(dataset.extras[name] for name in self.metas), strict=True)
        filled = ({n: c for n, c in zip(self.metas, row, strict=True) if c} for row in rows)
        return [meta or None for meta in filled] if self.metas else None
