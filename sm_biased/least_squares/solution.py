"""Least squares from moments, on centred columns where a constant allows it."""

import numpy as np

from ..core.basis import RANK_TOLERANCE, Basis, null_space_of, solve_basis
from ..core.moments import Moments
from ..utility.arrays import FloatArray, divide


def find_basis(moments: Moments, hasconst: bool | None, precision: FloatArray | float) -> Basis:
    """Solve on centred columns if a constant is in their span, explicitly or through dummies.

    Columns that came in a low ``precision`` need only be dependent within that.
    """
    size, spread, means = moments.size[:-1], moments.spread[:-1], moments.means
    if moments.absorbed and hasconst is False:
        # After absorbing, a column's rounding error is still that of the original column.
        rounding = moments.absorbed.rounding[:-1]
        return solve_basis(moments.uncentred, rounding / RANK_TOLERANCE, size * (size > rounding))
    # Rounding is judged against these lengths.
    noise = size * np.maximum(precision / RANK_TOLERANCE, 1.0)
    if hasconst is False:
        return solve_basis(moments.uncentred, noise, size)
    spread = np.where(spread > RANK_TOLERANCE * noise, spread, 0.0)
    slopes = solve_basis(moments.factor, noise, spread)
    flat = np.flatnonzero((spread == 0) & (size > 0))
    constant: FloatArray | None
    if len(flat):
        constant = np.zeros(len(size))
        constant[flat[0]] = 1 / means[flat[0]]
    else:
        whole = solve_basis(moments.uncentred, noise, size)
        constant = _implied_constant(moments, slopes, whole, hasconst)
        if constant is None and hasconst:
            raise ValueError(
                "hasconst=True, but no column or combination of columns is constant. "
                "Add a constant with sm.add_constant, or leave hasconst out."
            )
        if constant is None:
            return whole
    root_weight = np.sqrt(moments.weight)
    root = np.column_stack([constant / root_weight, slopes.root])
    involved = np.flatnonzero(constant)
    root[involved, 1:] -= np.outer(constant[involved], means[:-1] @ slopes.root)
    factor = np.vstack([root_weight * means[:-1], slopes.factor])
    return Basis(
        factor,
        root,
        np.concatenate([[root_weight * means[-1]], slopes.scores]),
        slopes.params + constant * (means[-1] - means[:-1] @ slopes.params),
        slopes.resid_length,
        null_space_of(factor, noise),
        constant,
    )


def _implied_constant(
    moments: Moments, slopes: Basis, whole: Basis, hasconst: bool | None
) -> FloatArray | None:
    """Coefficients that make a column of ones out of columns that vary, if there are any."""
    size, means, rows = moments.size[:-1], moments.means[:-1], len(moments.factor) + 1
    if whole.rank >= min(moments.nobs, rows) and not hasconst:
        # As many columns as rows span a constant by accident, so only dummies count.
        is_dummy = np.isclose(size**2, moments.weight * means, rtol=1e-12, atol=0)
        whole = solve_basis(moments.uncentred, size, size * is_dummy)
        slopes = solve_basis(moments.factor, size, moments.spread[:-1] * is_dummy)
        means = means * is_dummy
        if whole.rank >= min(moments.nobs, rows) and whole.rank < is_dummy.sum():
            return None
    if whole.rank <= slopes.rank:
        return None
    # A combination of columns that is constant but not zero can stand for the constant.
    found = slopes.null_space.dependencies
    levels = means[found.dependent] - means[found.kept] @ found.shares
    sizes = size[found.dependent] + size[found.kept] @ np.abs(found.shares)
    best = int(np.argmax(divide(np.abs(levels), sizes, 0.0)))
    return found.vectors(np.array([best]))[:, 0] / levels[best]
