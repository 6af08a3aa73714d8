"""Choosing the rows, clusters or blocks of time that stand for long data."""

from collections.abc import Iterator

import numpy as np

from ..utility.arrays import FloatArray, IntArray, squared_lengths

BATCH_ROWS = 2048  # Larger batches of clusters fall out of the processor's cache.


def sketch_rows(rank: int) -> int:
    """How many rows a sketch keeps: few enough to simulate, and a dozen for each coefficient."""
    return max(5000, 12 * rank)


def priorities(leverages: FloatArray) -> FloatArray:
    """Random priorities, the highest of which form a sample in proportion to leverage.

    The random numbers go by rank, so that the order of the data does not matter.
    """
    uniform = np.empty(len(leverages))
    order = np.argsort(leverages.astype(np.float32), kind="stable")
    uniform[order] = np.random.default_rng(len(leverages)).random(len(leverages))
    return leverages / (1 - uniform)


def inclusion_probabilities(
    leverages: FloatArray, count: int, priority: FloatArray | None = None
) -> FloatArray:
    """Draw at most ``count`` items. Returns their probabilities of inclusion, and 0 for the rest.

    This is the priority sampling of Duffield, Lund and Thorup (2007).
    """
    if len(leverages) <= count:
        return np.ones(len(leverages))
    priority = priorities(leverages) if priority is None else priority
    threshold = np.partition(priority, -count - 1)[-count - 1]
    return np.where(priority > threshold, leverages / np.maximum(leverages, threshold + 1e-300), 0)


def stable_order(codes: IntArray) -> IntArray:
    """Indices that sort codes. In a narrow type numpy sorts by radix, ten times as fast."""
    return np.argsort(codes.astype(np.min_scalar_type(codes.max(initial=0))), kind="stable")


def by_size(codes: IntArray, batch_rows: int = BATCH_ROWS) -> Iterator[IntArray]:
    """For each size of cluster, the indices of those clusters' rows, (clusters, size)."""
    order, sizes = stable_order(codes), np.bincount(codes)
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        firsts, step = starts[sizes == size, None], max(batch_rows // size, 1)
        for start in range(0, len(firsts), step):
            yield order[firsts[start : start + step] + np.arange(size)]


def canonical_order(
    regressors: FloatArray, residuals: FloatArray, codes: IntArray | None = None
) -> IntArray:
    """An order of rows, with each cluster's together, that does not depend on the order given.

    So shuffled data meet the same random numbers in simulation, and get the same p-values.
    """
    generic = regressors @ np.cos(np.arange(regressors.shape[1]) + 1.0)
    keys = [residuals**2 / np.sum(residuals**2 + 1e-300), generic, squared_lengths(regressors)]
    if codes is not None:
        keys += [codes, *(np.bincount(codes, key)[codes] for key in keys)]
    # Round off the last digits. A factor of pi keeps round numbers away from the boundaries.
    return np.lexsort(np.floor(np.array(keys) * np.pi * 1e7 + 0.5))


def recoded(codes: IntArray) -> IntArray:
    """Codes that run from zero without a gap."""
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
