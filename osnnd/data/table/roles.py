"""Decide what each column of a table means: a feature, the label, or neither."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from osnnd.data.dataset import Selection
from osnnd.data.table import label_column
from osnnd.data.table.column_finder import ColumnFinder
from osnnd.data.table.columns import Column, Kind
from osnnd.data.table.feature_columns import beside_embedding, features_by_name, vector_column
from osnnd.data.table.headings import last_word, names_identity, names_provenance
from osnnd.data.table.id_columns import is_named_fold_or_date, is_named_id
from osnnd.data.table.table import Table
from osnnd.errors import Refused

AN_ID = "an id"
_INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1|rownames|row\.names")


@dataclass(frozen=True)
class Roles:
    """Which columns of a table are read, and as what."""

    features: list[Column]  # a column each, or one column of vectors
    label: Column | None  # None unless it is read, and in the table
    extras: dict[str, Column]
    has_list_column: bool = False
    left_out: dict[Column, str] = field(default_factory=dict)  # with the reason, if there is one
    constant: Sequence[Column] = ()  # left out because their first rows are alike, as all must be
    keys: Sequence[Column] = ()  # by which a file of labels may name the rows
    is_guess: bool = False  # whether the label was chosen without the user
    matched_by_name: bool = False
    forced: Sequence[Column] = ()  # features because --keep names them
    spare: Column | None = None  # taken for a label only because the model takes a column fewer

    @property
    def names(self) -> tuple[str, ...] | None:
        """The features' names, if each has its own."""
        names = tuple(column.name for column in self.features if column.name)
        return names if len(set(names)) == len(self.features) and not self.has_list_column else None

    @property
    def text_columns(self) -> list[Column]:
        """The columns whose cells are loaded as text."""
        return list(dict.fromkeys(filter(None, [self.label, *self.extras.values(), *self.keys])))


def assign_roles(table: Table, selection: Selection) -> Roles:
    finder = ColumnFinder(table.columns)
    extras = {wanted: finder.find(wanted) for wanted in selection.extra_columns}
    if table.has_fixed_roles:
        return _fixed_roles(table, selection, extras)

    label = finder.find(selection.label) if selection.label and not selection.label_file else None
    vector = finder.find(selection.vector_column) if selection.vector_column else None
    ignored = [finder.find(wanted) for wanted in selection.ignore]
    if label in ignored:
        raise Refused("bad_data", f"Both --label and --ignore name {label}. Drop one of them.")
    if vector and vector in (label, *ignored):
        raise Refused("bad_data", f"Both --vectors and another option name {vector}. Drop one.")
    forced = _forced_features(finder, selection, [label, vector, *ignored, *extras.values()])
    free = _without(table.columns, [label, vector, *ignored])
    padding = [c for c in _without(free, extras.values()) if c.kind is Kind.BLANK and not c.name]
    free = _without(free, padding)
    index = _without(_index_columns(free, selection), forced)
    free = _without(free, index)

    named = None if vector else features_by_name(free, selection.shape)
    free = _without(free, [*extras.values(), *(named or [])])
    if not (vector or named):
        vector = vector_column(free, selection.shape)
    chosen = named or ([vector] if vector else None)
    lists = [column for column in free if column.kind is Kind.LIST]
    free = _without(free, lists)
    ids = _without([column for column in free if is_named_id(column)], forced)
    folds = _without([c for c in free if is_named_fold_or_date(c) and c not in ids], forced)

    guessed = spare = None
    constant = []
    if label is None and selection.needs_labels and not selection.label_file:
        choices = _without(free, forced)  # an id may be a class's, but a fold is a last resort
        guessed = label_column.guess_label(_without(choices, folds) or choices, index, bool(chosen))
        if not label_column.named_label([guessed]):
            constant = [c for c in choices if c.kind is Kind.TEXT and label_column.is_constant(c)]
            constant = [column for column in constant if not names_provenance(column.name)]
    elif label is None:
        if not chosen:
            choices = _without(free, [*ids, *folds])
            guessed = label_column.unwanted_label(choices, forced, selection.shape)
            if guessed and guessed.kind is Kind.NUMBER and not label_column.named_label([guessed]):
                spare = guessed
        if not guessed and selection.reads_label_column:
            choices = _without([*free, *index], forced)
            guessed = label_column.likely_label(choices, ids, selection.only_class)
            if selection.wants_labels and guessed and not names_identity(guessed.name):
                guessed = label_column.named_label([guessed])
    label = label or guessed

    left_out = dict.fromkeys(index, "a row index") | dict.fromkeys([*lists, *free], "")
    if not chosen:
        numbers = [c for c in _without(free, [label, *ids, *folds]) if c.kind is Kind.NUMBER]
        beside = _without(beside_embedding(numbers), forced)
        fits_model = selection.shape and len(numbers) == selection.shape.dim
        chosen = numbers if fits_model else _without(numbers, beside)
        padding += [c for c in _without(free, [label]) if c.kind is Kind.BLANK]
        left_out |= dict.fromkeys(ids, AN_ID) | dict.fromkeys(folds, "a fold, a batch or a date")
    if not chosen:
        raise Refused(
            "bad_data",
            "It has no columns of numbers besides the label, ids and folds. Save the features as "
            "plain numbers, name the delimiter with --delimiter, or take a column with --keep.",
        )
    read_label = label if selection.reads_label_column else None
    left_out |= {label: "the label"} if guessed and label and not read_label else {}
    unused = _without(list(left_out), [read_label, *chosen, *extras.values()])
    return Roles(
        features=chosen,
        label=read_label,
        extras=extras,
        has_list_column=vector is not None,
        left_out={column: left_out[column] for column in unused},
        constant=_without([*padding, *constant], [label]),
        keys=_keys(_without(table.columns, [*chosen, *padding, *ignored]), selection),
        is_guess=bool(guessed and read_label),
        matched_by_name=named is not None,
        forced=forced,
        spare=spare,
    )


def _fixed_roles(table: Table, selection: Selection, extras: dict[str, Column]) -> Roles:
    if selection.ignore:
        raise Refused("bad_data", "It has no columns for --ignore to leave out. Drop the flag.")
    vectors = [column for column in table.columns if column.holds_lists]
    label = table.label if selection.reads_label_column else None
    keys = _keys(_without(table.columns, vectors), selection)
    return Roles(vectors, label, extras, has_list_column=True, keys=keys)


def _keys(columns: Sequence[Column], selection: Selection) -> list[Column]:
    if not (selection.label_file and selection.reads_labels):
        return []
    numbers = [c for c in columns if c.kind is Kind.NUMBER and c.name is not None]
    named = [c for c in numbers if is_named_id(c) or last_word(c.name) in ("", "ids", "index")]
    return [c for c in columns if c.kind is Kind.TEXT and not c.blobs] + named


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


def _without(columns: Sequence[Column], others: Iterable[Column | None]) -> list[Column]:
    gone = set(others)
    return [column for column in columns if column not in gone]


def _index_columns(columns: Sequence[Column], selection: Selection) -> list[Column]:
    """The row indices that pandas and R add. Repeated words are more likely the label."""
    features = (selection.shape and selection.shape.features) or ()
    return [
        column
        for column in columns
        if column.name is not None
        and (
            _INDEX_NAME.fullmatch(column.name) or (column.is_index and column.name not in features)
        )
        and (column.name or column is columns[0])
        and column.kind is not Kind.LIST
        and (column.kind is not Kind.TEXT or len(set(column.sample)) == len(column.sample))
    ]
