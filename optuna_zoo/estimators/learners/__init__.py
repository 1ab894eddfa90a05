"""Detectors that learn from known anomalies, and still catch other kinds."""
