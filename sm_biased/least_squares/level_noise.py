"""The error variance behind each level's effect, when errors need not be alike or independent."""

import numpy as np
import pandas as pd

from ..core.arrays import FloatArray, IntArray, divide, totals


def level_noise(
    codes: IntArray,
    count: int,
    residuals: FloatArray,
    weights: FloatArray,
    clusters: IntArray | None,
    df_resid: int,
) -> FloatArray:
    """For each of ``count`` levels, what takes the place of sigma squared in its variance.

    A level's own residuals are too few to trust alone. So they only move it from a pooled figure,
    by as much as the levels' variances are seen to differ. Where ``clusters`` divide the levels, as
    classes do schools, that figure includes a shock for each. ``residuals`` are whitened.
    """
    rows, present = len(codes), np.count_nonzero(np.bincount(codes))
    cells = np.arange(rows)
    if clusters is not None:
        crossed = pd.factorize(codes * (clusters.max() + 1) + clusters)[0]
        cells = crossed if crossed.max() >= present else cells
    level_of = np.zeros(cells.max() + 1, np.intp)
    level_of[cells] = codes
    cell_weights, level_weights = totals(cells, weights), totals(codes, weights, count)
    between = totals(
        level_of, totals(cells, residuals * np.sqrt(weights)) ** 2 / cell_weights, count
    )
    df = np.maximum(np.bincount(level_of, minlength=count) - 1, 0)
    # The share of the residuals' degrees of freedom that the rest of the model leaves.
    left = df_resid / (rows - present)
    typical_cell = divide(totals(level_of, cell_weights**2, count), level_weights, weights.mean())
    spread = np.maximum(level_weights - typical_cell, 0) * (df > 0)

    own, shared = residuals @ residuals / df_resid, 0.0
    if len(level_of) < rows:  # Henderson's estimates of the two components of variance.
        within = (residuals @ residuals - between.sum()) / (left * (rows - len(level_of)))
        if (excess := between.sum() / left - within * df.sum()) > 0:
            own, shared = within, excess / spread.sum()
    ratios = divide(between, left * (own * df + shared * spread), 1.0)
    dispersion = max(np.sum(df * (ratios - 1) ** 2 - 2 * (df > 0)) / np.sum(df + 2 * (df > 0)), 0)
    trust = dispersion * df / (dispersion * df + 2 * (1 + dispersion))
    return (own + shared * typical_cell) * (1 + trust * (ratios - 1))
