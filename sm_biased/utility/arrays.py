"""Array types and small numerical helpers."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.intp]
BoolArray = NDArray[np.bool_]

EPSILON = float(np.finfo(float).eps)


def lengths(matrix: FloatArray, axis: int = 0) -> FloatArray:
    """Euclidean lengths along an axis, safe where the squares would overflow or underflow."""
    if matrix.ndim == 1 or matrix.size < 600:
        return np.hypot.reduce(matrix, axis, initial=0.0)
    vectors = matrix.T if matrix.ndim == 2 and axis == 0 else np.moveaxis(matrix, axis, -1)
    result = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))  # Ten times as fast.
    if not 1e-140 < result.min() <= result.max() < 1e140:
        unsafe = (result < 1e-140) | (result > 1e140)
        result[unsafe] = np.hypot.reduce(vectors[unsafe], -1, initial=0.0)
    return result


def squared_lengths(rows: FloatArray) -> FloatArray:
    """Each row's sum of squares. Those of an orthonormal X are its leverages."""
    return np.einsum("ij,ij->i", rows, rows)


def divide(top: ArrayLike, bottom: ArrayLike, otherwise: float) -> FloatArray:
    """``top / bottom``, and ``otherwise`` where ``bottom`` is zero."""
    if np.count_nonzero(bottom) == np.size(bottom):
        return np.asarray(np.true_divide(top, bottom), dtype=float)
    result = np.full(np.broadcast(top, bottom).shape, otherwise, dtype=float)
    return np.divide(top, bottom, out=result, where=np.not_equal(bottom, 0))


def unit_rows(rows: FloatArray) -> FloatArray:
    """Rows scaled to length one. Those that are zero or missing become zero."""
    if not rows.size:
        return rows
    return np.nan_to_num(divide(rows, lengths(rows, axis=-1)[..., None], 0.0))


def triangular(matrix: NDArray[np.floating]) -> FloatArray:
    """The R of a QR decomposition."""
    if matrix.ndim == 2 and matrix.shape[1] > 4 * (rows := len(matrix)):
        # For a wide matrix, find Q from its first columns and multiply: five times as fast.
        rotation, square = np.linalg.qr(matrix[:, :rows])
        upper = (rotation * np.copysign(1.0, np.diag(square))).T @ matrix
        upper[:, :rows] = with_positive_diagonal(square)
        return upper
    return with_positive_diagonal(np.asarray(np.linalg.qr(matrix, mode="r")))


def with_positive_diagonal(upper: FloatArray) -> FloatArray:
    """R with rows negated to make its diagonal positive, so that seeded simulations repeat."""
    return upper * np.copysign(1.0, np.diagonal(upper, axis1=-2, axis2=-1))[..., None]


def cross_products(block: FloatArray) -> FloatArray:
    """``block.T @ block``. Unlike @, dot lets other threads run, but it would copy a slice."""
    return np.dot(block.T, block) if block.flags.forc else block.T @ block


def solve_each(matrix: FloatArray, vectors: FloatArray) -> FloatArray:
    """Solve for each vector on the last axis. A matrix that they share is factorised once."""
    if matrix.ndim > 2:
        return np.asarray(np.linalg.solve(matrix, vectors[..., None]))[..., 0]
    columns = vectors.reshape(-1, len(matrix)).T
    return np.asarray(np.linalg.solve(matrix, columns)).T.reshape(vectors.shape)


def symmetric_power(matrix: FloatArray, power: float, floor: float = 0.0) -> FloatArray:
    """A power of symmetric matrices, in which eigenvalues up to ``floor`` count as zero."""
    values, vectors = np.linalg.eigh(matrix)
    powers = np.where(values > floor, values, 1.0) ** power * (values > floor)
    return (vectors * powers[..., None, :]) @ np.swapaxes(vectors, -1, -2)


def totals(codes: IntArray, values: FloatArray, count: int = 0) -> FloatArray:
    """The sum of the values that have each code, for at least ``count`` codes."""
    return np.bincount(codes, values, count).astype(float, copy=False)


def equal_rows(choices: BoolArray) -> Iterator[tuple[BoolArray, IntArray]]:
    """Each distinct row of ``choices``, with the positions at which it occurs."""
    order = np.lexsort([np.zeros(len(choices)), *choices.T])  # The zeros allow for no columns.
    changes = np.flatnonzero((choices[order[1:]] != choices[order[:-1]]).any(axis=1)) + 1
    return ((choices[same[0]], same) for same in np.split(order, changes))
