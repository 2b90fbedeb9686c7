"""What webhooks and MQTT share.

    the loop:    Selection -> Flood -> Feed
    the worker:                          -> Backlog -> the receiver

Import the module you need; this one stays empty, so that a daemon with neither loads none of them.
"""
