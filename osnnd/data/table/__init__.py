"""From a table to vectors and labels.

`table` and `columns` describe what a format has read, and `nested` flattens records into that.
`roles` decides from a sample what each column means, `loading` streams the rows through
`conversion` into one array, and `pruning` removes the ids that only their values reveal. `summary`
and `warnings` tell the user what was chosen, and what is still in doubt.
"""
