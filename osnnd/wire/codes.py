"""The codes that an `error/` message can have."""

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
