"""Linear and quadratic classifiers."""
