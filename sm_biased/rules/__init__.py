"""The estimators. Each is a small frozen object to pass to ``fit`` or ``fit_rule``."""

from ..core.design import Design
from ..core.outcome import Outcome
from ..core.rule import BUILT_IN, OLS, Estimate, Guarantee, Rule
from ..core.shapes import FactorRule, ScalarRule
from ..core.shrinkage import Smooth
from .adaptive.focused import Adaptive
from .information.bayes import Bayes, GPrior
from .information.inequality import Inequality, InequalityStein
from .information.mixed import Ellipsoid, Mixed
from .information.restricted import Restricted
from .ridge.auto import AutoRidge
from .ridge.canonical_fit import CanonicalFit
from .ridge.generalized import GeneralizedRidge, MinimaxRidge
from .ridge.liu import Liu
from .ridge.ordinary import Ridge
from .ridge.principal import PrincipalComponents
from .ridge.wals import WALS
from .selection.informed import InequalityPretest, MixedPretest
from .selection.nuisance import Weighted, feldstein_table, nuisance_mse_ratio, nuisance_rules
from .selection.odds import BayesPretest
from .selection.pretest import Pretest
from .selection.subsets import BestSubset, Stepwise
from .stein.after_pretest import SteinPretest
from .stein.block import BlockStein
from .stein.components import SteinComponents
from .stein.james_stein import Stein
from .stein.judge_bock import Berger, Hill, JudgeBock
from .stein.limited import LimitedTranslation
from .stein.multiple import MultipleStein
from .stein.random_regressors import Baranchik, King
from .stein.strawderman import BergerStrawderman, Strawderman

__all__ = [
    "OLS",
    "WALS",
    "Adaptive",
    "AutoRidge",
    "Baranchik",
    "Bayes",
    "BayesPretest",
    "Berger",
    "BergerStrawderman",
    "BestSubset",
    "BlockStein",
    "CanonicalFit",
    "Design",
    "Ellipsoid",
    "Estimate",
    "FactorRule",
    "GPrior",
    "GeneralizedRidge",
    "Guarantee",
    "Hill",
    "Inequality",
    "InequalityPretest",
    "InequalityStein",
    "JudgeBock",
    "King",
    "LimitedTranslation",
    "Liu",
    "MinimaxRidge",
    "Mixed",
    "MixedPretest",
    "MultipleStein",
    "Outcome",
    "Pretest",
    "PrincipalComponents",
    "Restricted",
    "Ridge",
    "Rule",
    "ScalarRule",
    "Smooth",
    "Stein",
    "SteinComponents",
    "SteinPretest",
    "Stepwise",
    "Strawderman",
    "Weighted",
    "feldstein_table",
    "nuisance_mse_ratio",
    "nuisance_rules",
]

BUILT_IN.update(
    (name, kind)
    for name in __all__
    if isinstance(kind := globals()[name], type) and issubclass(kind, Rule)
)
