"""Exact nearest neighbours. `distance` is the definition, and every index reproduces it."""
