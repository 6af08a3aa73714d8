"""A prior of any shape: nonparametric maximum likelihood, smoothed and averaged."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.special import logsumexp, softmax

from ..utility.arrays import FloatArray, totals
from .posterior import NormalMixture

# Atoms are widened into normals of these standard deviations, or precise units would snap to them.
WIDTHS = (0.85, 0.6, 0.4, 0.25, 0.12, 0.05)
# What each atom of a prior costs, in log-likelihood.
ATOM_COST = 2.0
GRID_POINTS = 300
# More units than this are pooled in cells, so wide in log standard error and in standard errors.
MAX_UNPOOLED, LOG_WIDTH, CELL_WIDTH = 3000, 0.08, 0.15
# The search stops when the log-likelihood is certainly this near its maximum.
GAP, MAX_STEPS = 0.01, 200


@dataclass(frozen=True, eq=False)
class Cells:
    """Estimates with their error variances, each standing for ``counts`` units."""

    estimates: FloatArray
    noise: FloatArray
    counts: FloatArray

    def widened(self, variance: float) -> "Cells":
        """With so much more noise, and then with like units pooled if there are many."""
        noise = self.noise + variance
        if self.counts.sum() <= MAX_UNPOOLED:
            return Cells(self.estimates, noise, self.counts)
        bands = np.rint(np.log(noise) / (2 * LOG_WIDTH))
        places = np.rint(self.estimates * np.exp(-LOG_WIDTH * bands) / CELL_WIDTH)
        codes = pd.factorize(places * 2**14 + bands)[0]
        counts = totals(codes, self.counts)
        sums = totals(codes, self.counts * self.estimates), totals(codes, self.counts * noise)
        return Cells(sums[0] / counts, sums[1] / counts, counts)

    def log_densities(self, grid: FloatArray) -> FloatArray:
        """Points of the grid by cells."""
        logs = (grid[:, None] - self.estimates) ** 2
        logs *= -0.5 / self.noise
        logs -= 0.5 * np.log(2 * np.pi * self.noise)
        return logs

    def log_likelihood(self, means: FloatArray, masses: FloatArray, variance: float) -> float:
        """Under a prior that is a mixture of normals with one variance."""
        logs = Cells(self.estimates, self.noise + variance, self.counts).log_densities(means)
        return float(self.counts @ logsumexp(logs, axis=0, b=masses[:, None]))


def fit_mixture(estimates: FloatArray, noise: FloatArray) -> NormalMixture:
    """The prior of effects that are standardised, so that N(0, 1) is the simple guess."""
    narrowest = min(WIDTHS) ** 2  # Every candidate has this much variance, so the cells take it.
    cells = Cells(estimates, noise, np.ones(len(noise))).widened(narrowest)
    grid = _grid(cells.estimates)
    candidates = [(np.zeros(1), np.ones(1), 1.0)]
    atoms, masses = [1], np.eye(1, len(grid), int(np.abs(grid).argmin()))[0]
    for width in WIDTHS:
        masses = maximise_likelihood(cells.widened(width**2 - narrowest), grid, masses)
        candidates.append((grid[masses > 0], masses[masses > 0], width**2))
        # An atom between two points of the grid takes both, but a longer run is several atoms.
        runs = np.diff(np.flatnonzero(np.diff(masses > 0, prepend=False, append=False)))[::2]
        atoms.append(np.sum((runs + 1) // 2))
    fits = [
        cells.log_likelihood(at, mass, variance - narrowest) for at, mass, variance in candidates
    ]
    shares = softmax(np.array(fits) - ATOM_COST * np.array(atoms))
    means, variances, weights = np.hstack(
        [
            [at, np.full(len(at), variance), share * mass]
            for (at, mass, variance), share in zip(candidates, shares)
            if share > 1e-3
        ]
    )
    return NormalMixture(means, variances, weights / weights.sum())


def maximise_likelihood(cells: Cells, grid: FloatArray, start: FloatArray) -> FloatArray:
    """The masses on the grid, by sequential quadratic programming."""
    likelihoods = cells.log_densities(grid)
    likelihoods -= likelihoods.max(axis=0)
    # The floor keeps clear of subnormal numbers, which are slow.
    np.exp(np.maximum(likelihoods, -200, out=likelihoods), out=likelihoods)
    total, shares = cells.counts.sum(), cells.counts / cells.counts.sum()
    # At the maximum no cell's density is below its share, so give those that are their own point.
    starved = start @ likelihoods < shares
    weights = start + totals(likelihoods[:, starved].argmax(axis=0), shares[starved], len(grid))
    for _ in range(MAX_STEPS):
        weights /= weights.sum()
        densities = weights[weights > 0] @ likelihoods[weights > 0]
        gradient = likelihoods @ (shares / densities)
        if total * np.log(gradient.max()) < GAP:
            break
        padded = np.concatenate([[1.0], gradient, [1.0]])
        is_peak = gradient >= np.maximum(np.maximum(padded[:-2], padded[2:]), 1.0)
        active = np.flatnonzero((weights > 0) | is_peak)
        ratios = likelihoods[active] / densities
        step = _quadratic_minimum(ratios, shares, gradient[active], weights[active])
        step -= weights[active]
        weights[active] += _step_length(step @ ratios, step.sum(), shares) * step
    return weights / weights.sum()


def _quadratic_minimum(
    ratios: FloatArray, shares: FloatArray, gradient: FloatArray, weights: FloatArray
) -> FloatArray:
    """The masses, none negative, that minimise the quadratic model of the loss."""
    hessian = (ratios * shares) @ ratios.T
    # Without the floor on the scales, points that no unit is near stall the search.
    scales, ridge = np.sqrt(np.maximum(np.diag(hessian), 1.0)), 1e-11
    root = cholesky(hessian / np.outer(scales, scales) + ridge * np.eye(len(scales)))
    target = (2 * gradient - 1) / scales + ridge * scales * weights
    return nnls(root, solve_triangular(root, target, trans="T"), maxiter=10_000)[0] / scales


def _step_length(changes: FloatArray, added_mass: float, shares: FloatArray) -> float:
    """Backtrack, given the relative changes of the densities. None may fall by 95% at once."""
    length, slope = 1.0 if changes.min() > -0.95 else 0.9, shares @ changes - added_mass
    while length > 1e-8 and shares @ np.log1p(length * changes) < length * (
        added_mass + slope / 10
    ):
        length /= 2
    return length


def _grid(estimates: FloatArray) -> FloatArray:
    """Points spread over the range, closest near zero. The others are outlying estimates."""
    ordered, count = np.sort(estimates), GRID_POINTS // 2
    spread = np.sinh(np.linspace(np.arcsinh(ordered[0]), np.arcsinh(ordered[-1]), count))
    ends = np.geomspace(1, len(ordered) / 2, count // 2).astype(int)
    outer = ordered[np.append(ends, -1 - ends)]
    return np.unique(np.append(spread, outer[np.abs(outer) > 3]))
