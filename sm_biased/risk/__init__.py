"""Exact and simulated risk."""
