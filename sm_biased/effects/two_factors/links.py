"""The rows through which another factor links the levels of one, as workers link firms."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.rows import Rows
from ...fit.regression import RegressionFit
from ...inputs.absorbed_effects import LabelledEffects
from ...inputs.streams.chunks import read_residuals
from ...least_squares.absorbed.absorption import absorb
from ...least_squares.absorbed.variances import Centring
from ...least_squares.absorbed.within import add_rows
from ...utility.arrays import FloatArray, IntArray, divide, totals
from ..level_effects import LevelEffects, has_own_effects
from ..residuals import Noise, Residuals
from .linked_errors import LinkedErrors
from .matches import Matches
from .noise import MatchNoise

# Links are ignored if they raise the variance of the effects by less than this factor on average.
SLIGHT = 1.05
# Chunks are read again for each row's levels and residual, unless there are more rows than this.
MAX_REREAD = 30_000_000


@dataclass(frozen=True, eq=False)
class Links:
    """The factor ``name``, and the noise of its matches with the largest ``other`` factor.

    Of those two, the one with fewer levels takes the part of the firms.
    """

    effects: LabelledEffects
    name: str
    other: str
    noise: MatchNoise

    @classmethod
    def of(cls, fit: RegressionFit, name: str, by_size: bool) -> "Links | None":
        """None if no other factor matters to this one's effects, or the rows cannot be had."""
        effects = fit.stats.effects
        if effects is None or name not in effects.levels or len(effects.levels) == 1:
            return None
        factor, solved = effects.position(name), effects.absorption
        # The solved system, where it is at hand, can answer without a reading of the rows.
        if solved and not _is_inflated(effects, name, solved.crossings.weights[factor]):
            return None
        if (residuals := _all_residuals(fit, effects, name)) is None:
            return None
        codes, weights = residuals.rows.codes, residuals.weights
        if not solved and not _is_inflated(effects, name, totals(codes[factor], weights)):
            return None
        order = sorted(effects.levels, key=lambda one: (-len(effects.levels[one]), one))
        workers, firms = order[:2] if name == order[0] else (order[0], name)
        pair = codes[effects.position(workers)], codes[effects.position(firms)]
        matches, of_row = Matches.of_rows(*pair, weights)
        n_groups = effects.within.effects.groups(factor).max() + 1
        is_robust = fit.covariance.is_robust
        values, weighing = effects.within.effects.values, np.append(-fit.outcome.params, 1.0)
        estimates = [values[effects.position(one)] @ weighing for one in (workers, firms)]
        noise = MatchNoise(
            residuals, matches, of_row, n_groups, name == firms, is_robust, by_size, estimates
        )
        return cls(effects, name, workers if name == firms else firms, noise)

    @cached_property
    def groups(self) -> IntArray:
        return self.effects.within.effects.groups(self.effects.position(self.name))

    def level_noise(self) -> FloatArray:
        """The error variance that stands for sigma squared in each least-squares effect's variance.

        The part of that variance which comes from other levels has the noise of a usual firm.
        """
        matches, noise = self.noise.matches, self.noise.by_match
        by_firm = totals(matches.firms, matches.weights * matches.after_worker_means(noise))
        own, information = divide(by_firm, matches.information, 0.0), matches.information
        usual = own[information > 0].mean() if information.any() else noise.mean()
        if not self.noise.of_firms:
            own = totals(matches.workers, matches.shares * noise)
            information = matches.worker_weights
        variances = self.effects.variances(self.name)
        shares = np.minimum(divide(1.0, information * variances, 0.0), 1.0)
        from_clusters = divide(
            Centring(self.groups).variances(self.noise.from_clusters), variances, 0.0
        )
        return shares * own + (1 - shares) * usual + from_clusters

    @property
    def are_correlated(self) -> bool:
        """Whether the other firms' errors say much about a firm's own."""
        # Even independent means lose a share of their information to their group's mean.
        left = 1 - 1 / Centring(self.groups).sizes
        return _is_inflated(
            self.effects, self.name, divide(self.noise.matches.information, left, 0)
        )

    def reweighted(
        self, effects: LevelEffects, raw: Noise, from_slopes: FloatArray
    ) -> tuple[FloatArray, LinkedErrors]:
        """The effects with each row weighted by its precision, and their errors."""
        factor, noise = self.effects.position(self.name), self.noise
        residuals = noise.residuals
        rows = replace(residuals.rows, weights=residuals.weights / noise.by_match[noise.of_row])
        solved = absorb(add_rows(rows))
        assert solved.system is not None
        changes = Centring(self.groups).apply(solved.effects.values[factor][:, -1])
        errors = LinkedErrors(
            solved.system,
            rows,
            factor,
            self.groups,
            independent=noise.from_clusters,
            from_slopes=from_slopes,
            variances=raw.variances,
            units=np.arange(len(changes)),
            neighbours=noise.matches.neighbours,
        )
        return effects.estimates + changes, errors


def _is_inflated(effects: LabelledEffects, name: str, weights: FloatArray) -> bool:
    """Whether the effects vary more than independent means with these weights would."""
    centring = Centring(effects.within.effects.groups(effects.position(name)))
    independent = centring.variances(divide(1.0, weights, 0.0))
    ratios = divide(effects.variances(name), independent, 1.0)[centring.sizes > 1]
    return bool(len(ratios) and ratios.mean() > SLIGHT)


def _all_residuals(fit: RegressionFit, effects: LabelledEffects, name: str) -> Residuals | None:
    """The residuals of all the rows, singletons included, on rows that have them as response."""
    stats, ways = fit.stats, []
    if (kept := Residuals.of(fit)) is not None:
        if effects.singletons and effects.singleton_rows is None:  # Older files lack them.
            return None
        endog, nothing = kept.rows.unwhiten(kept.values), np.empty((len(kept.rows), 0))
        parts = [Rows(endog, nothing, kept.weights, counts=kept.rows.counts, codes=kept.rows.codes)]
        ways = kept.ways
        if alone := effects.singleton_rows:
            count = len(alone)
            own = np.ones(count) if alone.weights is None else alone.weights
            parts.append(
                replace(alone, endog=np.zeros(count), weights=own, counts=np.ones(count, int))
            )
            ways = [np.append(way, way.max() + 1 + np.arange(count)) for way in ways]
    elif stats.sources and stats.encoder and stats.nobs <= MAX_REREAD:
        if fit.covariance.ways and not has_own_effects(fit, name):
            return None  # The clusters cut across the matches, and are not read.
        parts = [
            read_residuals(stats.encoder, one, effects, fit.outcome.params) for one in stats.sources
        ]
    else:
        return None
    rows = Rows.joined(parts)
    values = rows.whiten(rows.endog)
    if not np.isclose(values @ values, fit.outcome.rss, rtol=1e-4, atol=0):
        raise RuntimeError("The data have changed since they were fitted. Fit them again.")
    return Residuals.on_rows(fit.design, rows, values, ways)
