"""A prior of any shape: nonparametric maximum likelihood, smoothed and averaged."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.special import softmax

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
        means = (totals(codes, self.counts * values) / counts for values in (self.estimates, noise))
        return Cells(*means, counts)

    def log_densities(self, grid: FloatArray) -> FloatArray:
        """Points of the grid by cells."""
        logs = (grid[:, None] - self.estimates) ** 2
        logs *= -0.5 / self.noise
        logs -= 0.5 * np.log(2 * np.pi * self.noise)
        return logs


def fit_mixture(estimates: FloatArray, noise: FloatArray) -> NormalMixture:
    """The prior of effects that are standardised, so that N(0, 1) is the simple guess."""
    narrowest = min(WIDTHS) ** 2
    cells = Cells(estimates, noise, np.ones(len(noise))).widened(narrowest)
    grid = _grid(cells.estimates)
    parts = [np.array([[0.0], [1.0], [1.0]])]
    merits = [_log_likelihood(cells, *parts[0], narrowest) - ATOM_COST]
    weights = np.eye(1, len(grid), np.abs(grid).argmin())[0]
    for width in WIDTHS:
        weights = maximise_likelihood(cells.widened(width**2 - narrowest), grid, weights)
        has_mass = weights > 0
        # An atom between two points of the grid takes both, but a longer run is several atoms.
        runs = np.diff(np.flatnonzero(np.diff(has_mass, prepend=False, append=False)))[::2]
        atoms = np.sum((runs + 1) // 2)
        parts.append(np.array([grid, np.full(len(grid), width**2), weights])[:, has_mass])
        merits.append(_log_likelihood(cells, *parts[-1], narrowest) - ATOM_COST * atoms)
    shares = softmax(merits)
    kept = [part * [[1], [1], [share]] for part, share in zip(parts, shares) if share > 1e-3]
    means, variances, weights = np.hstack(kept)
    return NormalMixture(means, variances, weights / weights.sum())


def maximise_likelihood(cells: Cells, grid: FloatArray, start: FloatArray) -> FloatArray:
    """The masses on the grid, by sequential quadratic programming (Wang 2007)."""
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
    """Half of the points are spread over the range. The rest are estimates, chiefly outliers."""
    ordered, count = np.sort(estimates), GRID_POINTS // 2
    spread = np.sinh(np.linspace(*np.arcsinh(ordered[[0, -1]]), count))
    ends = np.geomspace(1, len(ordered) / 2, count // 2).astype(int)
    outer = ordered[np.append(ends, -1 - ends)]
    return np.unique(np.append(spread, outer[np.abs(outer) > 3]))


def _log_likelihood(
    cells: Cells, means: FloatArray, variances: FloatArray, weights: FloatArray, added: float
) -> float:
    """Of a prior whose components have one variance. The cells' noise has had some ``added``."""
    logs = Cells(cells.estimates, cells.noise + variances[0] - added, cells.counts).log_densities(
        means
    )
    top = logs.max(axis=0)
    return float(cells.counts @ (top + np.log(weights @ np.exp(logs - top))))
