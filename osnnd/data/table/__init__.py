"""From a table to vectors and labels: column roles, conversion and warnings."""
