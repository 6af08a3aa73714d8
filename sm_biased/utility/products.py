"""Products of wide matrices, taken in panels of columns so as to skip a known triangle."""

import numpy as np

from .arrays import FloatArray

PANEL = 96  # Narrower products would slow BLAS down by more than they save.


def _panels(width: int) -> list[slice]:
    step = -(-width // max(width // PANEL, 1))
    return [slice(start, start + step) for start in range(0, width, max(step, 1))]


def times_triangular(
    rows: FloatArray, matrix: FloatArray, out: FloatArray | None = None
) -> FloatArray:
    """``rows @ matrix`` for any matrix, skipping the zeros at either end of its columns."""
    if matrix.shape[1] < 2 * PANEL:
        return np.matmul(rows, matrix, out=out)
    out = np.empty((len(rows), matrix.shape[1])) if out is None else out
    for columns in _panels(matrix.shape[1]):
        is_used = np.asarray(matrix[:, columns].any(axis=1))
        used = slice(is_used.argmax(), len(is_used) - is_used[::-1].argmax())
        np.matmul(rows[:, used], matrix[used, columns], out=out[:, columns])
    return out


def symmetric_product(left: FloatArray, right: FloatArray) -> FloatArray:
    """``left.T @ right``, when that is known to be symmetric."""
    product = np.empty((left.shape[1],) * 2)
    for columns in _panels(len(product)):
        product[: columns.stop, columns] = left[:, : columns.stop].T @ right[:, columns]
        product[columns, : columns.start] = product[: columns.start, columns].T
    return product
