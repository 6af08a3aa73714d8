"""The one pass that reduces rows to their moments."""

import numpy as np
from scipy.linalg import lapack

from .arrays import FloatArray, add_cross_products, mirrored, triangular, with_positive_diagonal
from .moments import Moments, rounded_sum
from .rows import Rows

# Below this many cells QR is quick anyway, and it is the more accurate route.
SMALL_CELLS = 20_000
# A Gram matrix loses as many digits as its scaled inverse is large; this limit keeps ten.
MAX_GRAM_INVERSE = 2e5


def reduce_rows(rows: Rows) -> Moments:
    """Moments by Cholesky of the Gram matrix where that keeps ten digits, and by QR otherwise.

    Values that are not finite give moments that are not; the caller finds and names them.
    """
    if not len(rows):
        return Moments.empty(rows.exog.shape[1])
    with np.errstate(all="ignore"):
        origin = _origin(rows)
        factor = _cholesky(rows, origin) if _gram_looks_safe(rows, origin) else None
        if factor is None:
            factor = _householder(rows, origin)
        means, remainder = rounded_sum(origin, factor[0, 1:] / factor[0, 0])
    plain = rows.weights is None and rows.sigma_root is None
    weight = float(len(rows) if plain else factor[0, 0] ** 2)
    return Moments(rows.nobs, weight, means, factor[1:, 1:].copy(), rows.log_weight, remainder)


def _origin(rows: Rows) -> FloatArray:
    """A median row. Outliers cannot move it, and it turns a constant column into exact zeros."""
    step = len(rows) // 63 + 1
    sample = np.column_stack([rows.exog[::step], rows.endog[::step]])
    return np.sort(sample, axis=0)[len(sample) // 2]


def _gram_looks_safe(rows: Rows, origin: FloatArray) -> bool:
    """Guess from a sample, to spare a wasted pass. Only the finished factor decides."""
    width = len(origin) + 1
    if len(rows) * width < SMALL_CELLS or len(rows) < width or rows.sigma_root is not None:
        return False
    step = len(rows) // (8 * width)
    if step < 100:
        return True
    return _cholesky(rows.take(slice(None, None, step)), origin, 100 * MAX_GRAM_INVERSE) is not None


def _cholesky(rows: Rows, origin: FloatArray, limit: float = MAX_GRAM_INVERSE) -> FloatArray | None:
    width = len(origin) + 1
    gram = np.zeros((width, width))
    for _, block in rows.blocks(origin, None if width < 200 else 4096):
        add_cross_products(gram, block)
    gram = mirrored(gram)
    squares = np.diag(gram)
    # A column whose squares underflow still shows in its products with the others.
    varying = np.flatnonzero(gram.any(axis=0))
    if not np.all((squares[varying] > 1e-200) & (squares[varying] < 1e200)):
        return None
    scale, among = np.sqrt(squares[varying]), np.ix_(varying, varying)
    try:
        upper = np.linalg.cholesky(gram[among] / np.outer(scale, scale)).T
    except np.linalg.LinAlgError:
        return None
    if not lapack.dpocon(upper, 1.0)[0] * limit > 1:
        return None
    factor = np.zeros_like(gram)
    factor[among] = upper * scale
    return factor


def _householder(rows: Rows, origin: FloatArray) -> FloatArray:
    width = len(origin) + 1
    if len(rows) < width or len(rows) * width < SMALL_CELLS:
        _, block = next(rows.blocks(origin, len(rows)))
        return triangular(block)
    # Narrow designs are fastest in short blocks, which stay in the first-level cache.
    size, panel = (max(256, 8192 // width), min(8, width)) if width < 128 else (2048, 32)
    factor = np.zeros((width, width), order="F")
    for _, block in rows.blocks(origin, size):
        factor = lapack.dtpqrt(0, panel, factor, block, overwrite_a=True, overwrite_b=True)[0]
    return with_positive_diagonal(factor)
