"""The ways in which vectors, commands and events reach and leave the daemon."""
