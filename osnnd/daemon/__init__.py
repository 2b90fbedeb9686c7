"""The running service: sockets, signals, commands and systemd around the engine.

`service.run` runs it, and `check.check` only says whether it could.
"""
