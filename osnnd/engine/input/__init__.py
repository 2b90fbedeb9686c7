"""Decoded input on its way to the search: the queue, its sources, and blocks of rows."""
