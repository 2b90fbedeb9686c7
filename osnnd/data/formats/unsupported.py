"""Formats that are recognised only so that the refusal can name them."""

import re

from osnnd.data.formats.base import Source
from osnnd.data.table.table import Table
from osnnd.errors import Refused

_SIGNATURES = {
    rb"\xd0\xcf\x11\xe0": "an .xls workbook, or one with a password",
    rb"\x80[\x02-\x05]": "a pickle, which is never loaded because it can run code",
    rb"\x89HDF": "an HDF5 file",
    rb"ARROW1": "a Feather file",
    rb"MATLAB \d": "a MATLAB file",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd",
    rb"\x89OSNN": "an osnnd model",
}


def matches(source: Source) -> bool:
    return any(re.match(signature, source.start) for signature in _SIGNATURES)


def read(source: Source) -> Table:
    what = next(name for mark, name in _SIGNATURES.items() if re.match(mark, source.start))
    raise Refused("bad_data", f"It is {what}. Save the features as CSV, Parquet or .npz.")
