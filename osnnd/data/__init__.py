"""Feature files in, arrays out. Every command that takes a file reads it through `read`.

`opening` unpacks the file, and a module of `formats` makes a `Table` of it, with the help of `text`
if it is text. `table` then decides what each column means, and loads the rows into one array.
`folder` joins the files of a folder, and `labels` adds labels that are in a file of their own.
"""

from osnnd.data.dataset import Dataset, FormatOptions, Selection, Shape
from osnnd.data.reader import read

__all__ = ["Dataset", "FormatOptions", "Selection", "Shape", "read"]
