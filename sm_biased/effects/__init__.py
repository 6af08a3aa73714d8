"""Empirical Bayes for many noisy effects: shrunken estimates, robust intervals and ranks."""

from .shrinking import shrink_effects, shrink_within_groups
from .shrunk_effects import ShrunkEffects

__all__ = ["ShrunkEffects", "shrink_effects", "shrink_within_groups"]
