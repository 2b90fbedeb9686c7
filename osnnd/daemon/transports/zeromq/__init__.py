"""The ZeroMQ sockets, and who may connect to them."""
