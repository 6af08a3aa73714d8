"""The error variance behind each level's effect, when errors need not be alike or independent."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..utility.arrays import FloatArray, IntArray, divide, totals
from .residuals import ErrorParts, Noise, Residuals, moderated, sums_by

# However many rows a level has, it counts for no more degrees of freedom in the trend than this.
MOST_DF = 10
# The prior precision of the slope of log variance in standardised log size.
SLOPE_PRECISION = 50


def level_noise(
    residuals: Residuals, codes: IntArray, estimates: FloatArray, *, is_robust: bool, by_size: bool
) -> Noise:
    """For each level, what takes the place of sigma squared in its variance.

    A level's own residuals are too few to trust alone. So the variance is first modelled for all
    levels: from the `ErrorParts` if ``is_robust``, and with a trend if ``by_size``. Under a robust
    covariance a level's residuals then move it from that, by as much as levels are seen to differ.
    """
    count = len(estimates)
    weights, own, squares = residuals.weights, residuals.own_weights, residuals.values**2
    cells = cluster_cells(codes, residuals) if is_robust else None
    pooled = squares.sum() / residuals.design.df_resid
    parts = residuals.error_parts(cells) if is_robust else ErrorParts(pooled, 0.0, 0.0)
    level_weights = totals(codes, weights, count)
    cell_weights = own if cells is None else totals(cells, weights)[cells]

    def typical(values: FloatArray) -> FloatArray:
        """The weighted mean at each level. A singleton, which has no rows here, is a usual row."""
        return divide(totals(codes, weights * values, count), level_weights, own.mean())

    # The degrees of freedom that fitting the effects leaves in each row's residuals.
    slack = residuals.counts * (1 - own / level_weights[codes])
    others = [other for other in residuals.rows.codes if not np.array_equal(other, codes)]
    if others and (largest := max(others, key=np.max)).max() >= count:
        slack *= 1 - own / totals(largest, weights)[largest]
    slack *= residuals.design.df_resid / slack.sum()
    shocks = parts.shared * weights * (1 - cell_weights / level_weights[codes])
    expected = totals(codes, slack * (parts.weighted + parts.plain * own) + shocks, count)
    expected *= squares.sum() / expected.sum()
    ratios, df = divide(totals(codes, squares, count), expected, 1.0), totals(codes, slack, count)
    trend = size_trend(ratios, df, totals(codes, residuals.counts, count)) if by_size else 1.0
    noise = parts.weighted + parts.plain * typical(own) + parts.shared * typical(cell_weights)
    doubt = residuals.doubt(estimates, ratios / trend, df) if is_robust else 0.0
    own_noise = moderated(noise * trend, ratios / trend, df, doubt)
    return own_noise if is_robust else replace(own_noise, variances=noise * trend)


def with_centring(noise: FloatArray, variances: FloatArray, groups: IntArray) -> FloatArray:
    """The variances of centred effects, from those at unit noise.

    The part that comes from the group's mean has the noise of all its levels.
    """
    sizes, total = np.bincount(groups)[groups], totals(groups, variances)[groups]
    from_mean = np.minimum(divide(total, sizes * (sizes - 1), 0.0), variances)
    mean_noise = divide(totals(groups, noise * variances)[groups], total, 0.0)
    return noise * (variances - from_mean) + mean_noise * from_mean


def within_levels(residuals: Residuals, codes: IntArray) -> FloatArray:
    """The orthonormal regressors less their levels' means, as if the factor were absorbed."""
    if any(codes is absorbed for absorbed in residuals.rows.codes):
        return residuals.orthonormal
    roots, axes = np.sqrt(residuals.weights), residuals.orthonormal
    means = divide(sums_by(codes, axes, roots), totals(codes, residuals.weights)[:, None], 0.0)
    return axes - roots[:, None] * means[codes]


def robust_from_slopes(residuals: Residuals, codes: IntArray, loadings: FloatArray) -> FloatArray:
    """The sandwich variance that the other coefficients add to effects with these loadings."""
    within = within_levels(residuals, codes)
    if residuals.ways:
        sums = [sums_by(way, within, residuals.values) for way in residuals.ways]
        middles = [terms.T @ terms * len(terms) / (len(terms) - 1) for terms in sums]
    else:
        middles = [(within.T * residuals.values**2 / residuals.counts) @ within]
    return np.max([np.einsum("ij,ij->i", loadings @ one, loadings) for one in middles], axis=0)


def cluster_cells(codes: IntArray, residuals: Residuals) -> IntArray | None:
    """The parts into which clusters divide the levels, unless those are whole or single rows."""
    ways = (way for way in residuals.ways if not np.array_equal(way, codes))
    found = (pd.factorize(codes * (way.max() + 1) + way)[0] for way in ways)
    present = np.count_nonzero(np.bincount(codes))
    useful = [cells for cells in found if present <= cells.max() < residuals.rows.nobs - 1]
    return min(useful, key=np.max, default=None)


def size_trend(ratios: FloatArray, df: FloatArray, sizes: FloatArray) -> FloatArray | float:
    """A penalised gamma regression of the ratios on log size. One row borrows the least size."""
    informs = df > 0
    logs = np.log(np.maximum(sizes, sizes[informs].min()))
    if not np.ptp(logs[informs]):
        return 1.0
    logs = (logs - logs[informs].mean()) / logs[informs].std()
    regressors = np.column_stack([np.ones(len(logs)), logs])
    weights, penalty = df / (1 + df / MOST_DF), np.diag([0.0, SLOPE_PRECISION])
    terms = np.array([np.log(np.average(ratios, weights=weights)), 0.0])
    for _ in range(100):
        scaled = weights * ratios * np.exp(-regressors @ terms)
        hessian = (regressors.T * scaled) @ regressors + penalty
        step = np.linalg.solve(hessian, (scaled - weights) @ regressors - penalty @ terms)
        terms += step / max(np.abs(step).max(), 1.0)
        if np.abs(step).max() < 1e-8:
            break
    return np.exp(regressors @ terms)
