"""Feature files in, arrays out. Every command that takes a file reads it through `read`."""

from osnnd.data.dataset import Dataset, Selection, Shape
from osnnd.data.reader import read

__all__ = ["Dataset", "Selection", "Shape", "read"]
