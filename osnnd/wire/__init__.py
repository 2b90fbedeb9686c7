"""Commands, messages and events as values. `codec` has their msgpack form.

Import the module you need; this one stays empty so that a control client loads no numpy.
"""
