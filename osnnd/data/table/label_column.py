"""Find the column that holds the labels, where the user did not name it."""

import re
from collections.abc import Sequence

from osnnd.data.dataset import Shape
from osnnd.data.table.cells import normal_labels
from osnnd.data.table.columns import Column, Kind
from osnnd.data.table.headings import (
    LABEL_NAMES,
    last_word,
    names_detector_output,
    names_identity,
    names_label,
    names_provenance,
    names_row_description,
)
from osnnd.errors import Refused, listing

_FILE_NAME = re.compile(
    r".+\.(jpe?g|png|p[gp]m|bmp|gif|webp|tiff?|heic|wav|flac|mp[34]|m4a|ogg|avi|mov|npy|txt|pdf)",
    re.IGNORECASE,
)
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_UNLIKE_A_NAME = re.compile(r"[\d/\\?]|\.\w|(\s\S*){3}")
_SPLITS = {"train", "training", "test", "val", "valid", "validation", "dev"}
_NO_LABEL = "Name the label with --label, or give --labels FILE."


def named_label(columns: Sequence[Column]) -> Column | None:
    """The column whose name says that it is the label."""
    words = {last_word(column.name) for column in columns}
    is_box = "x" in words and not words.isdisjoint({"w", "width"})
    named = [
        column
        for column in columns
        if names_label(column.name)
        and column.kind is not Kind.LIST
        and not (is_box and last_word(column.name) == "y")
    ]
    return min(named, key=lambda column: LABEL_NAMES.index(last_word(column.name)), default=None)


def guess_label(columns: Sequence[Column], index: Sequence[Column], has_vectors: bool) -> Column:
    """The label of a table that must have one. A row `index` is the last resort."""
    text = [column for column in columns if column.kind is Kind.TEXT]
    if named := named_label([*columns, *index]):
        if text and named.holds_fractions:  # x, y and z
            raise Refused(
                "bad_data",
                f"The name of {named} says label, but it holds fractions, and there is text in "
                f"{listing(map(str, text))}. Name the label with --label.",
            )
        return named
    if len(declared := [column for column in columns if column.classes]) == 1:
        return declared[0]
    text = [column for column in text if not _is_provenance(column)]
    names = class_like(text)
    if any(names_identity(column.name) for column in names):  # then the keys are only ids
        names = [column for column in names if not column.is_key or repeats(column)]
    numbers = [column for column in columns if column.kind is Kind.NUMBER]
    whole = [c for c in [*numbers, *index] if c.kind is Kind.NUMBER and not c.holds_fractions]
    if not any(names_identity(column.name) for column in names):
        names += [column for column in whole if names_identity(column.name) and repeats(column)]
    if len(names) == 1:
        return names[0]
    if not names:
        is_last_alone = whole == numbers[-1:] != numbers and not whole[0].name
        if is_last_alone and repeats(whole[0]) and all(map(holds_file_names, text)):
            return whole[0]
    if len(choices := names or text) > 1:
        what = "hold text" if set(choices) <= set(text) else "may hold the label"
        raise Refused(
            "bad_data", f"Several columns {what}: {listing(map(str, choices))}. {_NO_LABEL}"
        )
    if text and (holds_file_names(text[0]) or names_row_description(text[0].name)):
        raise Refused("bad_data", f"It has no label: {text[0]} only names the rows. {_NO_LABEL}")
    if text:
        return text[0]
    if has_vectors:
        numbers = [c for c in numbers if not (names_detector_output(c.name) or is_constant(c))]
    return _among_numbers(numbers, columns, index)


def class_like(columns: Sequence[Column]) -> list[Column]:
    """The columns that neither describe each row nor say the same of all."""
    rest = [column for column in columns if not describes_each_row(column)]
    return [column for column in rest if not is_constant(column)]


def likely_label(
    columns: Sequence[Column], ids: Sequence[Column], expected: str | None
) -> Column | None:
    """The column that says whose each row is, in a table that need not have one."""
    if (named := named_label(columns)) and not named.holds_fractions:
        return named
    text = [column for column in columns if column.kind is Kind.TEXT]
    choices = [
        *(column for column in columns if expected in column.classes),
        *(column for column in text if expected in normal_labels(column.values)),
        *(column for column in text if names_identity(column.name)),
        *(column for column in text if not (describes_each_row(column) or _is_provenance(column))),
        *(column for column in ids if repeats(column)),
    ]
    return next(iter(choices), None)


def unwanted_label(
    columns: Sequence[Column], forced: Sequence[Column], shape: Shape | None
) -> Column | None:
    """A label that is not needed, but that must not be taken for a feature."""
    numbers = [column for column in columns if column.kind is not Kind.TEXT]
    spare = len(numbers) - shape.dim if shape else 0
    free = [column for column in numbers if column not in forced]
    named = named_label([column for column in columns if column not in forced])
    if named and not (spare == 0 and named.holds_fractions):
        return named
    # Of two too many, the other may prove to be an id once its values are read.
    if spare not in (1, 2) or len(numbers) < len(columns) or numbers[-1] in forced:
        return None
    label = free[-1] if free[-1].kind is Kind.BLANK else _last_number(free)
    return None if label.holds_fractions else label


def repeats(column: Column) -> bool:
    """Whether it has several values, and some more than once."""
    return 1 < len(set(column.values)) < len(column.values)


def is_constant(column: Column) -> bool:
    """Whether it says the same of every row, as the name of the embedder does."""
    is_same = len(set(column.sample)) == 1 < len(column.sample)
    return is_same and not names_identity(column.name)


def holds_file_names(column: Column) -> bool:
    return 2 * sum(bool(_FILE_NAME.fullmatch(v)) for v in column.values) > len(column.values)


def describes_each_row(column: Column) -> bool:
    """Whether each row has its own value, as with file names, times and sentences."""
    values = column.values
    if holds_file_names(column) or 2 * sum(bool(_DATE.match(v)) for v in values) > len(values):
        return True
    if column.is_key or names_identity(column.name) or len(set(values)) < 0.9 * len(values):
        return False
    unlike_names = sum(bool(_UNLIKE_A_NAME.search(value)) for value in values)
    return names_row_description(column.name) or 2 * unlike_names > len(values)


def _is_provenance(column: Column) -> bool:
    """Such as a model's name or a split. A column of this name that varies may be the label."""
    values = {value.lower() for value in column.values}
    return names_provenance(column.name) and (len(values) == 1 or values <= _SPLITS)


def _among_numbers(
    numbers: Sequence[Column], columns: Sequence[Column], index: Sequence[Column]
) -> Column:
    names = [column for column in index if column.kind is Kind.TEXT]
    if columns and columns[-1].kind is Kind.BLANK and not names:
        raise Refused("bad_data", f"It has no labels: {columns[-1]} is empty. {_NO_LABEL}")
    last = _last_number(numbers) if numbers else None
    if last and not (last.holds_fractions and 2 * len(set(last.values)) > len(last.values)):
        return last
    if names:
        return names[0]
    if [c for c in numbers if not c.holds_fractions] == numbers[:1] != [] and repeats(numbers[0]):
        return numbers[0]
    why = f": {last}, the last that is filled, holds measurements" if last else ""
    raise Refused("bad_data", f"It has no label column{why}. {_NO_LABEL}")


def _last_number(numbers: Sequence[Column]) -> Column:
    categorical = [column for column in numbers if column.is_categorical]
    return categorical[0] if len(categorical) == 1 else numbers[-1]
