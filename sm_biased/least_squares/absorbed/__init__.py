"""Absorbed fixed effects on plain arrays: sum the rows by level, solve, then subtract."""

from .absorption import Absorption, absorb
from .fixed_effects import FixedEffects
from .level_counts import find_singletons, rows_outside
from .level_sums import LevelSums
from .variances import EffectVariances, effect_variances

__all__ = [
    "Absorption",
    "EffectVariances",
    "FixedEffects",
    "LevelSums",
    "absorb",
    "effect_variances",
    "find_singletons",
    "rows_outside",
]
