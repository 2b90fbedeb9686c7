"""Decide what each column of a table means: a feature, the label, or neither."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from osnnd.data.dataset import Selection, Shape
from osnnd.data.table.cells import normal_labels
from osnnd.data.table.column_finder import ColumnFinder
from osnnd.data.table.columns import LABEL_NAMES, Column, Kind
from osnnd.data.table.id_columns import is_named_fold_or_date, is_named_id
from osnnd.data.table.table import Table
from osnnd.errors import Refused, listing

_INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1|rownames|row\.names")
_IDENTITY_NAME = re.compile(r"name|person|who|subject|identity|speaker|intent", re.IGNORECASE)


@dataclass(frozen=True)
class Roles:
    """Which columns of a table are read, and as what."""

    features: list[Column]  # a column each, or one column of lists
    label: Column | None  # None unless it is read, and in the table
    extras: dict[str, Column]
    blank: list[Column]  # left out as padding, so they must stay blank
    matched_by_name: bool = False
    forced: Sequence[Column] = ()  # features because --keep names them
    spare: Column | None = None  # taken for a label only because the model takes a column fewer

    @property
    def has_list_column(self) -> bool:
        return self.features[0].kind is Kind.LIST

    @property
    def names(self) -> tuple[str, ...] | None:
        """The features' names, if each has its own."""
        names = tuple(column.name for column in self.features if column.name)
        return names if len(set(names)) == len(self.features) and not self.has_list_column else None


def assign_roles(table: Table, selection: Selection) -> Roles:
    """Choose the label and the features. Each guess is added to the table's notes."""
    finder = ColumnFinder(table.columns)
    extras = {wanted: finder.find(wanted) for wanted in selection.extra_columns}
    needs_label = selection.needs_labels and not selection.label_file
    if table.has_fixed_roles:
        if selection.ignore:
            raise Refused("bad_data", "It has no columns for --ignore to leave out. Drop the flag.")
        vectors = [column for column in table.columns if column.holds_lists]
        return Roles(vectors, table.label if selection.reads_label_column else None, extras, [])

    label = finder.find(selection.label) if selection.label and not selection.label_file else None
    ignored = [finder.find(wanted) for wanted in selection.ignore]
    if label in ignored:
        raise Refused("bad_data", f"Both --label and --ignore name {label}. Drop one of them.")
    forced = _forced_features(finder, selection, [label, *ignored, *extras.values()])
    free = _without(table.columns, [label, *ignored])
    blank = [c for c in _without(free, extras.values()) if c.kind is Kind.BLANK and not c.name]
    free = _without(free, blank)
    index = _without(_index_columns(free), forced)
    free = _without(free, index)

    named = _features_by_name(free, selection.shape)
    free = _without(free, [*extras.values(), *(named or [])])
    ids = _without([column for column in free if is_named_id(column)], forced)
    folds = _without([c for c in free if is_named_fold_or_date(c) and c not in ids], forced)
    guessed = spare = None
    if label is None and needs_label:  # an id may be a class's, but a fold is a last resort
        choices = _without(free, forced)
        guessed = _guess_label(_without(choices, folds) or choices)
    elif label is None:
        if named is None:
            guessed = _unwanted_label(_without(free, [*ids, *folds]), forced, selection)
            is_plain = guessed and guessed.kind is Kind.NUMBER and not _has_label_name(guessed)
            spare = guessed if is_plain else None
        if not guessed and selection.reads_label_column:
            guessed = _likely_label(_without(free, forced), ids, selection.only_class)
    label = label or guessed
    ids, folds = _without(ids, [label]), _without(folds, [label])
    free = _without(free, [label, *ids, *folds])
    features = named or _features_by_kind(free)

    notes = table.notes
    if guessed:
        unused = "" if selection.reads_label_column else ", which is not used"
        notes.append(f"Took {guessed} as the label{unused}; --label chooses another.")
    if index := _without(index, extras.values()):
        notes.append(f"Left out {listing(map(str, index))}, as a row index.")
    if named or features[0].kind is Kind.LIST:
        free += [*ids, *folds]
    else:
        notes += [left_out_note(column, "an id") for column in ids]
        notes += [left_out_note(column, "a fold, a batch or a date") for column in folds]
    rest = _without(free, features)
    if rest := [column for column in rest if needs_label or not _has_label_name(column)]:
        why = "the model does not use" if named else "cannot be part of the vector"
        notes.append(f"Left out what {why}: {listing(map(_with_example, rest))}.")
    label = label if selection.reads_label_column else None
    roles = Roles(features, label, extras, blank, named is not None, forced, spare)
    if selection.shape and selection.shape.features and not named and not roles.has_list_column:
        notes.append("It has no header, so its columns are taken to be in the model's order.")
    if not selection.shape and features[0].name and not roles.names and not roles.has_list_column:
        notes.append("Its column names are not all different, so the model will match by position.")
    return roles


