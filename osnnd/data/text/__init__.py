"""From bytes to a grid of cells: decoding, lines, delimiters, title rows and the header."""
