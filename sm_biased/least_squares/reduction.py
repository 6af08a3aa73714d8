"""The one pass that reduces rows to their moments."""

import numpy as np
from scipy.linalg import lapack

from ..core.moments import Moments, rounded_sum
from ..core.rows import Rows
from ..utility.arrays import FloatArray, lengths, triangular, with_positive_diagonal
from ..utility.threads import one_blas_thread
from .gram import direct_gram, shifted_gram

# Below this many cells QR is quick anyway, and it is the more accurate route.
SMALL_CELLS = 20_000
# A Gram matrix loses as many digits as its scaled inverse is large; this limit keeps ten.
MAX_GRAM_INVERSE = 2e5
# Without centring, a column loses digits with the square of its mean over its spread. These limits
# on that ratio apply first to a sample of rows, and then to the result.
NEAR_IN_SAMPLE, NEAR = 10, 20
DIRECT_CELLS = 150_000  # From this many cells it pays to use X without a copy.


def reduce_rows(rows: Rows) -> Moments:
    """Moments by Cholesky of the Gram matrix where that keeps ten digits, and by QR otherwise.

    Values that are not finite give moments that are not; the caller finds and names them.
    """
    if not len(rows):
        return Moments.empty(rows.exog.shape[1])
    with np.errstate(all="ignore"), one_blas_thread(rows.exog.shape[1]):
        origin, factor = _factorise(rows)
        means, remainder = rounded_sum(origin, factor[0, 1:] / factor[0, 0])
    plain = rows.weights is None and rows.sigma_root is None
    weight = float(len(rows) if plain else factor[0, 0] ** 2)
    return Moments(rows.nobs, weight, means, factor[1:, 1:].copy(), rows.log_weight, remainder)


def _factorise(rows: Rows) -> tuple[FloatArray, FloatArray]:
    """An origin, and the triangular factor of the whitened ``[1, X, y]`` less that."""
    step = len(rows) // 63 + 1
    sample = np.sort(np.column_stack([rows.exog[::step], rows.endog[::step]]), axis=0)
    # Shift by the columns' medians: outliers cannot move them, and a constant becomes zeros.
    median, width = sample[len(sample) // 2], sample.shape[1] + 1
    if len(rows) * width >= SMALL_CELLS and len(rows) >= width and rows.sigma_root is None:
        if found := _factorise_in_place(rows, median, sample):
            return found
        is_worth_trying = _looks_safe(rows, median, 100 * MAX_GRAM_INVERSE)
        gram = shifted_gram(rows, median) if is_worth_trying else None
        if (factor := safe_cholesky(gram, MAX_GRAM_INVERSE)) is not None:
            return median, factor
    return median, _householder(rows, median)


def _factorise_in_place(
    rows: Rows, median: FloatArray, sample: FloatArray
) -> tuple[FloatArray, FloatArray] | None:
    """`_factorise` without copying the rows; None unless most columns are near zero."""
    exog, spread = rows.exog, sample[-len(sample) // 6] - sample[len(sample) // 6]
    if exog.size < DIRECT_CELLS or rows.weights is not None or rows.expected is not None:
        return None
    is_far = 2 * np.abs(median) > NEAR_IN_SAMPLE * spread
    is_far[-1] = True  # The response is copied anyway.
    suits_blas = exog.itemsize in exog.strides and min(exog.strides) >= 0
    if not suits_blas or is_far.sum() > 2 + len(median) // 8:
        return None
    origin, flat = median * is_far, np.flatnonzero((sample[0] == sample[-1]) & (median != 0))
    constant = int(flat[0]) if len(flat) and flat[0] < exog.shape[1] else None
    if not _looks_safe(rows, origin, MAX_GRAM_INVERSE / 4):
        return None
    factor = safe_cholesky(direct_gram(rows, origin, constant), MAX_GRAM_INVERSE / 4)
    if factor is None or np.any(np.abs(factor[0, 1:]) > NEAR * lengths(factor[1:, 1:])):
        return None
    return origin, factor


def _looks_safe(rows: Rows, origin: FloatArray, limit: float) -> bool:
    """Guess from a sample, to spare a wasted pass. Only the finished factor decides."""
    step = len(rows) // (8 * len(origin) + 8)
    if step < 100:
        return True
    gram = shifted_gram(rows.take(slice(None, None, step)), origin)
    return safe_cholesky(gram, limit) is not None


def safe_cholesky(gram: FloatArray | None, limit: float) -> FloatArray | None:
    """The factor of a Gram matrix, or None if its condition number is above ``limit``."""
    if gram is None:
        return None
    # A column whose squares underflow still shows in its products with the others.
    varying = np.flatnonzero(gram.any(axis=0))
    scale, among = np.sqrt(gram[varying, varying]), (varying[:, None], varying)
    if not 1e-100 < scale.min() <= scale.max() < 1e100:
        return None
    try:
        upper = np.linalg.cholesky(gram[among] / scale / scale[:, None]).T
    except np.linalg.LinAlgError:
        return None
    if not lapack.dpocon(upper, 1.0)[0] * limit > 1:
        return None
    factor = np.zeros(gram.shape)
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
