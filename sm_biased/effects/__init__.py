"""Empirical Bayes for many noisy effects: shrunken estimates, robust intervals and ranks."""

from ..models.effects import shrink_effects
from .shrunk_effects import ShrunkEffects

__all__ = ["ShrunkEffects", "shrink_effects"]
