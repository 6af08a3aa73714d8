"""The estimators. Each is a small frozen object to pass to ``fit`` or ``fit_rule``."""

from ..core.design import Design
from ..core.outcome import Outcome
from ..core.rule import BUILT_IN, OLS, Estimate, Guarantee, Rule
from ..core.shapes import FactorRule, ScalarRule
from ..core.shrinkage import Smooth
from . import information, ridge, selection, stein
from .adaptive.focused import Adaptive
from .information import *  # noqa: F403
from .ridge import *  # noqa: F403
from .selection import *  # noqa: F403
from .stein import *  # noqa: F403

__all__ = [
    "OLS",
    "Adaptive",
    "Design",
    "Estimate",
    "FactorRule",
    "Guarantee",
    "Outcome",
    "Rule",
    "ScalarRule",
    "Smooth",
]
__all__ += information.__all__
__all__ += selection.__all__
__all__ += stein.__all__
__all__ += ridge.__all__

BUILT_IN.update(
    (name, kind)
    for name in __all__
    if isinstance(kind := globals()[name], type) and issubclass(kind, Rule)
)
