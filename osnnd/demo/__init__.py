"""`osnnd demo`: a real daemon on handwritten digits, as a story or with its console."""
