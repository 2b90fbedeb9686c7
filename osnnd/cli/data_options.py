"""The argument and options of every command that reads a feature file."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from osnnd.cli.signatures import declare
from osnnd.cli.terminal import progress, tell

if TYPE_CHECKING:
    from osnnd.data import Dataset, Shape

Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA",
        help="A table (CSV, Parquet, JSON, ARFF, xlsx), libsvm, .npz, .npy, or a folder with a "
        "file or a folder for each class; - is standard input.",
    ),
]

_MARKS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "point": "."}


def _delimiter(text: str | None) -> str | None:
    mark = text and _MARKS.get(text, text)
    if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
        raise typer.BadParameter("give one character, or tab, or space.")
    return mark


def _decimal(text: str | None) -> str | None:
    mark = text and _MARKS.get(text, text)
    if mark not in (None, ".", ","):
        raise typer.BadParameter("give point or comma.")
    return mark


def _encoding(name: str | None) -> str | None:
    try:
        "a".encode("utf-8" if name is None else name)
    except (LookupError, UnicodeError):
        raise typer.BadParameter("give an encoding such as utf-8, cp1251 or shift_jis.") from None
    return name


@dataclass(frozen=True)
class Reading:
    """How to read DATA. `reads_data` gives a command these options."""

    label: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The label column: a name, or a number from 1."),
    ] = None
    labels: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The labels, if DATA has none: one a line, or a table."),
    ] = None
    label_header: Annotated[
        bool | None,
        typer.Option(
            "--label-header/--no-label-header", help="Whether the --labels file has a header."
        ),
    ] = None
    in_order: Annotated[
        bool, typer.Option("--in-order", help="Pair --labels with DATA by order, not by name.")
    ] = False
    vectors: Annotated[
        str | None, typer.Option(metavar="COL", help="The column or array that holds the vectors.")
    ] = None
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="A column to leave out. Repeatable.")
    ] = None
    forced: Annotated[
        list[str] | None,
        typer.Option(
            "--keep", metavar="COL", help="A feature, though it looks like an id. Repeatable."
        ),
    ] = None
    skip_incomplete: Annotated[
        bool, typer.Option("--skip-incomplete", help="Drop rows with a missing or infinite cell.")
    ] = False
    keep_zeros: Annotated[
        bool, typer.Option("--keep-zeros", help="Take a vector of zeros as a sample.")
    ] = False
    header: Annotated[
        bool | None,
        typer.Option("--header/--no-header", help="Whether the first row names the columns."),
    ] = None
    delimiter: Annotated[
        str | None,
        typer.Option(metavar="CHAR", callback=_delimiter, help="Between cells; or tab, or space."),
    ] = None
    decimal: Annotated[
        str | None, typer.Option(metavar="point|comma", callback=_decimal, help="The decimal mark.")
    ] = None
    encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", callback=_encoding, help="If not Unicode or Windows-1252."),
    ] = None
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The xlsx sheet: a name, or a number from 1.")
    ] = None
    index_base: Annotated[
        int | None, typer.Option(min=0, max=1, metavar="0|1", help="The first libsvm index.")
    ] = None
    dtype: Annotated[
        Literal["float32", "float64", "float16", "int8", "uint8"] | None,
        typer.Option(
            metavar="TYPE", help="The type of number, such as float32, in cells of bytes."
        ),
    ] = None

    def read(
        self,
        path: Path,
        shape: "Shape | None" = None,
        *,
        needs_labels: bool = True,
        extra_columns: Sequence[str] = (),
        only_class: str | None = None,
        enrolling: bool = False,
        scratch: Path | None = None,
    ) -> "Dataset":
        """Read with a progress bar, and tell the user what was guessed."""
        from osnnd.data import FormatOptions, Selection, read

        selection = Selection(
            label=self.label,
            ignore=self.ignore or (),
            needs_labels=needs_labels,
            shape=shape,
            extra_columns=extra_columns,
            label_file=self.labels,
            skip_incomplete=self.skip_incomplete,
            forced=self.forced or (),
            only_class=only_class,
            vector_column=self.vectors,
            enrolling=enrolling,
            keep_zeros=self.keep_zeros,
            in_order=self.in_order,
            scratch=scratch,
            format=FormatOptions(
                self.delimiter,
                self.decimal,
                self.encoding,
                self.header,
                self.sheet,
                self.index_base,
                self.dtype,
                self.label_header,
            ),
        )
        with progress() as step:
            dataset = read(path, selection, step)
        for note in dataset.notes:
            tell(note)
        return dataset


def reads_data(function: Callable[..., None]) -> Callable[..., None]:
    """Give a command `Reading`'s options in place of its parameter `reading`."""
    shared = inspect.signature(Reading).parameters

    @wraps(function)
    def command(*leading: Any, **arguments: Any) -> None:
        reading = Reading(**{name: arguments.pop(name) for name in shared})
        function(*leading, reading=reading, **arguments)

    own = [p for p in inspect.signature(function).parameters.values() if p.name != "reading"]
    parameters = [*own, *(p.replace(kind=p.KEYWORD_ONLY) for p in shared.values())]
    declare(command, parameters)
    return command
