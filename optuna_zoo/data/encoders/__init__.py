"""One small transformer for each kind of column, and one for each kind of generated column."""
