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
    """Refuse a separated model of counts, or of ``binary`` outcomes. ``mean`` is the fitted one."""
    directions = np.select([response == 0, binary & (response == 1)], [-1.0, 1.0], 0.0)
    _refuse_separation(names, exog, directions, response - mean)


def require_multinomial_overlap(
    names: Sequence[str], exog: FloatArray, chosen: FloatArray, probabilities: FloatArray
) -> None:
    """Refuse a separated multinomial logit, by comparing each choice with each alternative.

    ``chosen`` (0 or 1) and ``probabilities`` have a column for each outcome. ``names`` are ordered
    by regressor, then by outcome, and leave out the first outcome, which is the base.
    """
    row, other = np.nonzero(chosen == 0)
    contrast = (chosen[row] - np.eye(chosen.shape[1])[other])[:, 1:]
    design = (exog[row, :, None] * contrast[:, None, :]).reshape(len(row), -1)
    _refuse_separation(names, design, np.ones(len(row)), probabilities[row, other])


def _refuse_separation(
    names: Sequence[str], exog: FloatArray, directions: FloatArray, residuals: FloatArray
) -> None:
    """Raise ValueError if some change of the coefficients raises the likelihood without end.

    A row's entry in ``directions`` is 1 if its likelihood always rises with its linear predictor,
    -1 if it always falls, and 0 if it has a finite maximum.
    """
    exog = divide(exog, np.abs(exog).max(axis=0), 0.0)
    if not directions.any() or _proves_overlap(exog, directions, residuals):
        return
    # Seek a change that moves each predictor by 0 to 1 in its row's direction, and the others
    # not at all. The best total movement is 0 under overlap, and at least 1 under separation.
    moves = optimize.LinearConstraint(exog, np.minimum(directions, 0), np.maximum(directions, 0))
    found = optimize.milp(-directions @ exog, constraints=moves, bounds=optimize.Bounds())
    if found.success and found.fun < -0.5:
        involved = np.abs(found.x) > 1e-6 * np.abs(found.x).max()
        raise ValueError(
            "The fit cannot converge, because of perfect separation: a combination of "
            f"{listing(name for name, used in zip(names, involved) if used)} predicts some "
            "outcomes exactly, so its estimate is infinite. Drop that regressor or those rows."
        )


def _proves_overlap(exog: FloatArray, directions: FloatArray, residuals: FloatArray) -> bool:
    """Try to prove overlap without the linear program.

    By Stiemke's lemma there is overlap if some vector that is orthogonal to the regressors has the
    signs of ``directions``. The residuals nearly qualify, and one weighted regression makes them
    exactly orthogonal. Their signs survive if it changes each by less than half.
    """
    if not np.isfinite(residuals).all():
        return False
    sizes = np.maximum(np.abs(residuals), 1e-8 * np.abs(residuals).max() + 1e-300)
    root, signs = np.sqrt(sizes), np.where(directions == 0, np.sign(residuals), directions)
    step = np.linalg.lstsq(exog * root[:, None], signs * root)[0]
    return bool(np.max(directions * (exog @ step)) < 0.5)
