"""The sampling variance of one factor's effects, allowing for the other factors.

A centred effect of the eliminated factor is a centred mean of its own rows, less a combination
of the other factors' effects that is uncorrelated with it. The variance of the first part is
known. That of the second, and of any other factor's effects, needs the system's inverse.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ...core.rows import BLOCK_CELLS, Rows
from ...utility.arrays import EPSILON, FloatArray, IntArray, divide, squared_lengths
from ...utility.checks import NeedsRows
from .absorption import EffectsSolution
from .elimination import Elimination
from .level_codes import add_by_level, averager, indicator

# Variances are exact if that takes no more operations, and no more cells, than these.
EXACT_WORK, EXACT_CELLS = 2e9, 2e7
# Otherwise draws are added until the standard errors' relative error is this small, as a root mean
# square and at worst, or there are too many.
TYPICAL_ERROR, WORST_ERROR = 0.02, 0.045
DRAWS_AT_ONCE, MAX_DRAWS, DRAW_TOLERANCE = 32, 256, 1e-5


def centred_variances(solved: EffectsSolution, factor: int, rows: Rows | None = None) -> FloatArray:
    """The variances of a factor's effects, each less the mean of its group, for given slopes.

    They are for independent errors whose variance is one over the row's weight, and NaN for a level
    without rows. Three or more large factors need the codes and weights of the ``rows``.
    """
    groups, system = solved.effects.groups(factor), solved.system
    centring, crossings = Centring(groups + 1), solved.crossings
    variances = np.zeros(len(groups))
    if factor == crossings.needed[0]:
        variances = centring.variances(divide(1.0, crossings.weights[factor], 0.0))
    if system is not None and factor in crossings.needed:
        loadings = loadings_of(system, factor)
        if (exact := _exact(system, loadings, centring)) is not None:
            variances += exact
        else:
            variances = _simulated(system, factor, loadings, centring, variances, rows)
    variances[centring.sizes == 1] = 0.0
    return np.where(groups < 0, np.nan, np.maximum(variances, 0.0))


class Centring:
    """Subtraction of each group's mean."""

    def __init__(self, groups: IntArray):
        self.groups, self.means = groups, averager(groups, np.ones(len(groups)))
        self.sizes = np.bincount(groups)[groups]

    def apply(self, values: FloatArray) -> FloatArray:
        return values - (self.means @ values)[self.groups]

    def variances(self, own: FloatArray, with_mean: FloatArray | None = None) -> FloatArray:
        """The centred variances, given each level's ``own`` and its covariance with the mean."""
        with_mean = own / self.sizes if with_mean is None else with_mean
        return own - 2 * with_mean + (self.means @ with_mean)[self.groups]


def loadings_of(system: Elimination, factor: int) -> sparse.csr_array:
    """How the factor's effects depend on the solution of the system, up to their sign."""
    if factor == system.first:
        tables = sparse.hstack([table.whole() for table in system.tables], format="csr")
        tables.data *= np.repeat(system.first_inverse, np.diff(tables.indptr))
        return tables
    span = system.spans[system.rest.index(factor)]
    return sparse.eye_array(len(system.weights), format="csr")[span]