def left_out_note(column: Column, what: str) -> str:
    return f"Left out {column}, as {what}; --keep {column.argument} makes it a feature."


def _forced_features(
    finder: ColumnFinder, selection: Selection, taken: Sequence[Column | None]
) -> list[Column]:
    forced = [finder.find(wanted) for wanted in selection.forced]
    for column in forced:
        if column in taken:
            raise Refused("bad_data", f"Both --keep and another option name {column}. Drop one.")
        if column.kind is Kind.TEXT:
            raise Refused("bad_data", f"There is text in {column}, not a feature. Drop --keep.")
    return forced


def _with_example(column: Column) -> str:
    is_text = column.kind is Kind.TEXT
    return f"{column} (such as {column.values[0][:20]!r})" if is_text else str(column)


def _without(columns: Sequence[Column], others: Iterable[Column | None]) -> list[Column]:
    gone = set(others)
    return [column for column in columns if column not in gone]


def _index_columns(columns: Sequence[Column]) -> list[Column]:
    """The row indices that pandas and R add. Repeated words are more likely the label."""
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
    finder = ColumnFinder(columns)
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
            "It has no columns of numbers besides the label, ids and folds. Save the features as "
            "plain numbers, name the delimiter with --delimiter, or take a column with --keep.",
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
        if text and named.holds_fractions:  # x, y and z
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


def _likely_label(
    columns: Sequence[Column], ids: Sequence[Column], expected: str | None
) -> Column | None:
    """The column that says whose each row is, in a table that need not have one."""
    if (named := _named_label(columns)) and not named.holds_fractions:
        return named
    text = [column for column in columns if column.kind is Kind.TEXT]
    choices = [
        *(column for column in text if expected in normal_labels(column.values)),
        *(column for column in text if _IDENTITY_NAME.fullmatch(column.name or "")),
        *(column for column in text if not _describes_each_row(column)),
        *(column for column in ids if 1 < len(set(column.values)) < len(column.values)),
    ]
    return next(iter(choices), None)


def _describes_each_row(column: Column) -> bool:
    """Whether each row has its own value, as with file names, times and sentences."""
    values = column.values
    unlike_names = (re.search(r"[\d/\\?]|\.\w", value) or value.count(" ") > 2 for value in values)
    return len(set(values)) == len(values) and 2 * sum(map(bool, unlike_names)) > len(values)


def _unwanted_label(
    columns: Sequence[Column], forced: Sequence[Column], selection: Selection
) -> Column | None:
    """A label that is not needed, but that must not be taken for a feature."""
    if any(column.kind is Kind.LIST for column in columns):
        return None
    numbers = [column for column in columns if column.kind is not Kind.TEXT]
    spare = len(numbers) - selection.shape.dim if selection.shape else 0
    named = _named_label(_without(columns, forced))
    if named and not (spare == 0 and named.holds_fractions):
        return named
    # Of two too many, the other may prove to be an id once its values are read.
    if spare not in (1, 2) or len(numbers) < len(columns) or numbers[-1] in forced:
        return None
    if numbers[-1].kind is Kind.BLANK:
        return numbers[-1]
    label = _guess_label(_without(numbers, forced))
    return None if label.holds_fractions else label
