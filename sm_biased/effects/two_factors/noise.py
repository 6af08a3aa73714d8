"""The error variance of each match, from the rows that identify a factor's effects."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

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
    ``estimates`` has the workers' effects, and then the firms'.
    """

    residuals: Residuals
    matches: Matches
    of_row: IntArray
    n_groups: int
    of_firms: bool
    is_robust: bool
    by_size: bool
    estimates: list[FloatArray]

    @cached_property
    def by_match(self) -> FloatArray:
        """The variance of each match's mean error, times its weight."""
        return self._modelled * self.factors.variances[self._levels]

    @cached_property
    def from_clusters(self) -> FloatArray:
        """The variance that each level gains from shocks that several of its matches share."""
        levels, factors = self._levels[self.of_row], self.factors.variances
        if self._cells is None:
            return np.zeros(len(factors))
        weights = self.residuals.weights
        if self.of_firms:
            weights = weights * (1 - self.matches.shares[self.of_row])
        # The weight that shares a row's shock and lies in other matches.
        others = (
            totals(self._cells, weights)[self._cells] - totals(self._pieces, weights)[self._pieces]
        )
        shared = totals(levels, self._parts[1][self.of_row] * weights * others)
        return factors * divide(shared, totals(levels, weights) ** 2, 0.0)

    @cached_property
    def factors(self) -> Noise:
        """The ratio of each level's error variance to that of the common model."""
        matches, levels, counts = self.matches, self._levels, self._counts
        counted = matches.of_mover | (not self.of_firms)
        df, observed = (totals(levels, counted * one) for one in (self._df, self._squares))
        left, trend = divide(self._slack, 1 - matches.shares, 0.0), np.ones(len(df))
        if df.sum() < FEW_DF or observed.sum() < 1e-12 * self._squares.sum():
            return Noise(trend, trend, FEW_DF)

        def expected() -> FloatArray:
            """Each level's sum of squares under the trend so far, up to a constant."""
            within = (counts - 1) * self._parts[0] * trend[levels]
            across = left * matches.after_worker_means(self._modelled * trend[levels])
            return totals(levels, counted * (within + across))

        observed *= expected().sum() / observed.sum()
        for _ in range(TREND_ROUNDS if self.by_size else 0):
            ratios = divide(observed, expected(), 1.0)
            trend[:] = size_trend(ratios * trend, df, totals(levels, counts))
        ratios, estimates = divide(observed, expected(), 1.0), self.estimates[self.of_firms]
        doubt = self.residuals.doubt(estimates, ratios, df) if self.is_robust else 0.0
        own = moderated(trend, ratios, df, doubt)
        return own if self.is_robust else replace(own, variances=trend)

    @property
    def _levels(self) -> IntArray:
        return self.matches.firms if self.of_firms else self.matches.workers

    @cached_property
    def _counts(self) -> FloatArray:
        return totals(self.of_row, self.residuals.counts)

    @cached_property
    def _squares(self) -> FloatArray:
        return totals(self.of_row, self.residuals.values**2)

    @cached_property
    def _df(self) -> FloatArray:
        return self._counts - 1 + self._slack

    @property
    def _between_df(self) -> int:
        levels = len(self.matches.worker_weights) + len(self.matches.firm_weights)
        return len(self._counts) - levels + self.n_groups

    @cached_property
    def _slack(self) -> FloatArray:
        """Each match's mean's degrees of freedom, as if the firms' errors were independent."""
        matches = self.matches
        firm_errors = divide(1.0, matches.information, 0.0)[matches.firms]
        taken = matches.after_worker_means(matches.weights * firm_errors)
        slack = np.maximum(1 - matches.shares - taken, 0.0)
        return slack * divide(max(self._between_df, 0), slack.sum(), 0.0)

    @cached_property
    def _cells(self) -> IntArray | None:
        """The parts into which clusters divide the levels, unless those are the matches."""
        cells = cluster_cells(self._levels[self.of_row], self.residuals)
        return None if cells is None or cells.max() + 1 == len(self._counts) else cells

    @cached_property
    def _pieces(self) -> IntArray:
        """The rows of one match that share a shock."""
        if self._cells is None:
            return self.of_row
        return pd.factorize(self._cells * len(self._counts) + self.of_row)[0]

    @cached_property
    def _modelled(self) -> FloatArray:
        """`by_match` before the levels' own factors."""
        independent, shared = self._parts
        piece_weights = totals(self._pieces, self.residuals.weights)[self._pieces]
        return independent + shared * self._by_match(piece_weights)

    @cached_property
    def _parts(self) -> tuple[FloatArray, FloatArray]:
        """The variances of each match's whitened, independent errors, and of its shocks."""
        moved, own_weights = self.matches.of_mover, self._by_match(self.residuals.own_weights)
        movers = self._fitted_parts(moved)
        stayers = movers if self.of_firms else self._fitted_parts(~moved)
        independent = (parts.weighted + parts.plain * own_weights for parts in (movers, stayers))
        return np.where(moved, *independent), np.where(moved, movers.shared, stayers.shared)

    def _fitted_parts(self, chosen: BoolArray) -> ErrorParts:
        """The error model of the ``chosen`` matches, moved towards the pooled variance."""
        residuals, df = self.residuals, self._df[chosen].sum()
        has_weights = self.is_robust and np.ptp(residuals.own_weights) > 0
        pooled = float(self._squares.sum() / residuals.design.df_resid)
        if df < 1:
            return ErrorParts(pooled, 0.0, 0.0)
        if has_weights or self._cells is not None:
            parts = self._simulated_parts(chosen[self.of_row])
        else:
            parts = self._match_parts(chosen)
        trust = df / (df + FEW_DF)
        weighted = trust * parts.weighted + (1 - trust) * pooled
        return ErrorParts(weighted, trust * parts.plain, trust * parts.shared)

    def _match_parts(self, chosen: BoolArray) -> ErrorParts:
        """The error model by analysis of variance, within and between the matches."""
        residuals, weights, slack = self.residuals, self.matches.weights, self._slack[chosen]
        sums = totals(self.of_row, residuals.values * np.sqrt(residuals.weights))
        # Controls and further factors are taken to cost all the rows alike.
        scale = self._df.sum() / residuals.design.df_resid
        total, between = (scale * one[chosen].sum() for one in (self._squares, sums**2 / weights))
        within_df = np.sum(self._counts[chosen] - 1)
        # A classical fit in which nobody stays put is taken at its word, that there are no shocks.
        has_stayers = np.any(self._counts[~self.matches.of_mover] > 1)
        if min(within_df, slack.sum()) >= FEW_DF and (self.is_robust or has_stayers):
            within = (total - between) / within_df
            if (excess := between - within * slack.sum()) > 0:
                return ErrorParts(within, 0.0, excess / (slack @ weights[chosen]))
        return ErrorParts(total / self._df[chosen].sum(), 0.0, 0.0)

    def _simulated_parts(self, kept: BoolArray) -> ErrorParts:
        """The error model under sampling weights or other clusters, found as for one factor."""
        residuals, cells = self.residuals, self._cells
        if cells is None:
            cells = self.of_row if self._between_df >= FEW_DF else np.arange(len(kept))
        values, weights, counts = residuals.values, residuals.weights, residuals.counts
        rows = residuals.rows.take(kept)
        some = Residuals(residuals.design, rows, values[kept], weights[kept], counts[kept], [])
        return some.error_parts(renumbered(cells[kept]))

    def _by_match(self, values: FloatArray) -> FloatArray:
        return totals(self.of_row, self.residuals.weights * values) / self.matches.weights
