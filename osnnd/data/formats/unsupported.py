"""Formats that are recognised only so that the refusal can name them."""

import codecs
import re

from osnnd.data.formats.base import Source
from osnnd.data.table.table import Table
from osnnd.errors import Refused

_SIGNATURES = {
    rb"\xd0\xcf\x11\xe0": "an .xls workbook, or one with a password",
    rb"\x80[\x02-\x05]|\([dl]p0\n|cnumpy\.": "a pickle, which could run code and is never loaded",
    rb"\x89HDF": "an HDF5 file",
    rb"ARROW1|\xff\xff\xff\xff....\x10\0\0\0": "an Arrow or Feather file",
    rb"MATLAB \d": "a MATLAB file",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd",
    rb"\x89OSNN": "an osnnd model",
    rb"SQLite format": "an SQLite database",
    rb'...\0\0\0\0\0\{"': "a safetensors file",
    rb"[!-~]+ \0B[FDC][VM]": "a binary Kaldi archive, rather than one written with `ark,t:`",
    rb"version https://git-lfs": "a Git LFS pointer, which `git lfs pull` replaces by the data",
    rb"(?i)\s*<(!doctype html|html|\?xml)": "a web page or XML",
}
# UTF-16 without its mark, or control codes. A few NULs in a row may be the padding of a name.
_NOT_TEXT = re.compile(rb"([^\0]\0){3}|\0{256}|[\x01-\x08].*[\x01-\x08].*[\x01-\x08]", re.DOTALL)
_BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def matches(source: Source) -> bool:
    return _fault(source) is not None


def read(source: Source) -> Table:
    raise Refused("bad_data", f"It is {_fault(source)}.")


def _fault(source: Source) -> str | None:
    remedy = "Save the features as CSV, Parquet or .npz"
    for signature, name in _SIGNATURES.items():
        if re.match(signature, source.start, re.DOTALL):
            return f"{name}. {remedy}"
    is_wide = source.selection.format.encoding or source.start.startswith(_BYTE_ORDER_MARKS)
    if not is_wide and _NOT_TEXT.search(source.start):
        return f"neither text nor a known format. {remedy}, or name its --encoding"
    return None
