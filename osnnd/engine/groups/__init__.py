"""The vectors that are buffered, and the groups that the unknown ones form as they arrive."""
