"""The deployed anomaly detector, and blends of detectors."""
