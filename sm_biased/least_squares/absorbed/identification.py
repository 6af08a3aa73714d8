"""What the rows leave undetermined of the effects, and so the degrees of freedom that these take.

Between two factors a constant can be moved in each connected group, and that is all. Three can
hide more, as age, period and cohort do a linear trend, and no graph shows it. It is found by
trying to recover random effects from their own fit: what is missed lies in the null space.
"""

import numpy as np

from ...utility.arrays import FloatArray
from .cross_tables import Crossings
from .elimination import Elimination

# Random probes are cheap up to this number, or while cells times probes stay within this work.
CHEAP_PROBES, PROBE_WORK = 32, 1e8
# The unrecovered part of the probes has singular values near 1 in the null space, and of the size
# of rounding elsewhere.
SURELY_NULL, SURELY_ROUNDING = 1e-3, 1e-5
# A contrast that is zero for a few random null vectors is almost surely zero for all.
KEPT_PROBES = 3


def identify(
    crossings: Crossings, system: Elimination | None
) -> tuple[int, bool, list[FloatArray]]:
    """The rank of the dummies, whether it is exact or may be too high, and their null vectors."""
    needed = crossings.needed
    vectors = [np.zeros((len(weights), len(crossings.tables))) for weights in crossings.weights]
    n_groups = {}
    for column, ((first, second), table) in enumerate(crossings.tables.items()):
        rows, columns = table.components
        vectors[first][:, column], vectors[second][:, column] = rows, -columns
        n_groups[first, second] = len(np.unique(columns[crossings.weights[second] > 0]))
    # A factor has one redundant level for each connected group that it forms with a larger factor.
    # With three or more factors there may be others.
    shifts = sum(n_groups[needed[0], factor] for factor in needed[1:])
    in_pairs = sum(
        max(n_groups[larger, factor] for larger in needed[:position])
        for position, factor in enumerate(needed[1:], 1)
    )
    hidden, is_exact = 0, True
    if system is not None and len(system.rest) > 1:
        hidden, is_exact, missed = _search(system, in_pairs - shifts)
        if hidden:
            kept = missed[:, :KEPT_PROBES]
            parts = {factor: kept[span] for factor, span in zip(system.rest, system.spans)}
            parts[system.first] = -system.first_means(kept)
            vectors = [
                np.hstack([known, parts.get(factor, np.zeros((len(known), kept.shape[1])))])
                for factor, known in enumerate(vectors)
            ]
    levels = sum(np.count_nonzero(crossings.weights[factor]) for factor in needed)
    return int(levels - max(shifts + hidden, in_pairs)), is_exact, vectors


def _search(system: Elimination, at_least: int) -> tuple[int, bool, FloatArray]:
    """Probe until some probes are to spare, if that is cheap."""
    size, count = len(system.weights), 4
    most = min(max(CHEAP_PROBES, int(PROBE_WORK / (system.product_cells + 100 * size))), size + 4)
    while not (found := _probe(system, count))[1] and max(count + 1, at_least + 4) <= most:
        count = min(max(4 * count, at_least + 4), most)
    return found


def _probe(system: Elimination, count: int) -> tuple[int, bool, FloatArray]:
    """The dimensions found beyond shifts of the blocks, whether that is all, and null vectors."""
    root_weights, length = np.sqrt(system.weights)[:, None], np.sqrt(len(system.weights))
    effects = np.random.default_rng(0).standard_normal((len(root_weights), count)) / root_weights
    missed = system.centre(effects) - length * system.solve(system.times(effects / length))
    singular = np.linalg.svd(root_weights * missed, compute_uv=False)
    found = int(np.sum(singular > SURELY_NULL))
    return found, found == int(np.sum(singular > SURELY_ROUNDING)) and found <= count - 2, missed
