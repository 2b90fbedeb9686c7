"""A reader for each format. Each makes a `Table`, and leaves its meaning open."""
