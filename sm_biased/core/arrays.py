"""Array types and small numerical helpers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.intp]
BoolArray = Any  # An array of bool; numpy types its reductions as "scalar or array".

EPSILON = float(np.finfo(float).eps)


def lengths(matrix: FloatArray, axis: int = 0) -> FloatArray:
    """Euclidean lengths along an axis, safe where the squares would overflow or underflow."""
    largest = np.abs(matrix).max(axis=axis, keepdims=True, initial=0.0)
    scaled = matrix / np.where(largest > 0, largest, 1.0)
    return largest.squeeze(axis) * np.sqrt((scaled * scaled).sum(axis=axis))


def divide(top: Any, bottom: Any, otherwise: float) -> FloatArray:
    """``top / bottom``, and ``otherwise`` where ``bottom`` is zero."""
    result = np.full(np.broadcast(top, bottom).shape, otherwise, dtype=float)
    return np.divide(top, bottom, out=result, where=np.not_equal(bottom, 0))


def triangular(matrix: Any) -> FloatArray:
    """The R of a QR decomposition."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))
