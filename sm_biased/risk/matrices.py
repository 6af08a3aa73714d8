"""Bias vectors and MSE matrices of the scores, at a point or averaged over a normal prior."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from ..core.outcome import ErrorMoments, Truth
from ..core.rule import Rule
from ..utility.arrays import FloatArray, cross_products
from ..utility.progress import with_progress
from .experiment import Experiment
from .noise import group_size

BATCHES = 16  # Independent batches of draws, whose spread gives the simulation error.


@dataclass(frozen=True, eq=False)
class Assessment:
    """Moments of a rule's error. If they were simulated, ``replicates`` scatter around them as
    they would themselves around the true ones."""

    moments: ErrorMoments
    replicates: tuple[ErrorMoments, ...] = ()

    @property
    def method(self) -> str:
        return "simulated" if self.replicates else "exact"


def jackknife(
    statistic: Callable[..., FloatArray | float], *assessments: Assessment
) -> tuple[Any, Any]:
    """A function of some rules' moments, and the standard error that simulation gives it."""
    value = statistic(*(one.moments for one in assessments))
    if not any(one.replicates for one in assessments):
        return value, np.zeros_like(value)
    batches = zip(*(one.replicates or [one.moments] * BATCHES for one in assessments))
    # Deviations are from the full-sample value, not from their own mean, so that they include the
    # bias that noise gives to extreme eigenvalues.
    return value, np.sqrt(sum((statistic(*batch) - value) ** 2 for batch in batches) / BATCHES)


@dataclass(frozen=True, eq=False)
class Scenario:
    """True scores ``mean + z @ spread`` for standard normal z; a point if ``spread`` is empty."""

    experiment: Experiment
    mean: FloatArray
    spread: FloatArray

    def exact(self, rule: Rule) -> Assessment | None:
        """The moments by formula, or None. Under a prior only a linear rule has a formula."""
        design, count = self.experiment.design, len(self.spread)
        if rule.is_base:
            root = self.experiment.with_covariance(np.eye(design.rank))
            return Assessment(ErrorMoments(np.zeros(design.rank), root.T @ root))
        if not self.experiment.is_classical or (count and not rule.is_linear):
            return None
        # A linear rule's moments are quadratic in the truth, so any points with the prior's mean
        # and covariance give their average.
        steps = np.sqrt(count) * np.vstack([self.spread, -self.spread]) if count else [0.0]
        bias, mse = np.zeros(design.rank), np.zeros((design.rank, design.rank))
        for step in steps:
            moments = rule.error_moments(design, Truth(self.mean + step, self.experiment.scale))
            if moments is None:
                return None
            bias, mse = bias + moments.bias, mse + moments.mse
        return Assessment(ErrorMoments(bias / len(steps), mse / len(steps)))

    def simulated(self, rule: Rule, draws: int | None, seed: int) -> Assessment:
        """The error is regressed on the normals behind it, whose moments are known.

        That makes whatever part of a rule is linear exact, such as an intercept left at OLS.
        """
        experiment, known = self.experiment, 1 + self.experiment.design.rank + len(self.spread)
        wanted = max(draws or 4 * experiment.default_draws(rule), 10 * known)
        size = group_size(wanted)
        groups = math.ceil(wanted / size / BATCHES)
        products = np.zeros((BATCHES, *[known + experiment.design.rank] * 2))
        prior, centre = np.random.default_rng([seed, 1]), None
        for batch in with_progress(range(BATCHES), BATCHES, str(rule)):
            for noise in experiment.noise(seed * BATCHES + batch, size, groups):
                shocks = prior.standard_normal((len(noise.white), len(self.spread)))
                errors = experiment.errors(rule, self.mean + shocks @ self.spread, noise)
                centre = errors.mean(axis=0) if centre is None else centre
                columns = [np.ones(len(errors)), noise.white, shocks, errors - centre]
                products[batch] += cross_products(np.column_stack(columns))
        assert centre is not None
        whole = products.sum(axis=0)
        moments = _regress(whole, known, centre)
        without = (_regress(whole - batch, known, centre) for batch in products)
        return Assessment(moments, tuple(_scale_replicate(moments, other) for other in without))


def _scale_replicate(centre: ErrorMoments, other: ErrorMoments) -> ErrorMoments:
    """Scale the effect of deleting a batch up to the size of the whole simulation's error."""
    factor = np.sqrt(BATCHES - 1)
    bias, mse = other.bias - centre.bias, other.mse - centre.mse
    return ErrorMoments(centre.bias + factor * bias, centre.mse + factor * mse)


def _regress(products: FloatArray, known: int, centre: FloatArray) -> ErrorMoments:
    lower = np.linalg.cholesky(products[:known, :known])
    explained = solve_triangular(lower, products[:known, known:], lower=True)
    slopes = solve_triangular(lower.T, explained)
    slopes[0] += centre
    # Divide by the number of draws: the downward bias cancels the upward one of the squared slopes.
    rest = (products[known:, known:] - explained.T @ explained) / products[0, 0]
    return ErrorMoments(slopes[0], slopes.T @ slopes + rest)


def mse_shares(first: ErrorMoments, second: ErrorMoments) -> FloatArray:
    """The stationary values, over combinations, of the first MSE's share in the sum of both.

    They ascend. All are at most a half just when the first matrix is no larger than the second.
    """
    values, vectors = np.linalg.eigh(first.mse + second.mse)
    # A combination that both estimate without error is a tie.
    used = values > 1e-13 * values[-1]
    whitener = vectors * np.where(used, 1 / np.sqrt(np.where(used, values, 1)), 0)
    return np.clip(
        (1 + np.linalg.eigvalsh(whitener.T @ (first.mse - second.mse) @ whitener)) / 2, 0, 1
    )
