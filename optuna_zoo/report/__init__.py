"""A study as text and tables."""
