"""Ridge and its relatives."""

from .auto import AutoRidge
from .canonical_fit import CanonicalFit
from .generalized import GeneralizedRidge, MinimaxRidge
from .liu import Liu
from .ordinary import Ridge
from .principal import PrincipalComponents
from .wals import WALS

__all__ = [
    "WALS",
    "AutoRidge",
    "CanonicalFit",
    "GeneralizedRidge",
    "Liu",
    "MinimaxRidge",
    "PrincipalComponents",
    "Ridge",
]
