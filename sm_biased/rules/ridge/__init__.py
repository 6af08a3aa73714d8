"""Ridge and its relatives."""

from .canonical_fit import CanonicalFit
from .generalized import GeneralizedRidge, MinimaxRidge
from .liu import Liu
from .ordinary import Ridge
from .principal import PrincipalComponents
from .wals import WALS

__all__ = [
    "WALS",
    "CanonicalFit",
    "GeneralizedRidge",
    "Liu",
    "MinimaxRidge",
    "PrincipalComponents",
    "Ridge",
]
