"""Find the features of a table: the one column that holds vectors, or a column for each number."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from osnnd.data.dataset import Shape
from osnnd.data.table.column_finder import ColumnFinder
from osnnd.data.table.columns import Column, Kind
from osnnd.data.table.headings import names_detector_output, names_label, names_vector
from osnnd.data.table.packed import is_packed, unpack
from osnnd.errors import Refused, listing

FEWEST_EMBEDDED = 8  # fewer numbers may be a box or a score, but hardly an embedding
_LONGEST_DIGEST = 64  # bytes
_NUMBERED = re.compile(r"(.*?)[\W_]*[0-9]+\W?")
_SAVED_OBJECT = re.compile(rb"\x80[\x02-\x05]|\x93NUMPY")
_FRACTION = re.compile(r"[0-9]\.[0-9]")


def features_by_name(columns: Sequence[Column], shape: Shape | None) -> list[Column] | None:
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


def vector_column(columns: Sequence[Column], shape: Shape | None) -> Column | None:
    """The column that holds the vectors, or None if each feature has a column of its own."""
    numbers = sum(column.kind is Kind.NUMBER for column in columns)
    vector = _best_list([column for column in columns if column.kind is Kind.LIST], shape)
    if vector and not (names_vector(vector.name) or (shape and vector.length == shape.dim)):
        if vector.length < FEWEST_EMBEDDED <= numbers:
            vector = None  # a box beside the features
        elif FEWEST_EMBEDDED <= vector.length < numbers:
            raise Refused(
                "bad_data",
                f"The features may be the lists in {vector}, or the {numbers:,} columns of "
                f"numbers. Give --vectors {vector.argument}, or --ignore {vector.argument}.",
            )
    for column in columns:
        if column.kind is Kind.TEXT and not (vector and names_vector(vector.name)):
            _require_no_unread_vectors(column, vector.length if vector else numbers)
    return vector


def beside_embedding(columns: Sequence[Column]) -> list[Column]:
    """The columns of numbers that stand beside a run of numbered ones, but are no part of it."""
    stems = {c: found[1] for c in columns if (found := _NUMBERED.fullmatch(c.name or ""))}
    runs = [stem for stem, count in Counter(stems.values()).items() if count >= FEWEST_EMBEDDED]
    others = [column for column in columns if stems.get(column) not in runs]
    if len(runs) != 1:
        return []
    if runs[0].lower().startswith(("emb", "desc", "enc", "vec")) and names_vector(runs[0]):
        return others
    return [column for column in others if names_detector_output(column.name)]


def _best_list(lists: list[Column], shape: Shape | None) -> Column | None:
    signs: list[Callable[[Column], bool]] = [
        lambda column: bool(shape and column.length == shape.dim),
        lambda column: not names_label(column.name),
        lambda column: column.length >= FEWEST_EMBEDDED,
        lambda column: names_vector(column.name),
        lambda column: column.has_even_lists,
        lambda column: column.holds_fractions,
    ]
    for sign in signs:
        lists = list(filter(sign, lists)) or lists
    if len(lists) > 1:
        raise Refused(
            "bad_data",
            f"Several columns hold lists: {listing(map(str, lists))}. "
            "Name the one that holds the vectors with --vectors.",
        )
    return lists[0] if lists else None


def _require_no_unread_vectors(column: Column, dim: int) -> None:
    """Or the model would be fitted on the few numbers beside them, such as a confidence."""
    remedy = f"If they are not the features, give --ignore {column.argument}."
    if column.blobs and len(column.blobs[0]) > max(_LONGEST_DIGEST, 4 * dim):
        raise Refused(
            "bad_data",
            f"Each cell of {column} holds {len(column.blobs[0]):,} bytes that are not plain "
            f"floats. Save them as lists, or give --vectors {column.argument} and --dtype. "
            + remedy,
        )
    example = column.values[0]
    if dim < FEWEST_EMBEDDED and is_packed(example) and _SAVED_OBJECT.match(unpack(example) or b""):
        raise Refused(
            "bad_data",
            f"The cells of {column} hold the bytes of a pickle or an .npy file, which are never "
            f"loaded. Save them as lists of numbers. {remedy}",
        )
    is_named = names_vector(column.name) and dim < FEWEST_EMBEDDED
    if is_named or len(_FRACTION.findall(example)) > max(dim, FEWEST_EMBEDDED):
        raise Refused(
            "bad_data",
            f"The cells of {column}, such as {example[:40]!r}, cannot be read as vectors. "
            f"Save them as lists of numbers. {remedy}",
        )
