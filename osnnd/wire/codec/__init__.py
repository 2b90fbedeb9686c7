"""The msgpack form of commands, messages and events."""
