"""Decides what runs next, and for how long. Nothing here fits a model, or touches a storage or the clock."""
