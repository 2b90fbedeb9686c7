"""The daemon's settings, and the places where its files are by default.

Import the module you need; this one stays empty so that finding the daemon loads no pydantic.
"""
