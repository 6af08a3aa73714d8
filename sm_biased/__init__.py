"""Biased estimation for statsmodels: OLS beside Stein, pre-test and ridge, with exact risk."""

from . import rules
from ._version import __version__
from .comparison.comparison import Comparison, compare
from .comparison.fit import InferenceWarning, SingularDesignWarning
from .comparison.monte_carlo import MonteCarlo, monte_carlo
from .comparison.results import Results
from .core.archive import load, restore
from .core.checks import NeedsRows, NotApplicable
from .core.restriction import polynomial_lag
from .effects import shrink_effects
from .inputs.stats import SufficientStats
from .inputs.streams.sources import ChunkError
from .models.regression import (
    BiasedRegression,
    PretestRegression,
    RestrictedRegression,
    RidgeRegression,
    SteinRegression,
)

__all__ = [
    "BiasedRegression",
    "ChunkError",
    "Comparison",
    "InferenceWarning",
    "MonteCarlo",
    "NeedsRows",
    "NotApplicable",
    "PretestRegression",
    "RestrictedRegression",
    "Results",
    "RidgeRegression",
    "SingularDesignWarning",
    "SteinRegression",
    "SufficientStats",
    "__version__",
    "compare",
    "load",
    "monte_carlo",
    "polynomial_lag",
    "restore",
    "rules",
    "shrink_effects",
]
