"""Adapting to misspecification (Armstrong, Kline and Sun, 2025).

An unrestricted estimate is unbiased; a restricted one is more precise but has an unknown bias.
Throughout, ``statistic`` is their difference over its standard error, ``bias`` is the mean of that
statistic, and ``rho`` is its correlation with the unrestricted estimate. A risk is a mean squared
error over the variance of the unrestricted estimate. All arrays broadcast.
"""

from .adaptation import METHODS, Adaptation, OptimalShift, SoftThreshold, adaptation
from .estimate_pair import EstimatePair
from .oracle import oracle_risk

__all__ = [
    "METHODS",
    "Adaptation",
    "EstimatePair",
    "OptimalShift",
    "SoftThreshold",
    "adaptation",
    "oracle_risk",
]
