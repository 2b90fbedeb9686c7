"""Whether the answers are still right: late truth, sliding windows, estimates and alarms.

The steps that run for each vector are compiled, and work on a block at a time.
"""
