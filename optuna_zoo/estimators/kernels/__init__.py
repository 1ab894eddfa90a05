"""Kernel machines, and linear models on expanded features."""
