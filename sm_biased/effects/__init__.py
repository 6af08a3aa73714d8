"""Empirical Bayes for many noisy effects: shrunken estimates, robust intervals and ranks."""
