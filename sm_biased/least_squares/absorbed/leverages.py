"""The part of a row's leverage that is due to its fixed effects."""

from dataclasses import replace

import numpy as np

from ...core.rows import BLOCK_CELLS, Rows
from ...utility.arrays import FloatArray, squared_lengths, symmetric_power, totals
from ...utility.checks import NotApplicable
from ..regression_design import RegressionDesign
from .absorption import EffectsSolution, absorb
from .level_codes import Codes
from .variances import loadings_of
from .within import add_rows

MAX_LEVELS, MAX_PRODUCTS = 3000, 2e11


def fit_variances(solved: EffectsSolution, codes: Codes) -> FloatArray:
    """The variance of the sum of each row's effects, over the error variance."""
    crossings, system = solved.crossings, solved.system
    first = crossings.needed[0]
    variances = 1 / crossings.weights[first][codes[first]]
    if system is None:
        return variances
    size = len(system.weights)
    if size > (most := min(MAX_LEVELS, int(np.sqrt(MAX_PRODUCTS / len(variances))))):
        raise NotApplicable(
            f"This needs each row's leverage. For {len(variances):,} rows that allows {most:,} "
            f"absorbed levels beside the largest factor; got {size:,}. Use groups= or "
            "cov_type='HC1', and for ridge k='gcv'."
        )
    scales = 1 / np.sqrt(system.weights)[:, None]
    root = scales * symmetric_power(scales * system.matrix.matrix.toarray() * scales.T, -0.5, 1e-11)
    means, step = loadings_of(system, first), max(BLOCK_CELLS // size, 256)
    for span in (slice(start, start + step) for start in range(0, len(variances), step)):
        # The other factors' dummies, less their means within the first, in orthonormal units.
        gaps = means[codes[first][span]].toarray() @ root
        for factor, levels in zip(system.rest, system.spans):
            gaps -= root[levels][codes[factor][span]]
        variances[span] += squared_lengths(gaps)
    return variances


def effect_leverages(design: RegressionDesign, rows: Rows) -> FloatArray:
    """What the absorbed effects add to each row's leverage; zeros if there are none."""
    if not rows.codes:
        return np.broadcast_to(0.0, len(rows))

    def build() -> FloatArray:
        solved = absorb(add_rows(replace(rows, exog=rows.exog[:, :0], expected=None)))
        leverages = rows.whiten(rows.whiten(fit_variances(solved, rows.codes)))
        if design.has_constant:  # It is among the regressors, and must not count twice.
            leverages -= rows.whiten(rows.whiten(np.ones(len(rows)))) / design.moments.weight
        return leverages

    return design.memo("effect leverages", rows.codes, build)


def largest_factor(design: RegressionDesign) -> int:
    """The position of the absorbed factor with the most levels."""
    assert design.moments.absorbed is not None
    return int(np.argmax(design.moments.absorbed.levels))


def level_shares(design: RegressionDesign, rows: Rows) -> FloatArray:
    """Each row's share of the weight at its level of the largest factor."""
    codes = rows.codes[largest_factor(design)]
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    return weights / totals(codes, weights)[codes]


def rough_leverages(design: RegressionDesign, rows: Rows) -> FloatArray:
    """`effect_leverages`, with those of all but the largest factor spread evenly."""
    if not rows.codes:
        return np.broadcast_to(0.0, len(rows))
    slack = 1 - level_shares(design, rows)
    return 1 - slack * (len(rows) - design.moments.n_absorbed) / slack.sum()
