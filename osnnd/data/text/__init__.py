"""From bytes to a grid of cells: decoding, delimiters, title rows and numbers."""
