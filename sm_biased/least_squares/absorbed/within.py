"""Rows less their fixed effects, and the moments of such rows."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.moments import EffectsCost, Moments
from ...core.rows import Rows
from ...utility.arrays import BoolArray, FloatArray, IntArray
from ..reduction import reduce_rows
from .absorption import EffectsSolution, absorb
from .fixed_effects import FixedEffects
from .level_sums import LevelSums


def add_rows(rows: Rows, sums: LevelSums | None = None) -> LevelSums:
    """The level sums of some rows, added to those of any earlier ones."""
    sums = sums or LevelSums(len(rows.codes), rows.exog.shape[1])
    return sums.add(rows.codes, rows.exog, rows.endog, rows.weights, rows.counts)


@dataclass(frozen=True, eq=False)
class Within:
    """The solved effects, ready to be subtracted from any chunk of the rows.

    ``counts`` has the rows kept at each level, and so zero for the levels of singletons.
    """

    effects: FixedEffects
    counts: list[IntArray]
    cost: EffectsCost

    @classmethod
    def solve(
        cls, sums: LevelSums, keep_singletons: bool = False
    ) -> tuple["Within", EffectsSolution]:
        """Solve for the effects, and return the solved system too.

        If the only regressor is a constant, as in ``y ~ 1 | firm``, it is left in the rows.
        """
        solution, every = absorb(sums), sums.levels.counts
        counts = every if keep_singletons else sums.levels.without_singletons()
        effects = solution.effects
        keeps_constant = int(len(sums.size) == 2 and not sums.size[0] and bool(sums.origin[0]))
        if keeps_constant:
            means = sums.origin + sums.sums[0].sum(axis=0) / solution.crossings.weights[0].sum()
            effects = replace(effects, origin=effects.origin - means)
        # Dropping a singleton also drops the effect that fitted it.
        rank = solution.rank - int(every[0].sum() - counts[0].sum()) - keeps_constant
        levels = tuple(int(np.count_nonzero(count)) for count in counts)
        cost = EffectsCost(rank, levels, solution.rounding, as_columns=keeps_constant)
        return cls(effects, counts, cost), solution

    def kept(self, rows: Rows) -> BoolArray:
        """Which rows are not singletons."""
        if all(counts.all() for counts in self.counts):
            return np.ones(len(rows), dtype=bool)
        return np.all([counts[codes] > 0 for counts, codes in zip(self.counts, rows.codes)], axis=0)

    def demeaned(self, rows: Rows) -> Rows:
        """New rows, less their effects."""
        within = self.effects.demean(rows.codes, rows.exog, rows.endog)
        return replace(rows, endog=within[:, -1], exog=within[:, :-1], expected=None)

    def with_cost(self, moments: Moments, total: float = 0.0) -> Moments:
        """The demeaned rows' moments, with the degrees of freedom that the effects took."""
        return replace(moments, absorbed=replace(self.cost, total=float(total)))


def response_moments(rows: Rows) -> Moments:
    """The moments of the response alone."""
    total = float(len(rows) if rows.weights is None else rows.weights.sum())
    mean = np.average(rows.endog, weights=rows.weights)
    spread = np.linalg.norm(rows.whiten(rows.endog - mean))
    return Moments(rows.nobs, total, np.array([mean]), np.array([[spread]]))


def refitted(rows: Rows) -> tuple[Rows, Moments, Within | None]:
    """A fold or a resample with any effects estimated afresh, its moments, and those effects."""
    if not rows.codes:
        return rows, reduce_rows(rows), None
    within, _ = Within.solve(add_rows(rows), keep_singletons=True)
    rows = within.demeaned(rows)
    return rows, within.with_cost(reduce_rows(rows)), within


def less_effects(rows: Rows, errors: FloatArray) -> FloatArray:
    """Whitened errors, (draws, rows), less their fit on the rows' absorbed factors."""
    return absorb_errors(rows, errors.T)[1].T if rows.codes else errors


def absorb_errors(rows: Rows, errors: FloatArray) -> tuple[FixedEffects, FloatArray]:
    """The effects that whitened errors, (rows, draws), seem to have, and what those leave."""
    values = rows.unwhiten(errors)
    drawn = replace(rows, endog=values[:, -1], exog=values[:, :-1], expected=None)
    effects = absorb(add_rows(drawn)).effects
    return effects, rows.whiten(effects.demean(rows.codes, drawn.exog, drawn.endog))
