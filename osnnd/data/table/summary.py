"""Say in one line what was taken for the labels and the features, and what was left out."""

from osnnd.data.table.columns import Column, Kind
from osnnd.data.table.roles import Roles
from osnnd.errors import listing


def summary(roles: Roles, label: str | None, dim: int, dtype: str | None) -> str:
    line = f"Took {label} as the label and " if label else "Took "
    line += f"{_features(roles, dim, dtype)} as the features"
    options = ["--label"] * roles.is_guess
    if roles.left_out:
        line += f"; left out {listing((_left_out(*item) for item in roles.left_out.items()), 6)}"
        has_numbers = any(column.kind is Kind.NUMBER for column in roles.left_out)
        options += ["--keep"] * (
            has_numbers and not (roles.has_list_column or roles.matched_by_name)
        )
    return f"{line}. To choose otherwise, give {' or '.join(options)}." if options else f"{line}."


def _features(roles: Roles, dim: int, dtype: str | None) -> str:
    first, last = roles.features[0], roles.features[-1]
    if roles.has_list_column:
        kind = f"{dtype or first.dtypes[0]} " if first.blobs else ""
        return f"{first} ({dim:,} {kind}numbers a row)"
    if first is last:
        return str(first)
    return f"{dim:,} columns ({first.heading} to {last.heading})"


def _left_out(column: Column, reason: str) -> str:
    if not reason and column.kind is Kind.TEXT:
        reason = f"such as {column.values[0][:20]!r}"
    elif column.kind is Kind.BLANK:
        reason = reason or "empty"
    return f"{column} ({reason})" if reason else str(column)
