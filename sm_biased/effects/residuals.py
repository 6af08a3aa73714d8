"""A fit's residuals with their weights and clusters, and a model of the errors behind them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import nnls

from ..core.rows import Rows
from ..fit.regression import RegressionFit
from ..least_squares.absorbed.level_codes import indicator
from ..least_squares.absorbed.within import less_effects
from ..least_squares.orthonormal import orthonormal_rows
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray, IntArray, divide, totals

SIMULATED_CELLS = 400_000
# In a test, a model of the variances counts for no more degrees of freedom than this.
MOST_DF = 10
# Own variances are wholly in doubt from this correlation of errors with their sizes, or of
# estimates with their variances. The second is measured on about so many units.
CLEARLY_RELATED, RANKED_UNITS = 0.3, 5000
# That doubt is halved for a unit with this many degrees of freedom per unit of kurtosis.
RELIABLE_DF = 30


@dataclass(frozen=True)
class ErrorParts:
    """The variances of three parts of an error.

    The ``weighted`` part is divided by the row's weight. The ``plain`` one is not, as with sampling
    weights. The ``shared`` one is a shock to a whole cluster.
    """

    weighted: float
    plain: float
    shared: float


@dataclass(frozen=True, eq=False)
class Noise:
    """Each unit's error variance, and a ``cautious`` one for tests, with its degrees of freedom.

    The cautious one is no less than the unit's own residuals suggest. Otherwise a few events in a
    small unit, or any skewed noise, would pass for a discovery. As far as a unit's own variance is
    in ``doubt``, it is kept out of ``variances``, and its interval rests on the cautious one.
    """

    variances: FloatArray
    cautious: FloatArray
    df: FloatArray | float
    doubt: FloatArray | float = 0.0

    def table(self, estimates: FloatArray) -> pd.DataFrame:
        """The raw table of estimates that have this noise."""
        widest = self.variances + self.doubt * (self.cautious - self.variances)
        errors = {"std_err": widest, "weight_err": self.variances, "test_err": self.cautious}
        errors = {name: np.sqrt(variances) for name, variances in errors.items()}
        return pd.DataFrame({"estimate": estimates, **errors, "test_df": self.df})


@dataclass(frozen=True, eq=False)
class Residuals:
    """Whitened residuals. A row stands for ``counts`` observations, and has their total weight.

    ``ways`` has the codes of the clusters, for each way in which the rows are clustered.
    """

    design: RegressionDesign
    rows: Rows
    values: FloatArray
    weights: FloatArray
    counts: FloatArray
    ways: list[IntArray]

    @classmethod
    def of(cls, fit: RegressionFit) -> "Residuals | None":
        """None without rows, or if whitening has mixed them."""
        if fit.sample is None or fit.sample.rows.sigma_root is not None:
            return None
        rows, design = fit.sample.rows, fit.design
        positions = fit.covariance.positions if fit.covariance.ways > 0 else None
        values = rows.whitened_residuals(design.observed.params, design.moments.means)
        ways = [] if positions is None else list(np.atleast_2d(positions.T))
        return cls.on_rows(design, rows, values, ways)

    @classmethod
    def on_rows(
        cls, design: RegressionDesign, rows: Rows, values: FloatArray, ways: list[IntArray]
    ) -> "Residuals":
        """With the rows' own weights and counts, or ones where they have none."""
        ones = np.ones(len(rows))
        weights = ones if rows.weights is None else rows.weights
        counts = ones if rows.counts is None else ones * rows.counts
        return cls(design, rows, values, weights, counts, ways)

    @cached_property
    def own_weights(self) -> FloatArray:
        """Of each single observation."""
        return self.weights / self.counts

    @cached_property
    def orthonormal(self) -> FloatArray:
        """The whitened regressors, rotated to be orthonormal."""
        exog = self.rows.exog
        return orthonormal_rows(self.design, self.rows) if exog.shape[1] else exog

    def doubt(self, estimates: FloatArray, ratios: FloatArray, df: FloatArray) -> FloatArray:
        """From 0 to 1, how far to distrust units' own variances, ``ratios`` of the modelled ones.

        With skewed errors, such as rare events, a unit that is low by luck also looks precise.
        Weighting by that would drag the centre down and hide the spread of the effects. So would
        variances that rise with the effects, as those of counts do.
        """
        values = self.values / np.sqrt(self.counts * np.mean(self.values**2))
        squares, step = values**2, len(df) // RANKED_UNITS + 1
        informs = np.flatnonzero(df > 0)[::step]
        ranks = stats.rankdata([estimates[informs], ratios[informs]], axis=1)
        related = _related(ranks[0], ranks[1], np.ones(len(informs)))
        related = max(related, _related(values, np.abs(values), self.counts))
        kurtosis = self.counts @ squares**2 * self.counts.sum() / (self.counts @ squares) ** 2
        return min(related / CLEARLY_RELATED**2, 1.0) / (1 + (df / (RELIABLE_DF * kurtosis)) ** 2)

    def error_parts(self, clusters: IntArray | None) -> ErrorParts:
        """Found by matching three sums of squares with those of simulated errors."""
        own = self.own_weights
        used = np.array([True, np.ptp(own) > 1e-9 * own.max(), clusters is not None])
        if used.sum() == 1:
            return ErrorParts(float(self.values @ self.values) / self.design.df_resid, 0.0, 0.0)
        units = np.arange(len(own)) if clusters is None else clusters
        unit_weights, roots = totals(units, self.weights), np.sqrt(self.weights)

        def squares(values: FloatArray) -> FloatArray:
            between = totals(units, values * roots) ** 2 @ (1 / unit_weights)
            return np.array([values @ values, values**2 @ own, between])

        rng, expected, axes = np.random.default_rng(0), [], self.orthonormal
        shape = int(np.clip(SIMULATED_CELLS // len(own), 2, 200)), len(own)
        for part in np.flatnonzero(used):
            signs, is_shared = rng.choice([-1.0, 1.0], shape), part == 2
            errors = signs[:, units] * roots if is_shared else signs * own ** (part / 2)
            errors = less_effects(self.rows, errors)
            mean = np.mean([squares(one) for one in errors - errors @ axes @ axes.T], axis=0)
            if not is_shared:  # A row's observations also vary about their mean.
                mean[:2] += [(self.counts - 1) @ own ** (part + power) for power in (0, 1)]
            expected.append(mean)
        system = (np.array(expected) / squares(self.values).clip(np.finfo(float).tiny)).T[used]
        # A part that the other effects remove entirely cannot be seen, and does no harm.
        usual = system[0, 0] * own.mean() ** np.array([0, 1, 1])[used]
        system[:, system[0] < 1e-9 * usual] = 0.0
        found = np.zeros(3)
        found[used] = nnls(system, np.ones(len(system)))[0]
        return ErrorParts(*found.tolist())


def _related(one: FloatArray, other: FloatArray, counts: FloatArray) -> float:
    """The squared correlation, less what chance may give."""
    if (count := counts.sum()) < 5:
        return 0.0
    (first, product), (_, second) = np.cov(one, other, aweights=counts, ddof=0)
    return max(float(divide(product**2, first * second, 0.0)) - 4 / count, 0.0)


def sums_by(codes: IntArray, rows: FloatArray, factors: FloatArray) -> FloatArray:
    """For each code, the sum of its rows of a matrix, each times its factor."""
    return indicator(codes, factors, codes.max() + 1) @ rows


def moderated(
    modelled: FloatArray, ratios: FloatArray, df: FloatArray, doubt: FloatArray | float
) -> Noise:
    """Move each variance towards its own estimate, as far as variances differ beyond chance.

    The own estimates are ``ratios`` of the modelled ones, on ``df`` degrees of freedom.
    """
    chance = 2.0 * (df > 0)
    excess = np.sum(df * (ratios - 1) ** 2 - chance)
    dispersion = max(float(divide(excess, np.sum(df + chance), 0.0)), 1e-12)
    prior_df = 2 * (1 + dispersion) / dispersion
    variances = modelled * (1 + (1 - doubt) * df / (df + prior_df) * (ratios - 1))
    total_df = np.minimum(df + min(prior_df, MOST_DF), max(df.sum(), 1.0))
    return Noise(variances, np.maximum(variances, modelled * ratios), total_df, doubt)
