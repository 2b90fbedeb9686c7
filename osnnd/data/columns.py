"""Decide what each column of a table means: a feature, the label, or neither."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from osnnd.data.dataset import Selection, Shape
from osnnd.data.names import Finder
from osnnd.data.notation import is_number
from osnnd.data.table import LABEL_NAMES, Column, Kind, Table
from osnnd.errors import Refused, listing

_INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1|rownames|row\.names")


@dataclass(frozen=True)
class Roles:
    features: list[Column]  # a column each, or one column of lists
    label: Column | None  # None unless it is needed, and in the table
    kept: dict[str, Column]
    blank: list[Column]  # left out as padding, so they must stay blank
    matched_by_name: bool = False

    @property
    def is_listed(self) -> bool:
        return self.features[0].kind is Kind.LIST

    @property
    def names(self) -> tuple[str, ...] | None:
        """The features' names, if each has its own."""
        names = tuple(column.name for column in self.features if column.name)
        return names if len(set(names)) == len(self.features) and not self.is_listed else None


def assign_roles(table: Table, selection: Selection) -> Roles:
    """Each guess is added to the table's notes."""
    finder = Finder(table.columns)
    kept = {wanted: finder.find(wanted) for wanted in selection.keep}
    needs_label = selection.needs_labels and not selection.label_file
    if table.has_fixed_roles:
        if selection.ignore:
            raise Refused("bad_data", "It has no columns for --ignore to leave out. Drop the flag.")
        vectors = [column for column in table.columns if column.holds_lists]
        return Roles(vectors, table.label if needs_label else None, kept, [])

    label = finder.find(selection.label) if selection.label and not selection.label_file else None
    ignored = [finder.find(wanted) for wanted in selection.ignore]
    if label in ignored:
        raise Refused("bad_data", f"Both --label and --ignore name {label}. Drop one of them.")
    free = _without(table.columns, [label, *ignored])
    blank = [c for c in _without(free, kept.values()) if c.kind is Kind.BLANK and not c.name]
    free = _without(free, blank)
    index = _index_columns(free)
    free = _without(free, index)

    named = _features_by_name(free, selection.shape)
    free = _without(free, [*kept.values(), *(named or [])])
    guessed = None
    if label is None and needs_label:
        label = guessed = _guess_label(free)
    elif label is None and named is None:
        label = guessed = _unwanted_label(free, selection)
    free = _without(free, [label])
    features = named or _features_by_kind(free)

    notes = table.notes
    if guessed:
        unused = "" if needs_label else ", which is not used"
        notes.append(f"Took {guessed} as the label{unused}; --label chooses another.")
    if index := _without(index, kept.values()):
        notes.append(f"Left out {listing(map(str, index))}, as a row index.")
    rest = _without(free, features)
    if rest := [column for column in rest if needs_label or not _has_label_name(column)]:
        why = "the model does not use" if named else "cannot be part of the vector"
        notes.append(f"Left out what {why}: {listing(map(_with_example, rest))}.")
    roles = Roles(features, label if needs_label else None, kept, blank, named is not None)
    if selection.shape and selection.shape.features and not named and not roles.is_listed:
        notes.append("It has no header, so its columns are taken to be in the model's order.")
    if not selection.shape and features[0].name and not roles.names and not roles.is_listed:
        notes.append("Its column names are not all different, so the model will match by position.")
    return roles


def _with_example(column: Column) -> str:
    is_text = column.kind is Kind.TEXT
    return f"{column} (such as {column.values[0][:20]!r})" if is_text else str(column)


def _without(columns: Sequence[Column], others: Iterable[Column | None]) -> list[Column]:
    gone = set(others)
    return [column for column in columns if column not in gone]


def _index_columns(columns: Sequence[Column]) -> list[Column]:
    """Those that pandas and R add. An index of repeated words is more likely the label."""
    return [
        column
        for column in columns
        if column.name is not None
        and _INDEX_NAME.fullmatch(column.name)
        and (column.name or column is columns[0])
        and column.kind is not Kind.LIST
        and (column.kind is not Kind.TEXT or len(set(column.sample)) == len(column.sample))
    ]


