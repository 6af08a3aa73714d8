"""Least squares as a source of the base estimate."""
