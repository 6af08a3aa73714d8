"""Separation: regressors that predict some outcomes perfectly, so that no estimate is finite.

Optimisers often report convergence all the same, because the likelihood flattens out.
"""

from collections.abc import Sequence

import numpy as np
from scipy import optimize

from ..utility.arrays import FloatArray, divide
from ..utility.checks import listing


def require_overlap(
    names: Sequence[str], exog: FloatArray, response: FloatArray, mean: FloatArray, binary: bool
) -> None:
    """Refuse a separated model of counts, or of ``binary`` outcomes, with this fitted mean."""
    sides = 1.0 * (binary & (response == 1)) - (response == 0)
    _refuse_separation(names, exog, sides, response - mean)


def require_multinomial_overlap(
    names: Sequence[str], exog: FloatArray, chosen: FloatArray, chances: FloatArray
) -> None:
    """The same for several outcomes: each row's choice is compared with each that it passed over.

    ``chosen`` and ``chances`` have a column for each outcome, and ``names`` run over the outcomes
    after the first within each regressor.
    """
    row, other = np.nonzero(chosen == 0)
    contrast = (chosen[row] - np.eye(chosen.shape[1])[other])[:, 1:]
    design = (exog[row, :, None] * contrast[:, None, :]).reshape(len(row), -1)
    _refuse_separation(names, design, np.ones(len(row)), chances[row, other])


def _refuse_separation(
    names: Sequence[str], exog: FloatArray, sides: FloatArray, residuals: FloatArray
) -> None:
    """``sides`` is 1 or -1 where a row's likelihood rises for ever with or against its index."""
    exog = divide(exog, np.abs(exog).max(axis=0), 0.0)
    if not sides.any() or _balances(exog, sides, residuals):
        return
    # Look for a direction that moves some such rows their own way, and no row any other way.
    moves = optimize.LinearConstraint(exog, np.minimum(sides, 0), np.maximum(sides, 0))
    found = optimize.milp(-sides @ exog, constraints=moves, bounds=optimize.Bounds())
    if found.success and found.fun < -0.5:
        involved = np.abs(found.x) > 1e-6 * np.abs(found.x).max()
        raise ValueError(
            "The fit cannot converge, because of perfect separation: a combination of "
            f"{listing(name for name, used in zip(names, involved) if used)} predicts some "
            "outcomes exactly, so its estimate is infinite. Drop that regressor or those rows."
        )


def _balances(exog: FloatArray, sides: FloatArray, residuals: FloatArray) -> bool:
    """A quick proof of overlap: residuals, each on its own side, that no regressor explains.

    The fit's residuals nearly qualify. One weighted regression makes them exactly orthogonal.
    """
    if not np.isfinite(residuals).all():
        return False
    sizes = np.maximum(np.abs(residuals), 1e-8 * np.abs(residuals).max() + 1e-300)
    root, signs = np.sqrt(sizes), np.where(sides == 0, np.sign(residuals), sides)
    step = np.linalg.lstsq(exog * root[:, None], signs * root)[0]
    return bool(np.max(sides * (exog @ step)) < 0.5)
