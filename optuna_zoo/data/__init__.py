"""From the user's `X` and `y` to checked, prepared folds."""
