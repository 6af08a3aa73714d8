"""The estimators. Each is a small frozen object to pass to ``fit`` or ``fit_rule``."""

from ..core.rule import OLS, Estimate, Guarantee, Rule
from ..core.shapes import FactorRule, ScalarRule
from ..core.shrinkage import Smooth
from . import information, ridge, selection, stein
from .information import *  # noqa: F403
from .ridge import *  # noqa: F403
from .selection import *  # noqa: F403
from .stein import *  # noqa: F403

__all__ = ["OLS", "Estimate", "FactorRule", "Guarantee", "Rule", "ScalarRule", "Smooth"]
__all__ += information.__all__
__all__ += selection.__all__
__all__ += stein.__all__
__all__ += ridge.__all__
