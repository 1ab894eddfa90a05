"""What a chain needs only while its estimator is fitted."""
