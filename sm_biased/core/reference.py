"""The distributions to which t and F statistics are referred."""

import math
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from scipy import special

from ..utility.arrays import FloatArray, divide
from .noncentral import MANY, f_critical, f_pvalue

# A simulated distribution is tabulated near these tail probabilities.
TAILS = np.array([0.9, 0.6, 0.35, 0.2, 0.1, 0.05, 0.025, 0.01, 0.004])


@dataclass(frozen=True, eq=False)
class ContrastReference:
    """The null distribution of each contrast's estimate over its standard error.

    It is a mixture of scaled t distributions, one for each working model of the errors. The last
    axis of the arrays runs over those models, and the one before it over the contrasts.

    Attributes
    ----------
    scales : ndarray
        The mean of the squared standard error over the true variance. NaN withholds the test.
    dfs : ndarray
        Degrees of freedom; infinite for the normal.
    weights : ndarray
        The models' weights, which sum to one.
    """

    scales: FloatArray
    dfs: FloatArray
    weights: FloatArray = field(default_factory=lambda: np.ones(1))

    @classmethod
    def textbook(cls, df: FloatArray | float) -> "ContrastReference":
        """Student's t."""
        dfs = np.asarray(df, dtype=float)[..., None]
        return cls(np.ones(dfs.shape), dfs)

    @property
    def df(self) -> FloatArray:
        """Each contrast's degrees of freedom, averaged over the models."""
        return np.where(np.isnan(self.scales), np.nan, self.dfs) @ self.weights

    def pvalue(self, statistic: FloatArray | float) -> FloatArray:
        """The two-sided p-value of each contrast's statistic."""
        adjusted = np.abs(statistic)[..., None] * np.sqrt(self.scales)
        return 2 * special.stdtr(self.dfs, -adjusted) @ self.weights

    def critical(self, alpha: float) -> FloatArray:
        """The half-length of each ``1 - alpha`` interval, in standard errors."""
        each = -special.stdtrit(self.dfs, alpha / 2) / np.sqrt(self.scales)
        if len(self.weights) == 1:
            return each[..., 0]
        # The secant method, on logarithms. The answer lies among the models' own values.
        low, high = np.log(each.min(axis=-1)), np.log(each.max(axis=-1))
        old, new = low, np.log(each) @ self.weights
        old_excess = np.log(self.pvalue(np.exp(old)) / alpha)
        for _ in range(40):
            excess = np.log(np.maximum(self.pvalue(np.exp(new)), 1e-300) / alpha)
            is_open = np.abs(excess) > 1e-12
            if not is_open.any():
                break
            step = is_open * divide(excess * (new - old), old_excess - excess, 0.0)
            old, old_excess, new = new, excess, np.clip(new + step, low, high)
        return np.exp(new)

    def rescaled(self, ratios: FloatArray | float) -> "ContrastReference":
        """The same tests, for squared standard errors that are ``ratios`` times as large."""
        return replace(self, scales=self.scales * np.asarray(ratios)[..., None])

    def as_share(self, shares: FloatArray, df_rest: float) -> "ContrastReference":
        """The reference for variances of which this describes ``shares``; the rest is unbiased."""
        shares = shares[..., None]
        own = np.where(shares > 0, shares / self.scales, 0.0)
        total = own + 1 - shares
        noise = own**2 / self.dfs + (1 - shares) ** 2 / min(df_rest, MANY)
        return ContrastReference(1 / total, divide(total**2, noise, np.inf), self.weights)

    def joined(self, other: "ContrastReference") -> "ContrastReference":
        """These contrasts, followed by others under the same models."""
        scales, dfs = np.vstack([self.scales, other.scales]), np.vstack([self.dfs, other.dfs])
        return replace(self, scales=scales, dfs=dfs)

    def take(self, contrasts: int | slice | np.ndarray) -> "ContrastReference":
        """The reference of one contrast, or of some."""
        if self.scales.ndim == 1:
            return self
        dfs = np.broadcast_to(self.dfs, self.scales.shape)
        return replace(self, scales=self.scales[..., contrasts, :], dfs=dfs[..., contrasts, :])


