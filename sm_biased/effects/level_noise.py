"""The error variance behind each level's effect, when errors need not be alike or independent."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from ..core.rows import Rows
from ..least_squares.absorbed.within import less_effects
from ..least_squares.orthonormal import orthonormal_rows
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray, IntArray, divide, totals

SIMULATED_CELLS = 400_000


def level_noise(
    design: RegressionDesign, rows: Rows, codes: IntArray, count: int, ways: Sequence[IntArray]
) -> FloatArray:
    """For each of ``count`` levels, what takes the place of sigma squared in its variance.

    A level's own residuals are too few to trust alone. So the errors are first modelled as a sum of
    three parts: one whose variance the weights describe, one whose variance ignores them, as with
    sampling weights, and a shock to each cluster within a level, such as a class within a school.
    A level's residuals then move it from that figure, by as much as levels are seen to differ.
    """
    residuals = rows.whitened_residuals(design.observed.params, design.moments.means)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    cells = _cells(codes, ways)
    precise, plain, shared = _components(design, rows, residuals, weights, cells)

    def typical(values: FloatArray) -> FloatArray:
        """The weighted mean at each level. A singleton, which has no rows here, is a usual row."""
        return divide(totals(codes, weights * values, count), level_weights, weights.mean())

    level_weights = totals(codes, weights, count)
    cell_weights = weights if cells is None else totals(cells, weights)[cells]
    # The part of each row's variance that fitting the effects leaves in its residual.
    slack = 1 - weights / level_weights[codes]
    others = [other for other in rows.codes if not np.array_equal(other, codes)]
    if others and (largest := max(others, key=np.max)).max() >= count:
        slack *= 1 - weights / totals(largest, weights)[largest]
    slack *= design.df_resid / slack.sum()
    shocks = shared * weights * (1 - cell_weights / level_weights[codes])
    expected = totals(codes, slack * (precise + plain * weights) + shocks, count)
    expected *= residuals @ residuals / expected.sum()
    ratios = divide(totals(codes, residuals**2, count), expected, 1.0)
    df = totals(codes, slack, count)
    dispersion = max(np.sum(df * (ratios - 1) ** 2 - 2 * (df > 0)) / np.sum(df + 2 * (df > 0)), 0)
    trust = dispersion * df / (dispersion * df + 2 * (1 + dispersion))
    modelled = precise + plain * typical(weights) + (shared and shared * typical(cell_weights))
    return modelled * (1 + trust * (ratios - 1))


def _cells(codes: IntArray, ways: Sequence[IntArray]) -> IntArray | None:
    """The parts into which clusters divide the levels, unless those are whole or single rows."""
    found = (pd.factorize(codes * (way.max() + 1) + way)[0] for way in ways)
    present = np.count_nonzero(np.bincount(codes))
    useful = [cells for cells in found if present <= cells.max() < len(codes) - 1]
    return min(useful, key=np.max, default=None)


def _components(
    design: RegressionDesign,
    rows: Rows,
    residuals: FloatArray,
    weights: FloatArray,
    cells: IntArray | None,
) -> FloatArray:
    """The variances of the three parts, by matching sums of squares with simulated ones."""
    used, found = np.array([True, np.ptp(weights) > 0, cells is not None]), np.zeros(3)
    if used.sum() == 1:
        return np.array([residuals @ residuals / design.df_resid, 0.0, 0.0])
    units, roots = np.arange(len(rows)) if cells is None else cells, np.sqrt(weights)
    unit_weights, axes = totals(units, weights), orthonormal_rows(design, rows)

    def squares(values: FloatArray) -> FloatArray:
        between = totals(units, values * roots) ** 2 @ (1 / unit_weights)
        return np.array([values @ values, values**2 @ weights, between])[used]

    rng, expected = np.random.default_rng(0), []
    shape = int(np.clip(SIMULATED_CELLS // len(rows), 2, 200)), len(rows)
    for part in np.flatnonzero(used):
        signs = rng.choice([-1.0, 1.0], shape)
        errors = less_effects(
            rows, (signs[:, units] if part == 2 else signs) * (roots if part else 1)
        )
        expected.append(np.mean([squares(one) for one in errors - errors @ axes @ axes.T], axis=0))
    system = np.transpose(expected) / squares(residuals)[:, None]
    # A part that the other effects remove entirely cannot be seen, and does no harm.
    system[:, system[0] < 1e-9 * system[0, 0] * weights.mean() ** np.array([0, 1, 1])[used]] = 0.0
    found[used] = nnls(system, np.ones(len(system)))[0]
    return found
