"""A module for each file format. To add one, write it as `base.Format` says and list it here."""

from osnnd.data.formats import (
    arff,
    delimited,
    json_values,
    libsvm,
    named_lines,
    npy,
    npz,
    parquet,
    unsupported,
    xlsx,
)
from osnnd.data.formats.base import Format

# The first format that matches reads the file. So binary formats come before those of text, and
# `delimited`, which takes any text, comes last.
FORMATS: list[Format] = [
    npy,
    parquet,
    xlsx,
    npz,
    unsupported,
    json_values,
    arff,
    libsvm,
    named_lines,
    delimited,
]