@dataclass(frozen=True, eq=False)
class Reference:
    """An F distribution, after the statistic is rescaled.

    Attributes
    ----------
    df_num, df_denom : float
    kind : {"F", "Hotelling", "simulated", "adjusted"}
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
        """The reference of a covariance distributed as if estimated from ``df`` normal draws."""
        df_denom = df - df_num + 1
        return cls(df_num, df_denom, "Hotelling", np.ones(1), np.array([df_denom / df]))

    def equivalent(self, fvalue: FloatArray | float) -> FloatArray:
        """The value of F with the same p-value."""
        return _rescaled(fvalue, self.statistics, self.equivalents)

    def pvalue(self, fvalue: FloatArray | float) -> FloatArray:
        """The probability of a larger statistic when the restriction holds."""
        return f_pvalue(self.equivalent(fvalue), self.df_num, self.df_denom)

    def critical(self, alpha: float) -> float:
        """The value that the statistic exceeds with probability ``alpha``."""
        usual = f_critical(alpha, self.df_num, self.df_denom)
        return float(_rescaled(usual, self.equivalents, self.statistics))

    def rescaled(self, ratio: float) -> "Reference":
        """The same test, for a covariance that is ``ratio`` times as large."""
        return replace(self, statistics=self.statistics / ratio)

    def __str__(self) -> str:
        if self.kind == "F":
            return f"F({self.df_num}, {self.df_denom:.0f})"
        return f"F({self.df_num}, {self.kind})"


@dataclass(frozen=True, eq=False, kw_only=True)
class SquaredContrast(Reference):
    """The reference of one restriction, whose F statistic is the square of a contrast's t."""

    contrast: ContrastReference

    @classmethod
    def of(cls, contrast: ContrastReference) -> "SquaredContrast":
        df = float(contrast.df)
        is_textbook = np.all(contrast.scales == 1) and df % 1 == 0
        return cls(1, df, "F" if is_textbook else "adjusted", contrast=contrast)

    def pvalue(self, fvalue: FloatArray | float) -> FloatArray:
        return self.contrast.pvalue(np.sqrt(fvalue))

    def equivalent(self, fvalue: FloatArray | float) -> FloatArray:
        if len(self.contrast.weights) == 1:
            return np.asarray(fvalue * self.contrast.scales[0])
        return special.stdtrit(self.df_denom, np.maximum(self.pvalue(fvalue), 1e-100) / 2) ** 2

    def critical(self, alpha: float) -> float:
        return float(self.contrast.critical(alpha) ** 2)

    def rescaled(self, ratio: float) -> "Reference":
        return replace(self, contrast=self.contrast.rescaled(ratio))


def _rescaled(value: FloatArray | float, old: FloatArray, new: FloatArray) -> FloatArray:
    """Map ``old`` to ``new``, interpolating their ratio on a log scale."""
    if len(old) == 1:
        return np.asarray(value * (new[0] / old[0]))
    logs = np.log(np.maximum(value, old[0]))
    return np.asarray(value * np.exp(np.interp(logs, np.log(old), np.log(new / old))))


def fit_reference(variances: FloatArray) -> tuple[Reference, float]:
    """The reference for a covariance with these eigenvalues, (draws, J), when the truth is I.

    With independent normal errors the estimate is independent of its covariance. With serial
    correlation the two rise together, so that taking them as independent is cautious.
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

    at_20, at_5 = np.searchsorted(-TAILS, [-0.2, -0.05])
    # Choose the F whose tail falls as fast, between the 20% point and the last one.
    candidates = np.geomspace(0.5, MANY, 100)[:, None]
    spreads = np.diff(np.log(_f_quantiles(pvalues[[at_20, -1]], rank, candidates)))[:, 0]
    logs = np.interp(-math.log(nodes[-1] / nodes[at_20]), -spreads, np.log(candidates[:, 0]))
    df_denom = float(np.exp(logs))
    reference = Reference(rank, df_denom, "simulated", nodes, _f_quantiles(pvalues, rank, df_denom))
    return reference, float(tails[at_5].std() / math.sqrt(count))


def _f_quantiles(tails: FloatArray, df_num: int, df_denom: FloatArray | float) -> FloatArray:
    share = special.betainccinv(df_num / 2, df_denom / 2, tails)
    return np.asarray(df_denom / df_num * share / np.maximum(1 - share, 1e-300))


@cache
def _normals() -> FloatArray:
    return np.random.default_rng(0).standard_normal(8192)
