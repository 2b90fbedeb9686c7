"""A study's findings as tables, plots and one page."""
