"""Models that embed rows or select columns."""
