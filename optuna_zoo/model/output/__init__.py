"""What happens to an estimator's answers: the link, calibration, the cut, a shift and an interval."""
