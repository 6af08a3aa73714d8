"""The cross products of ``[1, X, y]`` less an origin."""

import numpy as np

from .arrays import FloatArray, add_cross_products, mirrored
from .rows import BLOCK_CELLS, Blocks, Rows
from .threads import WIDE, over_ranges


def shifted_gram(rows: Rows, origin: FloatArray) -> FloatArray:
    """For any rows and origin, by way of a shifted copy of each block."""
    width = len(origin) + 1

    def work(blocks: Blocks) -> FloatArray:
        gram = np.zeros((width, width))
        for _, block in blocks:
            add_cross_products(gram, block)
        return gram

    return mirrored(np.sum(rows.map(work, origin, None if width < 200 else 4096), axis=0))


def direct_gram(rows: Rows, origin: FloatArray, constant: int | None) -> FloatArray | None:
    """For unweighted rows and an origin that is mostly zeros, from X as it lies in memory.

    Only the other columns are copied and shifted. The column that seems ``constant`` stands in for
    the ones, and the result is None if it proves not to be.
    """
    exog, count = rows.exog, rows.exog.shape[1]
    moved = [int(column) for column in np.flatnonzero(origin[:-1]) if column != constant]
    sources = [*(exog[:, column] for column in moved), rows.endog]
    shifts, extra = origin[[*moved, -1]], len(sources) + (constant is None)
    step = 8192 if count >= WIDE else max(BLOCK_CELLS // count, 2048)

    def work(span: slice) -> FloatArray:
        gram = np.zeros((count + extra,) * 2)
        products, side = np.zeros((count, count)), np.ones((extra, step))
        for start in range(span.start, span.stop, step):
            some = slice(start, min(start + step, span.stop))
            block = exog[some]
            add_cross_products(products, block)
            if constant is not None and np.count_nonzero(block[:, constant] != origin[constant]):
                return gram + np.nan
            shifted = side[:, : len(block)]
            for source, shift, target in zip(sources, shifts, shifted):
                np.subtract(source[some], shift, out=target)
            for row, column in enumerate(shifted, count):
                gram[row, :count] += np.dot(column, block) if block.flags.forc else column @ block
                gram[row, count : row + 1] += shifted[: row + 1 - count] @ column
        gram[:count, :count] = products
        return gram

    gram = mirrored(np.sum(over_ranges(work, len(rows), count), axis=0))
    if np.isnan(gram).any():
        return None
    places = np.array([-1 if constant is None else constant, *range(count), count + len(moved)])
    places[1:][moved] = count + np.arange(len(moved))
    scales = np.ones(count + 2)
    if constant is not None:
        scales[[0, constant + 1]] = 1 / origin[constant], 0.0
    return gram[np.ix_(places, places)] * np.outer(scales, scales)
