"""Labels that are kept apart from the vectors, in any table that has a row for each.

`rows` reads the file's cells, and `matching` finds its header and its label column. `keys` pairs
its rows with the vectors by name.
"""

from osnnd.data.labels.matching import read_labels

__all__ = ["read_labels"]
