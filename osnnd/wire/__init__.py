"""The messages of the wire protocol: bytes in, typed values out, and back.

Import the module you need; this one stays empty so that a control client loads no numpy.
"""
