"""What the fitted prior and the estimates say of each true effect."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from ..storage.archive import State
from ..utility.arrays import FloatArray, IntArray, symmetric_power

# Correlations are kept for up to this many units.
MAX_JOINT = 1000
BLOCK_CELLS = 15_000


@dataclass(frozen=True, eq=False)
class NormalPosterior:
    """Normal effects, which are independent unless there are ``correlations``."""

    means: FloatArray
    deviations: FloatArray
    correlations: FloatArray | None = None

    def take(self, units: IntArray) -> "NormalPosterior":
        """That of the units at some positions."""
        joint = None if self.correlations is None else self.correlations[np.ix_(units, units)]
        return NormalPosterior(self.means[units], self.deviations[units], joint)

    def above(self, limits: FloatArray) -> FloatArray:
        """The chance that each effect exceeds its limit. The last axis is that of the units."""
        return ndtr((self.means - limits) / self.deviations)

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Draws by units."""
        shocks = _shocks(self.means, count, rng)
        if self.correlations is not None:
            shocks = shocks @ symmetric_power(self.correlations, 0.5)
        return self.means + self.deviations * shocks


@dataclass(frozen=True, eq=False)
class NormalMixture:
    """A prior for standardised effects. Each array has an entry for each component."""

    means: FloatArray
    variances: FloatArray
    weights: FloatArray

    def given(
        self, estimates: FloatArray, noise: FloatArray
    ) -> Iterator[tuple[slice, FloatArray, FloatArray, FloatArray]]:
        """For blocks of units, the posterior weights, means and variances: components by units."""
        step = BLOCK_CELLS // len(self.means) + 1
        means, variances = self.means[:, None], self.variances[:, None]
        for span in (slice(start, start + step) for start in range(0, len(estimates), step)):
            precisions, gaps = 1 / (variances + noise[span]), estimates[span] - means
            kept = variances * precisions
            weights = -0.5 * gaps**2 * precisions
            weights -= weights.max(axis=0)
            # The floor keeps clear of subnormal numbers, which are slow.
            np.exp(np.maximum(weights, -200, out=weights), out=weights)
            weights *= np.sqrt(precisions, out=precisions)
            weights *= self.weights[:, None]
            weights *= 1 / weights.sum(axis=0)
            yield span, weights, means + kept * gaps, kept * noise[span]


@dataclass(frozen=True, eq=False)
class MixturePosterior:
    """Independent effects ``centres + scales * z``, where z is drawn from the ``mixture``.

    ``estimates`` and their error variances, ``noise``, are on the scale of z.
    """

    centres: FloatArray
    scales: FloatArray
    estimates: FloatArray
    noise: FloatArray
    mixture: NormalMixture
    correlations = None

    @property
    def means(self) -> FloatArray:
        return self.centres + self.scales * self._moments[0]

    @property
    def deviations(self) -> FloatArray:
        return self.scales * np.sqrt(self._moments[1])

    def take(self, units: IntArray) -> "MixturePosterior":
        parts = self.centres, self.scales, self.estimates, self.noise
        centres, scales, estimates, noise = (values[units] for values in parts)
        return MixturePosterior(centres, scales, estimates, noise, self.mixture)

    def above(self, limits: FloatArray) -> FloatArray:
        limits = (limits - self.centres) / self.scales
        chances = np.empty(limits.shape)
        for span, weights, means, variances in self.mixture.given(self.estimates, self.noise):
            chances[..., span] = sum(
                weight * ndtr((mean - limits[..., span]) / deviation)
                for weight, mean, deviation in zip(weights, means, np.sqrt(variances))
            )
        return chances

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        picks, draws = ndtr(_shocks(self.means, count, rng)), _shocks(self.means, count, rng)
        for span, weights, means, variances in self.mixture.given(self.estimates, self.noise):
            chosen = sum(picks[:, span] > total for total in np.cumsum(weights, axis=0)[:-1])
            cells = chosen, np.arange(means.shape[1])
            draws[:, span] = means[cells] + np.sqrt(variances)[cells] * draws[:, span]
        return self.centres + self.scales * draws

    @cached_property
    def _moments(self) -> FloatArray:
        """The mean and variance of each z."""
        moments = np.empty((2, len(self.estimates)))
        for span, weights, means, variances in self.mixture.given(self.estimates, self.noise):
            moments[0, span] = mean = np.einsum("ij,ij->j", weights, means)
            moments[1, span] = np.einsum("ij,ij->j", weights, variances + (means - mean) ** 2)
        return moments


Posterior = NormalPosterior | MixturePosterior


def posterior_from_state(state: State) -> Posterior:
    """The inverse of `dataclasses.asdict`."""
    if "mixture" in state:
        state["mixture"] = NormalMixture(**state["mixture"])
        return MixturePosterior(**state)
    return NormalPosterior(**state)


def _shocks(means: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
    """Standard normal draws, dealt by rank so that the order of the units does not matter."""
    shocks = np.empty((len(means), count))
    shocks[np.argsort(means)] = rng.standard_normal(shocks.shape)
    return np.ascontiguousarray(shocks.T)
