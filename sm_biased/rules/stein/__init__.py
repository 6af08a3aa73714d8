"""Stein rules."""

from .after_pretest import SteinPretest
from .block import BlockStein
from .components import SteinComponents
from .james_stein import Stein
from .judge_bock import Berger, Hill, JudgeBock
from .limited import LimitedTranslation
from .multiple import MultipleStein
from .random_regressors import Baranchik, King
from .strawderman import BergerStrawderman, Strawderman

__all__ = [
    "Baranchik",
    "Berger",
    "BergerStrawderman",
    "BlockStein",
    "Hill",
    "JudgeBock",
    "King",
    "LimitedTranslation",
    "MultipleStein",
    "Stein",
    "SteinComponents",
    "SteinPretest",
    "Strawderman",
]
