"""Pre-test and variable-selection rules."""

from .informed import InequalityPretest, MixedPretest
from .nuisance import Weighted, feldstein_table, nuisance_mse_ratio, nuisance_rules
from .odds import BayesPretest
from .pretest import Pretest
from .subsets import BestSubset, Stepwise

__all__ = [
    "BayesPretest",
    "BestSubset",
    "InequalityPretest",
    "MixedPretest",
    "Pretest",
    "Stepwise",
    "Weighted",
    "feldstein_table",
    "nuisance_mse_ratio",
    "nuisance_rules",
]
