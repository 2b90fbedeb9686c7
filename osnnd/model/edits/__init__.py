"""Live edits, as functions from a model to a new one, and the checks on them."""

from osnnd.model.edits.classes import (
    blank_model,
    enrolled,
    has_all,
    is_blank,
    merged,
    no_such_class,
    renamed,
    without_class,
)

__all__ = [
    "blank_model",
    "enrolled",
    "has_all",
    "is_blank",
    "merged",
    "no_such_class",
    "renamed",
    "without_class",
]