def _exact(
    system: Elimination, loadings: sparse.csr_array, centring: Centring
) -> FloatArray | None:
    """The variances from the columns of the inverse, or None if these are too costly or inexact."""
    if system.matrix_cells > EXACT_CELLS or system.matrix.factor_work > EXACT_WORK:
        return None
    slots = _shared_solves(system, loadings, centring.groups)
    if (slots.max() + 1) * system.matrix.factor_cells > EXACT_WORK:
        return None
    if not _inverse_is_accurate(system, loadings, centring):
        return None
    own, with_mean = np.zeros((2, loadings.shape[0]))
    by_column, group_means = loadings.tocsc(), centring.means.tocsr() @ loadings
    step = max(BLOCK_CELLS // max(len(slots), len(own) // 10), 8)
    for start in range(0, slots.max() + 1, step):
        levels = np.flatnonzero((slots >= start) & (slots < start + step))
        columns = slots[levels] - start
        units = np.zeros((len(slots), columns.max() + 1))
        units[levels, columns] = 1.0
        inverse, cells = system.matrix.inverse(units), by_column[:, levels].tocoo()
        # Only the effects that load on these levels need their covariances with them.
        touched, rows = np.unique(cells.row, return_inverse=True)
        covariances = (loadings[touched] @ inverse)[rows, columns[cells.col]]
        np.add.at(own, cells.row, cells.data * covariances)
        covariances = (group_means @ inverse)[centring.groups[cells.row], columns[cells.col]]
        np.add.at(with_mean, cells.row, cells.data * covariances)
    return centring.variances(own, with_mean)


def _shared_solves(system: Elimination, loadings: sparse.csr_array, groups: IntArray) -> IntArray:
    """Which solve gives each level's column of the inverse, or -1 if it is not needed.

    Parts of the system that neither rows nor a group tie together can share their solves.
    """
    reach = indicator(groups, np.ones(len(groups)), groups.max() + 1).tocsr() @ loadings
    ties = sparse.block_array(
        [[system.matrix.matrix, None], [reach, sparse.eye_array(reach.shape[0])]]
    )
    used, slots = np.unique(reach.indices), np.full(len(system.weights), -1)
    parts = connected_components(ties, directed=False)[1][used]
    order = np.argsort(parts, kind="stable")
    slots[used[order]] = np.arange(len(used)) - np.searchsorted(parts[order], parts[order])
    return slots


def _inverse_is_accurate(
    system: Elimination, loadings: sparse.csr_array, centring: Centring
) -> bool:
    """Whether a step of refinement confirms the variance of a random contrast."""
    mix = centring.apply(np.random.default_rng(0).standard_normal(len(centring.groups)))
    mix[centring.groups == 0] = 0.0  # These levels have no rows.
    contrast = loadings.T @ mix[:, None]
    solution = system.matrix.inverse(contrast)
    variance, energy = np.vdot(solution, contrast), np.vdot(solution, system.times(solution))
    # In a balanced panel the contrast is zero but for rounding, and so are both of these.
    return bool(abs(variance - energy) <= 1e-6 * variance + EPSILON / system.weights.max())


def _simulated(
    system: Elimination,
    factor: int,
    loadings: sparse.csr_array,
    centring: Centring,
    known: FloatArray,
    rows: Rows | None,
) -> FloatArray:
    """The ``known`` variances plus the rest, from the effects that random errors have."""
    squares, slopes = np.zeros((2, len(known)))
    if factor != system.first:
        # Most of an effect's error comes from the rows at its own level, and that part's variance
        # is known. Only the rest is simulated.
        left = 1 - 1 / centring.sizes
        slopes = left / (loadings @ system.diagonal)
        known = slopes * left
    length, counts = (
        np.sqrt(len(system.weights)),
        range(DRAWS_AT_ONCE, MAX_DRAWS + 1, DRAWS_AT_ONCE),
    )
    for count, target in zip(counts, random_targets(system, rows)):
        effects = length * system.solve(target / length, DRAW_TOLERANCE)
        remainder = centring.apply(loadings @ effects)
        if slopes.any():
            remainder -= slopes[:, None] * (loadings @ target)
        squares += squared_lengths(remainder)
        variances = known + squares / count
        errors = divide(squares / count, variances, 0.0) / np.sqrt(2 * count)
        if np.mean(errors**2) <= TYPICAL_ERROR**2 and errors.max() <= WORST_ERROR:
            break
    return variances


def random_targets(system: Elimination, rows: Rows | None) -> Iterator[FloatArray]:
    """Endless batches of the right-hand sides that errors of random sign would give.

    Their covariance is the system's matrix. The seed is fixed.
    """
    crossings, rng = system.crossings, np.random.default_rng(0)
    if len(system.rest) == 1:  # A cell of the table can stand for all its rows.
        first, second, weights = (np.concatenate(part) for part in zip(*system.tables[0].cells()))
        moved = system.tables[0].degrees[first] > 1
        columns, roots = [first[moved], second[moved]], np.sqrt(weights[moved])
    elif rows is not None:
        columns = [rows.codes[factor] for factor in crossings.needed]
        roots = np.ones(len(columns[0])) if rows.weights is None else np.sqrt(rows.weights)
    else:
        raise NeedsRows(
            "With three or more large factors the standard errors of effects are simulated, which "
            "needs the levels of each row. Fit on data in memory, or absorb only two factors."
        )
    step = max(2 * BLOCK_CELLS // DRAWS_AT_ONCE + 1, len(system.weights))
    while True:
        sums = [np.zeros((len(totals), DRAWS_AT_ONCE)) for totals in crossings.weights]
        for span in (slice(start, start + step) for start in range(0, len(roots), step)):
            signs = random_signs(rng, len(roots[span]), DRAWS_AT_ONCE)
            for factor, column in zip(crossings.needed, columns):
                add_by_level(sums[factor], column[span].astype(np.intp), signs, roots[span])
        yield system.reduce(sums)


def random_signs(rng: np.random.Generator, rows: int, columns: int) -> FloatArray:
    """A matrix of ones and minus ones."""
    bits = np.unpackbits(rng.integers(256, size=rows * columns // 8 + 1, dtype=np.uint8))
    return (2 * bits[: rows * columns].view(np.int8) - 1).reshape(rows, columns).astype(float)
