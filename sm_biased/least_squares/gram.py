"""The cross products of ``[1, X, y]`` less an origin."""

from typing import cast

import numpy as np

from ..core.rows import BLOCK_CELLS, Blocks, Rows
from ..utility.arrays import FloatArray, cross_products
from ..utility.threads import WIDE, over_ranges


def shifted_gram(rows: Rows, origin: FloatArray) -> FloatArray:
    """The cross products of any rows, by way of a shifted copy of each block."""
    width = len(origin) + 1

    def work(blocks: Blocks) -> FloatArray:
        gram = np.zeros((width, width))
        for _, block in blocks:
            gram += cross_products(block)
        return gram

    return np.sum(rows.map(work, origin, None if width < 200 else 4096), axis=0)


def direct_gram(rows: Rows, origin: FloatArray, constant: int | None) -> FloatArray | None:
    """The cross products of unweighted rows, from X as it lies in memory.

    Only the few columns whose ``origin`` is not zero are copied and shifted. The column that seems
    ``constant`` stands in for the ones, and the result is None if it proves not to be.
    """
    exog, count = rows.exog, rows.exog.shape[1]
    moved = [int(column) for column in np.flatnonzero(origin[:-1]) if column != constant]
    sources = [*(exog[:, column] for column in moved), rows.endog]
    shifts, extra = origin[[*moved, -1]], len(sources) + (constant is None)
    step = min(8192 if count >= WIDE else max(2 * BLOCK_CELLS // count, 2048), len(rows))

    def work(span: slice) -> FloatArray | None:
        products, side = np.zeros((count, count)), np.ones((extra, step))
        beside, among = np.zeros((extra, count)), np.zeros((extra, extra))
        for start in range(span.start, span.stop, step):
            some = slice(start, min(start + step, span.stop))
            block = exog[some]
            products += cross_products(block)
            if constant is not None and np.count_nonzero(block[:, constant] != origin[constant]):
                return None
            shifted = side[:, : len(block)]
            for source, shift, target in zip(sources, shifts, shifted):
                np.subtract(source[some], shift, out=target)
            for row, column in enumerate(shifted):  # For so few, one at a time is the quickest.
                beside[row] += np.dot(column, block) if block.flags.forc else column @ block
                among[row] += shifted @ column
        return np.vstack([np.hstack([products, beside.T]), np.hstack([beside, among])])

    parts = over_ranges(work, len(rows), count)
    if any(part is None for part in parts):
        return None
    gram = np.add.reduce(cast(list[FloatArray], parts))
    # That has X's own columns, then the shifted ones. Pick [1, X, y] from among them.
    places = np.array([-1 if constant is None else constant, *range(count), count + len(moved)])
    places[1:][moved] = count + np.arange(len(moved))
    scales = np.ones(count + 2)
    if constant is not None:
        scales[[0, constant + 1]] = 1 / origin[constant], 0.0
    return gram[places[:, None], places] * scales * scales[:, None]
