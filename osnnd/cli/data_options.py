"""The argument and options of every command that reads a feature file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from osnnd.cli.terminal import progress, tell

if TYPE_CHECKING:
    from osnnd.data import Dataset, Selection

Data = Annotated[Path, typer.Argument(metavar="DATA", help="A CSV file, or .npz with X and y.")]
Label = Annotated[
    str | None,
    typer.Option(metavar="COL", help="The label column: a name, or a number from 1."),
]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="A column to leave out. Repeatable.")
]


def read_data(path: Path, selection: "Selection") -> "Dataset":
    from osnnd.data import read

    with progress() as step:
        step("Reading")
        dataset = read(path, selection)
    for note in dataset.notes:
        tell(note)
    return dataset
