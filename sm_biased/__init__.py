"""Biased estimation for statsmodels: OLS beside Stein, pre-test and ridge, with exact risk."""

from . import rules
from ._version import __version__
from .effects.shrunk_effects import ShrunkEffects
from .fit.base import InferenceWarning, SingularDesignWarning
from .inputs.stats import SufficientStats
from .inputs.streams.sources import ChunkError
from .models.adapt import adapt
from .models.compare import compare
from .models.effects import shrink_effects
from .models.monte_carlo import monte_carlo
from .models.regression import (
    BiasedRegression,
    PretestRegression,
    RestrictedRegression,
    RidgeRegression,
    SteinRegression,
)
from .models.shrink import shrink
from .restrictions.restriction import all_equal, polynomial_lag
from .results.adapt import AdaptiveEstimate
from .results.comparison import Comparison
from .results.monte_carlo import MonteCarlo
from .results.regression_results import Results
from .results.shrunk_results import ShrunkResults
from .storage.archive import load, restore
from .utility.checks import NeedsRows, NotApplicable

__all__ = [
    "AdaptiveEstimate",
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
    "ShrunkEffects",
    "ShrunkResults",
    "SingularDesignWarning",
    "SteinRegression",
    "SufficientStats",
    "__version__",
    "adapt",
    "all_equal",
    "compare",
    "load",
    "monte_carlo",
    "polynomial_lag",
    "restore",
    "rules",
    "shrink",
    "shrink_effects",
]
