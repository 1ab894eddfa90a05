"""The deployed model: a chain of fitted steps from raw rows to the user's units, and blends of chains."""
