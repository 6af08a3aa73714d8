"""A shock that hits all the units of a panel at once, each by its own loading.

However small beside each unit's own errors, it can dominate the sums within periods. How long it
lasts must then be judged from its one series, and not from the units' many.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg, sparse

from ..core.rows import Rows
from ..least_squares.absorbed.level_codes import indicator
from ..utility.arrays import FloatArray, IntArray, divide
from .regression import Regression
from .working_errors import MODELS, STRIDE, FittedErrors, WorkingErrors

# Each working model stands for a band of persistence. The top bands set the critical values.
QUANTILES = np.array([0, 0.2, 0.45, 0.65, 0.8, 0.9, 0.97, 1])
ROUNDS = 15  # Of the power method.
# A shock is ignored unless it adds this much, in some direction, to the variance of the sums.
MATERIAL = 0.25
# Chance can add up to so many times its mean squared loading. Among few units a true shock pulls no
# harder than that, so the allowance grows from nothing over this range of units.
MOST_BY_CHANCE, UNITS = 5, (20, 60)
# Limits on the share of a shock that the residuals show, and on the share of noise in its series.
LEAST_SEEN, MOST_NOISE = 0.02, 0.8
MUCH_TAKEN = 0.3  # A pull with this share of the squared loadings takes its part of the series.
NO_MEAN = 0.05  # A series whose mean is smaller has lost it to the units' effects.


@dataclass(frozen=True, eq=False, kw_only=True)
class ShockedErrors(WorkingErrors):
    """Each unit's own errors, plus each row's loading times a series with the ``shock``'s model."""

    loadings: FloatArray
    shock: tuple[float, float]

    @cached_property
    def _series(self) -> tuple[WorkingErrors, IntArray]:
        """The shock at the distinct times, and each row's index among them."""
        times, periods = np.unique(self.positions % STRIDE, return_inverse=True)
        return WorkingErrors(times, *self.shock), periods

    @property
    def is_white(self) -> bool:
        return False

    def between(self, rows: IntArray, others: IntArray, longest: int) -> FloatArray:
        series, periods = self._series
        shared = series.between(periods[rows], periods[others], longest)
        shared *= np.outer(self.loadings[rows], self.loadings[others])
        return super().between(rows, others, longest) + shared

    def covariance_times(self, values: FloatArray) -> FloatArray:
        series, periods = self._series
        summing = indicator(periods, self.loadings, len(series.positions))
        shared = summing.T @ series.covariance_times(summing @ values)
        return super().covariance_times(values) + shared

    def draw(self, rng: np.random.Generator, count: int) -> FloatArray:
        series, periods = self._series
        return super().draw(rng, count) + self.loadings * series.draw(rng, count)[:, periods]


