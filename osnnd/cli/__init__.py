"""The two programs. A command parses, calls and prints; slow imports wait until it runs."""
