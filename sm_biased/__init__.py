"""Biased estimation for statsmodels."""
