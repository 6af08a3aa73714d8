"""Exact and simulated risk, cross-validation and the bootstrap."""