@dataclass(frozen=True, eq=False)
class CommonShock:
    """The residuals' first principal component: ``loadings`` are relative to what it leaves.

    ``pulls`` are the sums of loadings times orthonormal regressors, by period. Under each
    ``fitted`` model, the residuals show only the share ``seen`` of its variance.
    """

    loadings: FloatArray
    pulls: FloatArray
    fitted: FittedErrors
    seen: FloatArray

    @classmethod
    def of(
        cls,
        regression: Regression,
        rows: Rows,
        units: IntArray,
        periods: IntArray,
        steps: IntArray,
        share: float,
    ) -> "CommonShock | None":
        """None if it hardly moves the scores. The rows are of a ``share`` of the units."""
        residuals = rows.whitened_residuals(regression.params, regression.moments.means)
        loadings, series = _principal_component(residuals, units, periods, len(steps))
        left = np.sqrt(np.mean((residuals - loadings[units] * series[periods]) ** 2))
        loadings = divide(loadings, np.hypot(left, 0.01 * np.std(residuals)), 0.0)
        pulls = np.zeros((len(steps), regression.rank))
        for span, block in rows.blocks(regression.moments.means):
            sums = indicator(periods[span], loadings[units[span]], len(steps)) @ block
            pulls += sums @ regression.row_scores / share
        # Units with persistent errors of their own have a component too, which pulls by chance.
        # With many regressors it pulls like the top axis of a random matrix.
        most = max(MOST_BY_CHANCE, 1.5 * (1 + np.sqrt(regression.rank / len(steps))) ** 2)
        allowance = np.interp(len(loadings), UNITS, (0, most))
        squares = loadings[units] ** 2
        axes, sizes, _ = np.linalg.svd(pulls, full_matrices=False)
        if sizes[0] ** 2 < MATERIAL + allowance * squares.mean() / share:
            return None
        # The fit takes from the series its part along the pulls that are much of all the loadings.
        # Effects for the units take its mean.
        total = squares.sum() / len(steps) / share
        mean = np.full(len(steps), float(abs(series[periods].mean()) < NO_MEAN))
        taken = linalg.orth(np.column_stack([mean, axes[:, sizes**2 > MUCH_TAKEN * total]]))

        def seen(models: FloatArray) -> FloatArray:
            each = (WorkingErrors(steps, *model) for model in models)
            lost = np.array([np.vdot(taken, one.covariance_times(taken)) for one in each])
            return np.maximum(1 - lost / len(steps), LEAST_SEEN)

        # The units' own errors blur the series, which makes it look less persistent than it is.
        noise = min(len(steps) / squares.sum(), MOST_NOISE)
        clarity = (1 - noise) / (1 - noise + noise * seen(MODELS) / seen(np.array([[0.0, 1.0]])))
        fitted = FittedErrors.of(steps, taken, series, clarity)
        return cls(loadings, pulls, fitted, seen(fitted.models))

    def on_sample(self, regressors: FloatArray, units: IntArray, periods: IntArray) -> Self:
        """With the loadings changed least so that these rows pull as all the units' do."""
        (kept, columns), (times, places) = (
            np.unique(one, return_inverse=True) for one in (units, periods)
        )
        table = np.zeros((len(times), self.pulls.shape[1], len(kept)))
        table[places, :, columns] = regressors
        system, loadings = table.reshape(-1, len(kept)), self.loadings.copy()
        missing = self.pulls[times].ravel() - system @ loadings[kept]
        loadings[kept] += np.linalg.lstsq(system, missing, rcond=0.03)[0]
        return replace(self, loadings=loadings)

    def added_to(
        self, own: FittedErrors, positions: IntArray
    ) -> tuple[list[WorkingErrors], FloatArray]:
        """Working models at some positions, with their weights.

        Every pair of the units' models and the shock's would be too many. So they are paired by
        quantile, the more persistent together.
        """
        weights, chosen = np.diff(QUANTILES), []
        for side in own, self.fitted:
            order = np.argsort(side.models.prod(axis=1))
            shares = np.cumsum(side.weights[order])
            chosen.append(order[shares.searchsorted(QUANTILES[1:] - weights / 2)])
        loadings = self.loadings[positions // STRIDE]
        errors: list[WorkingErrors] = [
            ShockedErrors(
                positions,
                *own.models[first],
                loadings=loadings / np.sqrt(self.seen[second]),
                shock=tuple(self.fitted.models[second]),
            )
            for first, second in zip(*chosen)
        ]
        return errors, weights


def _principal_component(
    residuals: FloatArray, units: IntArray, periods: IntArray, count: int
) -> tuple[FloatArray, FloatArray]:
    """Each unit's loading, and a series of unit variance. The panel need not be balanced."""
    table = sparse.csr_array((residuals, (units, periods)), (units.max() + 1, count))
    series = table.sum(axis=0) + np.std(residuals) * np.cos(np.arange(count))
    for _ in range(ROUNDS):
        series = table.T @ (table @ divide(series, np.linalg.norm(series), 0.0))
    present = np.bincount(periods, (table @ series)[units] ** 2, count)
    series = divide(series, present + 0.1 * present.mean(), 0.0)
    series = divide(series, np.sqrt(np.mean(series[periods] ** 2)), 0.0)
    return table @ series / np.bincount(units), series
