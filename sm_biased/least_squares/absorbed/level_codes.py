"""Integer codes for the levels of factors, and arrays with a row for each level."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...utility.arrays import FloatArray, IntArray, divide

Codes = Sequence[IntArray]  # For each factor, the level of each row: 0, 1, 2, ...
Scalar = TypeVar("Scalar", bound=np.generic)


def with_room(array: NDArray[Scalar], n_levels: int) -> NDArray[Scalar]:
    """``array`` with at least ``n_levels`` rows. Spare rows keep repeated growth cheap."""
    if n_levels <= len(array):
        return array
    larger = np.zeros((max(n_levels, len(array) * 5 // 4), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def indicator(codes: IntArray, values: FloatArray, n_levels: int) -> sparse.csc_array:
    """Levels by rows, with each row's value at its level. Multiplying by it sums by level."""
    positions = np.arange(len(codes) + 1)
    return sparse.csc_array((values, codes, positions), shape=(n_levels, len(codes)))


def averager(groups: IntArray, weights: FloatArray) -> sparse.csc_array:
    """Multiplying by this takes the weighted mean of each group."""
    totals = np.bincount(groups, weights)
    return indicator(groups, divide(weights, totals[groups], 0.0), len(totals))


def add_by_level(sums: FloatArray, codes: IntArray, block: FloatArray, scales: FloatArray) -> None:
    """Add each row of ``block``, times its scale, to its level's row of the C-ordered ``sums``."""
    low, high = codes.min(), codes.max() + 1
    if high - low <= 2 * len(codes):
        sums[low:high] += indicator(codes - low, scales, high - low) @ block
        return
    # The rows are scattered over many levels, so a product would be mostly zeros.
    width = sums.shape[1]
    cells = (codes * width)[:, None] + np.arange(width)
    np.add.at(sums.reshape(-1), cells.ravel(), (block * scales[:, None]).ravel())
