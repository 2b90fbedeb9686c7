"""The codes that an `error/` message can have, and the reasons in `requests_dropped`."""

INPUT_ERRORS = (
    "bad_message",
    "bad_dimension",
    "not_finite",
    "zero_vector",
    "wrong_embedder",
    "too_large",
    "too_many_sources",
    "overloaded",
)
DROP_REASONS = ("overloaded", "unread", "events", "connections", "too_slow")
