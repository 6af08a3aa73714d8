"""An orthonormal basis for the column space of a design, found from its moments."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack, qr, solve_triangular

from .arrays import FloatArray, IntArray, divide, lengths, triangular
from .moments import Moments

# A column is dependent when it lies this close to the others, relative to its uncentred length:
# that is the size of the rounding in the data. NIST's Filip polynomial is at 1e-9.
RANK_TOLERANCE = 1e-13


@dataclass(frozen=True, eq=False)
class Basis:
    """Least squares in orthonormal coordinates, called scores.

    Attributes
    ----------
    factor : ndarray, rank by K
        Takes coefficients to scores; ``factor.T @ factor`` is X'X.
    root : ndarray, K by rank
        Takes scores to coefficients; ``root @ root.T`` is an inverse of X'X. In a singular design
        it picks the coefficients that are shortest on the correlation scale.
    scores, params : ndarray
        The least-squares fit, in both systems.
    resid_length : float
        Square root of the residual sum of squares.
    null : ndarray, K by (K - rank)
        Combinations of the columns that vanish.
    constant : ndarray or None
        Coefficients that reproduce a column of ones. If there are any, the first score is the
        constant's and the others belong to the centred slopes.
    """

    factor: FloatArray
    root: FloatArray
    scores: FloatArray
    params: FloatArray
    resid_length: float
    null: FloatArray
    constant: FloatArray | None = None

    @property
    def rank(self) -> int:
        return len(self.scores)


def find_basis(moments: Moments, hasconst: bool | None) -> Basis:
    """Solve on centred columns if a constant is in their span, explicitly or through dummies."""
    size, spread, means = moments.size[:-1], moments.spread[:-1], moments.means
    if moments.absorbed and hasconst is False:
        # What the effects left has the rounding of the columns that it came from.
        rounding = moments.absorbed.rounding[:-1]
        return _solve(moments.uncentred, rounding / RANK_TOLERANCE, size * (size > rounding))
    if hasconst is False:
        return _solve(moments.uncentred, size, size)
    spread = np.where(spread > RANK_TOLERANCE * size, spread, 0.0)
    slopes = _solve(moments.factor, size, spread)
    flat = np.flatnonzero((spread == 0) & (size > 0))
    constant = np.zeros(len(size))
    null = np.zeros((len(size), 0))
    if len(flat):
        constant[flat[0]] = 1 / means[flat[0]]
        if slopes.rank + 1 < len(size):
            null = _solve(moments.uncentred, size, size, slopes.rank + 1).null
    else:
        whole = _solve(moments.uncentred, size, size)
        if whole.rank <= slopes.rank:
            if hasconst:
                raise ValueError(
                    "hasconst=True, but no column or combination of columns is constant. "
                    "Add a constant with sm.add_constant, or leave hasconst out."
                )
            return whole
        # Some combination has no spread but is not zero: take the one furthest from zero.
        levels = means[:-1] @ slopes.null
        best = np.argmax(divide(np.abs(levels), size @ np.abs(slopes.null), 0.0))
        constant, null = slopes.null[:, best] / levels[best], whole.null
    root_weight = np.sqrt(moments.weight)
    slope_root = slopes.root - np.outer(constant, means[:-1] @ slopes.root)
    return Basis(
        np.vstack([root_weight * means[:-1], slopes.factor]),
        np.column_stack([constant / root_weight, slope_root]),
        np.concatenate([[root_weight * means[-1]], slopes.scores]),
        slopes.params + constant * (means[-1] - means[:-1] @ slopes.params),
        slopes.resid_length,
        null,
        constant,
    )


def _solve(
    matrix: FloatArray, size: FloatArray, scale: FloatArray, rank: int | None = None
) -> Basis:
    """Least squares of the last column on the others, leaving out those whose ``scale`` is 0."""
    used = np.flatnonzero(scale > 0)
    if rank is None and len(used) <= len(matrix):
        wanted = np.append(scale > 0, True)
        triangle = matrix[:, wanted]
        if len(matrix) == len(wanted) and not matrix[~wanted].any():
            triangle = triangle[wanted]
        if np.tril(triangle, -1).any():
            triangle = triangular(triangle)
        if np.all(np.abs(np.diag(triangle))[: len(used)] > RANK_TOLERANCE * size[used]):
            basis = _from_triangle(triangle, used, len(used), size)
            if np.all(lengths(basis.root, axis=1) * size * RANK_TOLERANCE < 1):
                return basis
    return _solve_pivoted(matrix, used, size, scale, rank)


def _solve_pivoted(
    matrix: FloatArray, used: IntArray, size: FloatArray, scale: FloatArray, rank: int | None
) -> Basis:
    rotation, upper, order = qr(matrix[:, used] / size[used], pivoting=True, check_finite=False)
    if rank is None:
        rank = int(np.sum(np.abs(np.diag(upper)) > RANK_TOLERANCE))
    triangle = np.column_stack([upper * size[used[order]], rotation.T @ matrix[:, -1]])
    basic = _from_triangle(triangle, used[order], rank, size)
    # Of all the solutions keep the shortest in scaled units, so that none of the columns is
    # singled out: the limit of ridge as its penalty vanishes.
    standard = divide(basic.factor, scale, 0.0)
    if rank < len(used) - rank:
        directions, upper = np.linalg.qr(standard.T)
        root = divide(solve_triangular(upper, directions.T).T, scale[:, None], 0.0)
    else:
        null = basic.null[:, scale @ np.abs(basic.null) > 0]
        directions, upper = np.linalg.qr(scale[:, None] * null)
        surplus = solve_triangular(upper, directions.T @ (scale[:, None] * basic.root))
        root = basic.root - null @ surplus
    params = root @ basic.scores
    return Basis(basic.factor, root, basic.scores, params, basic.resid_length, basic.null)


def _from_triangle(triangle: FloatArray, order: IntArray, rank: int, size: FloatArray) -> Basis:
    """The solution that uses the first ``rank`` of the columns in ``order``."""
    width, kept = len(size), order[:rank]
    factor, root, params = np.zeros((rank, width)), np.zeros((width, rank)), np.zeros(width)
    factor[:, order] = triangle[:rank, :-1]
    scores = triangle[:rank, -1]
    if rank:
        upper = triangle[:rank, :rank]
        # A large inverse would wake scipy's own BLAS threads, which then stall numpy's.
        root[kept] = lapack.dtrtri(upper)[0] if rank < 64 else np.linalg.inv(upper)
        params[kept] = blas.dtrsv(upper, scores)
    null = np.zeros((width, width - rank))
    dependent = np.flatnonzero(np.bincount(kept, minlength=width) == 0)
    null[dependent, np.arange(len(dependent))] = 1.0
    if factor[:, dependent].any():
        shares = root @ factor[:, dependent]
        # Entries no larger than their rounding error would implicate innocent columns.
        rounding = RANK_TOLERANCE * np.outer(lengths(root, axis=1), size[dependent])
        null -= np.where(np.abs(shares) > rounding, shares, 0.0)
    return Basis(factor, root, scores, params, float(lengths(triangle[rank:, -1])), null)
