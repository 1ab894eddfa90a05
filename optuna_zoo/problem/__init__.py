"""The call's arguments, checked and frozen."""
