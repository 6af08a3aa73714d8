"""The error variance of each match, from the rows that identify a factor's effects."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...utility.arrays import BoolArray, FloatArray, IntArray, divide, totals
from ..level_noise import cluster_cells, size_trend
from ..residuals import ErrorParts, Noise, Residuals, moderated
from .matches import Matches, renumbered

# The variance of all the rows counts for this many degrees of freedom beside that of movers or of
# stayers. With fewer than this between matches, shocks to them cannot be measured.
FEW_DF = 3
# A mover's residuals mix the noise of several firms, so one round finds only part of a trend.
TREND_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class MatchNoise:
    """A model of the errors behind the effects ``of_firms``, or else of workers.

    For firms only movers count. For workers, stayers have a model of their own. As for one factor,
    the variance may then move ``by_size``, and if ``is_robust`` with a level's own residuals.
    """

    residuals: Residuals
    matches: Matches
    of_row: IntArray
    n_groups: int
    of_firms: bool
    is_robust: bool
    by_size: bool

    @cached_property
    def by_match(self) -> FloatArray:
        """The variance of each match's mean error, times its weight."""
        independent, shared = self._parts
        return (independent + shared * self._cell_weights) * self.factors.variances[self._levels]

    @cached_property
    def factors(self) -> Noise:
        """By how much each level's variance differs from the common model."""
        matches, levels, counts = self.matches, self._levels, self._counts
        counted, (independent, shared) = matches.of_mover | (not self.of_firms), self._parts
        between = independent + shared * np.minimum(self._cell_weights, matches.weights)
        left, squares = _share_left_by_firms(matches), self.residuals.values**2
        df = totals(levels, counted * (counts - 1 + left * (1 - matches.shares)))
        observed, trend = totals(levels, counted * totals(self.of_row, squares)), np.ones(len(df))
        if df.sum() < FEW_DF or observed.sum() < 1e-12 * squares.sum():
            return Noise(trend, trend, FEW_DF)

        def expected() -> FloatArray:
            """Each level's sum of squares under the trend so far, up to a constant."""
            within = (counts - 1) * independent * trend[levels]
            across = left * matches.after_worker_means(between * trend[levels])
            return totals(levels, counted * (within + across))

        observed *= expected().sum() / observed.sum()
        for _ in range(TREND_ROUNDS if self.by_size else 0):
            ratios = divide(observed, expected(), 1.0)
            trend[:] = size_trend(ratios * trend, df, totals(levels, counts))
        own = moderated(trend, divide(observed, expected(), 1.0), df)
        return own if self.is_robust else replace(own, variances=trend)

    @property
    def _levels(self) -> IntArray:
        return self.matches.firms if self.of_firms else self.matches.workers

    @cached_property
    def _counts(self) -> FloatArray:
        return totals(self.of_row, self.residuals.counts)

    @property
    def _between_df(self) -> int:
        levels = len(self.matches.worker_weights) + len(self.matches.firm_weights)
        return len(self._counts) - levels + self.n_groups

    @cached_property
    def _cells(self) -> IntArray | None:
        """The rows that share a shock: a match, or a cluster within a level if that is coarser.

        A classical fit in which nobody stays put is taken at its word, that there are none.
        """
        has_stayers = np.any(self._counts[~self.matches.of_mover] > 1)
        has_shocks = (self.is_robust or has_stayers) and self._between_df >= FEW_DF
        ways = [*self.residuals.ways, self.of_row] if has_shocks else self.residuals.ways
        return cluster_cells(self._levels[self.of_row], replace(self.residuals, ways=ways))

    @cached_property
    def _cell_weights(self) -> FloatArray:
        if self._cells is None:
            return self._by_match(self.residuals.own_weights)
        return self._by_match(totals(self._cells, self.residuals.weights)[self._cells])

    @cached_property
    def _parts(self) -> tuple[FloatArray, FloatArray]:
        """For each match, the variance of its whitened, independent errors, and of its shocks."""
        moved, own_weights = self.matches.of_mover, self._by_match(self.residuals.own_weights)
        movers = self._fitted_parts(moved, self._between_df)
        stayers = movers if self.of_firms else self._fitted_parts(~moved, 0)
        independent = (parts.weighted + parts.plain * own_weights for parts in (movers, stayers))
        return np.where(moved, *independent), np.where(moved, movers.shared, stayers.shared)

    def _fitted_parts(self, chosen: BoolArray, between_df: int) -> ErrorParts:
        """From the rows of some matches."""
        residuals, design, kept = self.residuals, self.residuals.design, chosen[self.of_row]
        # Controls and further factors are taken to cost all the rows alike.
        df = np.sum(self._counts[chosen] - 1) + between_df
        df *= design.df_resid / (np.sum(self._counts - 1) + self._between_df)
        values, trust = residuals.values[kept], df / (df + FEW_DF)
        pooled = (1 - trust) * residuals.values @ residuals.values / design.df_resid
        has_weights = self.is_robust and np.ptp(residuals.own_weights) > 0
        if df < 1 or not (has_weights or self._cells is not None):
            return ErrorParts(pooled + values @ values / (df + FEW_DF), 0.0, 0.0)
        weights, counts = residuals.weights[kept], residuals.counts[kept]
        some = Residuals(design, residuals.rows.take(kept), values, weights, counts, [])
        cells = np.arange(len(values)) if self._cells is None else renumbered(self._cells[kept])
        parts = some.error_parts(cells)
        trust *= 1 + design.rank / design.df_resid  # Its simulation leaves out the slopes.
        return ErrorParts(
            pooled + trust * parts.weighted, trust * parts.plain, trust * parts.shared
        )

    def _by_match(self, values: FloatArray) -> FloatArray:
        return totals(self.of_row, self.residuals.weights * values) / self.matches.weights


def _share_left_by_firms(matches: Matches) -> FloatArray:
    """Of a match's variation within its worker, roughly: as if firms' errors were independent."""
    firm_errors = divide(1.0, matches.information, 0.0)[matches.firms]
    taken = matches.after_worker_means(matches.weights * firm_errors)
    return np.maximum(1 - divide(taken, 1 - matches.shares, 1.0), 0.0)
