"""A long run of a daemon with its features on, in which everything that comes out is checked."""
