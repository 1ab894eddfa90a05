"""Scorers, and the goals of a study."""
