"""An orthonormal basis for the column space of a design, found from its moments."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import blas, lapack, qr, solve_triangular

from ..utility.arrays import FloatArray, IntArray, divide, lengths, triangular
from .null_space import Dependencies, NullSpace

# A column is dependent when it lies this close to the others, relative to its uncentred length:
# that is the size of the rounding in the data. NIST's Filip polynomial is at 1e-9.
RANK_TOLERANCE = 1e-13
# Cross products keep eleven digits if their least eigenvalue is this share of their largest.
WELL_CONDITIONED = 1e-5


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
    null_space : NullSpace
    constant : ndarray or None
        Coefficients that reproduce a column of ones. If there are any, the first score is the
        constant's and the others belong to the centred slopes.
    """

    factor: FloatArray
    root: FloatArray
    scores: FloatArray
    params: FloatArray
    resid_length: float
    null_space: NullSpace
    constant: FloatArray | None = None

    @property
    def rank(self) -> int:
        return len(self.scores)


def column_basis(columns: FloatArray, size: FloatArray) -> Basis:
    """A basis for some columns, with no response. Rounding is judged against their ``size``."""
    spread = lengths(columns)
    spread = np.where(spread > RANK_TOLERANCE * size, spread, 0.0)
    return solve_basis(_without_response(columns), size, spread)


def solve_basis(matrix: FloatArray, size: FloatArray, scale: FloatArray) -> Basis:
    """Least squares of the last column on the others, leaving out those whose ``scale`` is 0.

    Rounding is judged against each column's ``size``. Pivoting is slow, and so is tried last.
    """
    used = np.flatnonzero(scale > 0)
    if len(used) <= len(matrix):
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
    elif wide := _solve_wide(matrix, size, scale):
        return wide
    return _shortest(_solve_pivoted(matrix, size, scale), scale)


def _solve_wide(matrix: FloatArray, size: FloatArray, scale: FloatArray) -> Basis | None:
    """The basis in which the rows themselves are the scores, if they are clearly independent."""
    inverse_scale = divide(1.0, scale, 0.0)
    if not len(matrix) or np.max(size * inverse_scale) * RANK_TOLERANCE > WELL_CONDITIONED:
        return None
    standard = matrix[:, :-1] * inverse_scale
    products = standard @ standard.T
    squares = np.linalg.eigvalsh(products)
    if squares[0] <= WELL_CONDITIONED * squares[-1]:
        return None
    standard *= inverse_scale
    root = standard.T @ np.linalg.inv(products)
    factor, scores = np.multiply(matrix[:, :-1], scale > 0, out=standard), matrix[:, -1]
    return Basis(factor, root, scores, root @ scores, 0.0, null_space_of(factor, size))


def _solve_pivoted(
    matrix: FloatArray, size: FloatArray, scale: FloatArray, rank: int | None = None
) -> Basis:
    """The solution that uses an independent set of the columns."""
    used = np.flatnonzero(scale > 0)
    rotation, upper, order = qr(matrix[:, used] / size[used], pivoting=True, check_finite=False)
    if rank is None:
        rank = int(np.sum(np.abs(np.diag(upper)) > RANK_TOLERANCE))
    triangle = np.column_stack([upper * size[used[order]], rotation.T @ matrix[:, -1]])
    return _from_triangle(triangle, used[order], rank, size)


def _shortest(basic: Basis, scale: FloatArray) -> Basis:
    """The solution that is shortest in scaled units, which singles out no column.

    It is the limit of ridge as its penalty vanishes.
    """
    if 2 * basic.rank < np.count_nonzero(scale):
        directions, upper = np.linalg.qr(divide(basic.factor, scale, 0.0).T)
        root = divide(solve_triangular(upper, directions.T).T, scale[:, None], 0.0)
    else:
        found = basic.null_space.dependencies
        null = found.vectors(np.flatnonzero(scale[found.dependent]))
        directions, upper = np.linalg.qr(scale[:, None] * null)
        surplus = solve_triangular(upper, directions.T @ (scale[:, None] * basic.root))
        root = basic.root - null @ surplus
    return replace(basic, root=root, params=root @ basic.scores)


def _from_triangle(triangle: FloatArray, order: IntArray, rank: int, size: FloatArray) -> Basis:
    """The solution that uses the first ``rank`` of the columns in ``order``."""
    width, kept = len(size), order[:rank]
    factor, root, params = np.zeros((rank, width)), np.zeros((width, rank)), np.zeros(width)
    factor[:, order] = triangle[:rank, :-1]
    scores = triangle[:rank, -1]
    if rank:
        upper = triangle[:rank, :rank]
        # scipy's routine is for small matrices only: its BLAS threads would stall numpy's.
        root[kept] = lapack.dtrtri(upper)[0] if rank < 64 else np.linalg.inv(upper)
        params[kept] = blas.dtrsv(upper, scores)
    find = partial(_dependencies_on, kept, factor, root, size) if rank < width else None
    resid_length = float(lengths(triangle[rank:, -1]))
    return Basis(factor, root, scores, params, resid_length, NullSpace(width, find))


def _dependencies_on(
    kept: IntArray, factor: FloatArray, root: FloatArray, size: FloatArray
) -> Dependencies:
    """The other columns in terms of those ``kept``, which are all that ``root`` uses."""
    dependent = np.delete(np.arange(len(size)), kept)
    shares = root[kept] @ factor[:, dependent]
    # Zero the entries that are only rounding, or unrelated columns would count as dependent.
    rounding = RANK_TOLERANCE * np.outer(lengths(root[kept], axis=1), size[dependent])
    return Dependencies(kept, dependent, np.where(np.abs(shares) > rounding, shares, 0.0))


def null_space_of(factor: FloatArray, size: FloatArray) -> NullSpace:
    """The null space of columns whose rank is the number of rows."""
    is_singular = len(factor) < len(size)
    return NullSpace(len(size), partial(_dependencies_among, factor, size) if is_singular else None)


def _dependencies_among(factor: FloatArray, size: FloatArray) -> Dependencies:
    basic = _solve_pivoted(_without_response(factor), size, size, len(factor))
    return basic.null_space.dependencies


def _without_response(columns: FloatArray) -> FloatArray:
    return np.column_stack([columns, np.zeros(len(columns))])
