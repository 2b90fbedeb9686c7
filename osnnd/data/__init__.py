"""Feature files in, arrays out. Every command that takes a file reads it through `read`.

A format's reader makes a `Table`. `columns` decides from a sample what each column means, and
`gather` streams the rows into one array, from which `pruning` takes any id that only its values
show. docs/reference/data-files.md gives the rules.
"""

from osnnd.data.dataset import Dataset, Form, Selection, Shape
from osnnd.data.reader import read

__all__ = ["Dataset", "Form", "Selection", "Shape", "read"]
