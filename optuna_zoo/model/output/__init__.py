"""What happens to an estimator's answers: the link, then calibration, the cut and a quantile's shift."""
