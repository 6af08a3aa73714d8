"""Reading several scattered sets of rows in one pass. Each is given by ascending positions."""

from collections.abc import Iterator
from functools import reduce
from itertools import accumulate, pairwise

import numpy as np

from ..core.moments import Moments, rounded_sum
from ..core.rows import Rows
from ..least_squares.reduction import MAX_GRAM_INVERSE, SMALL_CELLS, reduce_rows, safe_cholesky
from ..utility.arrays import FloatArray, IntArray
from ..utility.threads import over_ranges

# A stretch fits the processor's cache, unless that would leave each part too few rows.
STRETCH_CELLS, MAX_STRETCH_ROWS, MIN_ROWS_PER_PART = 110_000, 16_384, 200


def stretches(
    rows: Rows, parts: list[IntArray], span: slice
) -> Iterator[tuple[IntArray, Rows, list[slice]]]:
    """Stretches of neighbouring rows, each sorted by part: positions, rows and the parts' places.

    Thus memory is read once and in order, and every copy fits the processor's cache.
    """
    step = min(STRETCH_CELLS // rows.exog.shape[1], MAX_STRETCH_ROWS)
    step = max(step, MIN_ROWS_PER_PART * len(parts))
    edges = [*range(span.start, span.stop, step), span.stop]
    for starts, stops in pairwise(np.transpose([part.searchsorted(edges) for part in parts])):
        positions = np.concatenate([part[a:b] for part, a, b in zip(parts, starts, stops)])
        places = [slice(*ends) for ends in pairwise([0, *accumulate(stops - starts)])]
        yield positions, rows.take(positions), places


def moments_of(rows: Rows, parts: list[IntArray]) -> list[Moments]:
    """Each part's moments: from cross products where those keep their digits, as `reduce_rows`."""
    width = rows.exog.shape[1] + 2
    if len(rows) * width < SMALL_CELLS * len(parts):
        return [reduce_rows(rows.take(part)) for part in parts]
    step = len(rows) // 63 + 1
    origin = np.median(np.column_stack([rows.exog[::step], rows.endog[::step]]), axis=0)
    shift = np.append(0.0, origin)

    def add(span: slice) -> FloatArray:
        grams = np.zeros((len(parts), width, width))
        for _, some, places in stretches(rows, parts, span):
            block = np.empty_like(some.exog, shape=(len(some), width))
            block[:, 0], block[:, 1:-1], block[:, -1] = 1.0, some.exog, some.endog
            block -= shift  # Quicker than subtracting into part of it.
            block = some.whiten(block)
            for gram, place in zip(grams, places):
                gram += block[place].T @ block[place]
        return grams

    def moments(part: IntArray, gram: FloatArray) -> Moments:
        if (factor := safe_cholesky(gram, MAX_GRAM_INVERSE)) is None:
            return reduce_rows(rows.take(part))
        means, remainder = rounded_sum(origin, factor[0, 1:] / factor[0, 0])
        log_weight = 0.0 if rows.weights is None else float(np.log(rows.weights[part]).sum())
        return Moments(len(part), gram[0, 0], means, factor[1:, 1:], log_weight, remainder)

    with np.errstate(all="ignore"):
        grams = np.sum(over_ranges(add, len(rows), width), axis=0)
        return [moments(part, gram) for part, gram in zip(parts, grams)]


def complements(parts: list[Moments], outside: Moments) -> Iterator[Moments]:
    """Yield for each part the merge of all the others, and of the moments ``outside``.

    Subtracting a part from the total would lose digits. Halving shares the merges among the parts
    and holds few of them at once.
    """
    if len(parts) == 1:
        yield outside
        return
    before, after = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    yield from complements(before, reduce(Moments.merge, after, outside))
    yield from complements(after, reduce(Moments.merge, before, outside))
