"""What fitting the controls and further factors does to two factors' noise, by simulation."""

from dataclasses import dataclass, replace

import numpy as np

from ...least_squares.absorbed.variances import random_signs
from ...least_squares.absorbed.within import absorb_errors
from ...utility.arrays import FloatArray, IntArray, totals
from ..residuals import Residuals, sums_by

FEWEST_DRAWS, MOST_DRAWS, SIMULATED_CELLS = 8, 200, 1_000_000


@dataclass(frozen=True, eq=False)
class OtherTerms:
    """They take up noise, so the residuals ``within`` and ``between`` matches need these factors.

    ``errors`` has, for each of the two factors, what further factors add to its effects' errors:
    a row for each level and a column for each draw, scaled so that squares sum to the variance.
    Without further factors it is empty.
    """

    within: float
    between: float
    errors: list[FloatArray]

    @classmethod
    def simulated(cls, residuals: Residuals, pair: list[int], of_row: IntArray) -> "OtherTerms":
        """Fit the same noise with and without them. ``pair`` has the two factors' positions."""
        rows, roots = residuals.rows, np.sqrt(residuals.weights)
        count = int(np.clip(SIMULATED_CELLS // len(rows), FEWEST_DRAWS, MOST_DRAWS))
        noise = random_signs(np.random.default_rng(0), len(rows), count)
        full, after = absorb_errors(rows, noise)
        before, changes = after, []
        if len(rows.codes) > len(pair):
            alone = replace(rows, codes=tuple(rows.codes[position] for position in pair))
            short, before = absorb_errors(alone, noise)
            changes = [full.values[at] - own for at, own in zip(pair, short.values)]
        after = after - residuals.orthonormal @ (residuals.orthonormal.T @ after)
        scales = roots / np.sqrt(totals(of_row, residuals.weights))[of_row]
        between = np.array([np.sum(sums_by(of_row, one, scales) ** 2) for one in (before, after)])
        # A row's repeated observations also vary about their mean.
        repeats = count * np.sum(residuals.counts - 1)
        within = np.array([np.vdot(one, one) + repeats for one in (before, after)]) - between
        scale = np.sqrt(residuals.values @ residuals.values / residuals.design.df_resid / count)
        # Less than a degree of freedom, as in matches of one row, is only rounding.
        factors = [float(a / b) if b > count / 2 else 1.0 for a, b in (within, between)]
        return cls(factors[0], factors[1], [scale * one for one in changes])
