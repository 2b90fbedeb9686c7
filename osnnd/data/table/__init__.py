"""From a table to vectors and labels.

`table`, `columns`, `cells` and `numbers` describe what a format has read. `roles` decides from a
sample what each column means, `loading` streams the rows through `conversion` into one array, and
`pruning` removes the ids that only their values reveal. `warnings` reports what is still in doubt.
"""