def _features_by_name(columns: Sequence[Column], shape: Shape | None) -> list[Column] | None:
    """The model's features in its order, if both it and the table have names for them."""
    if not (shape and shape.features and any(column.name for column in columns)):
        return None
    finder = Finder(columns)
    found = [finder.named(name) for name in shape.features]
    if not any(found) and any(column.kind is Kind.LIST for column in columns):
        return None
    # A column that stands in for two names belongs to the one spelled as it is.
    uses = Counter(found)
    missing = [
        repr(name)
        for name, column in zip(shape.features, found, strict=True)
        if column is None or (uses[column] > 1 and column.name != name)
    ]
    if missing:
        raise Refused(
            "bad_dimension",
            f"It lacks {len(missing)} of the model's {shape.dim} feature columns: "
            f"{listing(missing)}. Add or rename them.",
        )
    return [column for column in found if column]


def _features_by_kind(columns: Sequence[Column]) -> list[Column]:
    lists = [column for column in columns if column.kind is Kind.LIST]
    if len(lists) > 1:
        raise Refused(
            "bad_data",
            f"Several columns hold lists: {listing(map(str, lists))}. "
            "Leave out all but the vectors with --ignore.",
        )
    features = lists or [column for column in columns if column.kind is not Kind.TEXT]
    if not features:
        raise Refused(
            "bad_data",
            "It has no columns of numbers besides the label. Save the features as plain numbers, "
            "or name the delimiter with --delimiter.",
        )
    return features


def _has_label_name(column: Column) -> bool:
    return (column.name or "").lower() in LABEL_NAMES and column.kind is not Kind.LIST


def _named_label(columns: Sequence[Column]) -> Column | None:
    named = filter(_has_label_name, columns)
    return min(named, key=lambda c: LABEL_NAMES.index((c.name or "").lower()), default=None)


def _guess_label(columns: Sequence[Column]) -> Column:
    text = [column for column in columns if column.kind is Kind.TEXT]
    if named := _named_label(columns):
        if text and _holds_measurements(named):  # x, y and z
            raise Refused(
                "bad_data",
                f"The name of {named} says label, but it holds fractions, and there is text in "
                f"{listing(map(str, text))}. Name the label with --label.",
            )
        return named
    if len(text) > 1:
        raise Refused(
            "bad_data",
            f"Several columns hold text: {listing(map(str, text))}. Name the label with --label.",
        )
    numbers = [column for column in columns if column.kind is Kind.NUMBER]
    categorical = [column for column in numbers if column.is_categorical]
    if not (choices := text or (categorical if len(categorical) == 1 else numbers)):
        raise Refused("bad_data", "It has no label column. Add one, or give --labels FILE.")
    return choices[-1]


def _unwanted_label(columns: Sequence[Column], selection: Selection) -> Column | None:
    """A label that is not needed, but that must not be taken for a feature."""
    if any(column.kind is Kind.LIST for column in columns):
        return None
    numbers = [column for column in columns if column.kind is not Kind.TEXT]
    spare = len(numbers) - selection.shape.dim if selection.shape else 0
    if (named := _named_label(columns)) and not (spare == 0 and _holds_measurements(named)):
        return named
    if spare != 1 or len(numbers) < len(columns):
        return None
    if numbers[-1].kind is Kind.BLANK:
        return numbers[-1]
    if _holds_measurements(label := _guess_label(numbers)):
        raise Refused(
            "bad_dimension",
            f"It has {len(numbers)} features but the model takes {len(numbers) - 1}, and {label} "
            "holds fractions, so it is unlikely to be a label. Leave one out with --ignore.",
        )
    return label


def _holds_measurements(column: Column) -> bool:
    return any(is_number(cell) and _is_fraction(cell) for cell in column.values)


def _is_fraction(number: str) -> bool:
    try:
        return not float(number.replace(",", ".")).is_integer()
    except ValueError:
        return False
