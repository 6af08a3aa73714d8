"""The distribution to which an F statistic is referred."""

import math
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy import special

from ..utility.arrays import FloatArray
from .noncentral import MANY, f_critical, f_pvalue

# A simulated distribution is tabulated near these tail probabilities.
TAILS = np.array([0.9, 0.6, 0.35, 0.2, 0.1, 0.05, 0.025, 0.01, 0.004])


@dataclass(frozen=True, eq=False)
class Reference:
    """An F distribution, after the statistic is rescaled.

    Attributes
    ----------
    df_num, df_denom : float
    kind : {"F", "Hotelling", "simulated"}
    statistics, equivalents : ndarray
        Values of the statistic, and the values of F that are exceeded as often. Their ratio is
        interpolated between them and held constant beyond them.
    """

    df_num: int
    df_denom: float
    kind: str = "F"
    statistics: FloatArray = field(default_factory=lambda: np.ones(1))
    equivalents: FloatArray = field(default_factory=lambda: np.ones(1))

    @classmethod
    def hotelling(cls, df_num: int, df: float) -> "Reference":
        """For a covariance that is distributed as if estimated from ``df`` independent draws."""
        df_denom = df - df_num + 1
        return cls(df_num, df_denom, "Hotelling", np.ones(1), np.array([df_denom / df]))

    def equivalent(self, fvalue: FloatArray | float) -> FloatArray:
        """The value of F with the same p-value."""
        return _rescaled(fvalue, self.statistics, self.equivalents)

    def pvalue(self, fvalue: FloatArray | float) -> FloatArray:
        """The chance of a larger statistic when the restriction holds."""
        return f_pvalue(self.equivalent(fvalue), self.df_num, self.df_denom)

    def critical(self, alpha: float) -> float:
        """The value that the statistic exceeds with probability ``alpha``."""
        usual = f_critical(alpha, self.df_num, self.df_denom)
        return float(_rescaled(usual, self.equivalents, self.statistics))

    def __str__(self) -> str:
        if self.kind == "F":
            return f"F({self.df_num}, {self.df_denom:.0f})"
        return f"F({self.df_num}, {self.kind})"


def _rescaled(value: FloatArray | float, old: FloatArray, new: FloatArray) -> FloatArray:
    if len(old) == 1:
        return np.asarray(value * (new[0] / old[0]))
    logs = np.log(np.maximum(value, old[0]))
    return np.asarray(value * np.exp(np.interp(logs, np.log(old), np.log(new / old))))


def fit_reference(variances: FloatArray) -> tuple[Reference, float]:
    """The reference for a covariance with these eigenvalues, (draws, J), when the truth is I.

    With normal errors the estimate is independent of the residuals, and so of its covariance.
    Given that covariance the Wald statistic is a weighted sum of chi-squares, whose tail
    Satterthwaite's approximation gives. Averaging those tails needs far fewer draws than counting
    rejections would. Also returns the error that simulation leaves in the size of a 5% test.
    """
    count, rank = variances.shape
    first, second = np.sum(1 / variances, axis=1), np.sum(1 / variances**2, axis=1)
    multiple, df = second / first / rank, first**2 / second
    # Tabulate at rough quantiles of the statistic, from Wilson and Hilferty's approximation.
    normals = _normals()[: len(_normals()) // count * count].reshape(-1, count)
    cubes = np.maximum(1 - 2 / (9 * df) + normals * np.sqrt(2 / (9 * df)), 0.05) ** 3
    nodes = np.quantile(multiple * df * cubes, 1 - TAILS)
    tails = special.chdtrc(df, nodes[:, None] / multiple)
    pvalues = tails.mean(axis=1)

    # Choose the F whose tail falls as fast, between the 20% point and the last one.
    candidates = np.geomspace(0.5, MANY, 100)[:, None]
    spreads = np.diff(np.log(_f_quantiles(pvalues[[3, -1]], rank, candidates)))[:, 0]
    logs = np.interp(-math.log(nodes[-1] / nodes[3]), -spreads, np.log(candidates[:, 0]))
    df_denom = float(np.exp(logs))
    reference = Reference(rank, df_denom, "simulated", nodes, _f_quantiles(pvalues, rank, df_denom))
    return reference, float(tails[5].std() / math.sqrt(count))


def _f_quantiles(tails: FloatArray, df_num: int, df_denom: FloatArray | float) -> FloatArray:
    share = special.betainccinv(df_num / 2, df_denom / 2, tails)
    return np.asarray(df_denom / df_num * share / np.maximum(1 - share, 1e-300))


@cache
def _normals() -> FloatArray:
    return np.random.default_rng(0).standard_normal(8192)
