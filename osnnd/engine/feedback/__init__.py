"""The results that wait for their truth, how a truth is judged, and `explain`."""
