"""The anomaly detectors that scikit-learn lacks."""
