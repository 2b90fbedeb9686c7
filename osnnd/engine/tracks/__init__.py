"""Vectors that share a `track` get one answer between them."""
