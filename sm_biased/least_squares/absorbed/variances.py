"""The sampling variance of one factor's effects, allowing for the other factors.

A centred effect of the eliminated factor is a centred mean of its own rows, less a combination
of the other factors' effects that is uncorrelated with it. The variance of the first part is
known. That of the second, and of any other factor's effects, needs the system's inverse.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ...core.rows import BLOCK_CELLS
from ...utility.arrays import EPSILON, FloatArray, IntArray, divide, squared_lengths
from ...utility.checks import NeedsRows
from .absorption import EffectsSolution
from .elimination import Elimination
from .level_codes import Codes, add_by_level, averager, check_codes, indicator

# Variances are exact if that takes no more operations, and no more cells, than these.
EXACT_WORK, EXACT_CELLS = 2e9, 2e7
# Otherwise draws are added until the standard errors are this accurate, or there are too many.
TYPICAL_ERROR, WORST_ERROR = 0.02, 0.045
DRAWS_AT_ONCE, MAX_DRAWS, DRAW_TOLERANCE = 32, 256, 1e-9


@dataclass(frozen=True, eq=False)
class EffectVariances:
    """One factor's effects, each less the mean of its group.

    Attributes
    ----------
    groups : ndarray
        Each level's group, as in `FixedEffects.groups`.
    effects : ndarray
        Levels by columns of ``[X y]``. With slopes b, those of the regression are
        ``effects @ [-b, 1]``, and the slopes add ``x @ cov(b) @ x`` to the variance of a level
        whose effects for X are x.
    variances : ndarray
        Over sigma squared, for independent errors of variance sigma squared over the row's
        weight. Zero for a level alone in its group; NaN for one without rows.
    error : float
        Zero if the variances are exact. If they were simulated, the relative standard deviation
        of their square roots, as a root mean square over the levels. It is 0.02 or less where
        levels are well mixed, and for no level more than 0.045.
    """

    groups: IntArray
    effects: FloatArray
    variances: FloatArray
    error: float


def effect_variances(
    absorption: EffectsSolution,
    factor: int,
    centre_weights: FloatArray | None = None,
    codes: Codes | None = None,
    weights: FloatArray | None = None,
) -> EffectVariances:
    """Centre a factor's effects within their groups, and find their variances.

    ``centre_weights`` are the levels' weights in their group's mean, by default equal. The
    simulation, if one is needed, has a fixed seed.

    Raises
    ------
    NeedsRows
        If three or more factors are too large for exact variances, and the ``codes`` and
        ``weights`` of the rows were not given.
    """
    groups, system = absorption.effects.groups(factor), absorption.system
    seen, crossings = groups >= 0, absorption.crossings
    centring = _Centring(
        groups + 1, np.where(seen, 1.0 if centre_weights is None else centre_weights, 0.0)
    )
    variances, error = np.zeros(len(groups)), 0.0
    if factor == crossings.needed[0]:
        variances = centring.variances(divide(1.0, crossings.weights[factor], 0.0))
    if system is not None and factor in crossings.needed:
        loadings = loadings_of(system, factor)
        if (exact := _exact(system, loadings, centring)) is not None:
            variances += exact
        else:
            draws = _draws(system, codes, weights)
            variances, error = _simulated(system, factor, loadings, centring, variances, draws)
    variances[centring.is_alone] = 0.0
    effects = centring.apply(np.where(seen[:, None], absorption.effects.values[factor], 0.0))
    effects[~centring.has_mean] = variances[~centring.has_mean] = np.nan
    return EffectVariances(groups, effects, np.maximum(variances, 0.0), error)


class _Centring:
    """Subtraction of each group's weighted mean."""

    def __init__(self, groups: IntArray, weights: FloatArray):
        self.groups, self.means = groups, averager(groups, weights)
        self.shares, self.is_alone = self.means.sum(axis=0), np.bincount(groups)[groups] == 1
        self.has_mean = np.bincount(groups, weights)[groups] > 0

    def apply(self, values: FloatArray) -> FloatArray:
        return values - (self.means @ values)[self.groups]

    def variances(self, own: FloatArray, with_mean: FloatArray | None = None) -> FloatArray:
        """From each level's variance and its covariance with its group's mean."""
        with_mean = self.shares * own if with_mean is None else with_mean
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
    system: Elimination, loadings: sparse.csr_array, centring: _Centring
) -> FloatArray | None:
    """The variances from the columns of the inverse, or None if these are too dear or inexact."""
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
    system: Elimination, loadings: sparse.csr_array, centring: _Centring
) -> bool:
    """Whether a step of refinement confirms the variance of a random contrast."""
    mix = np.random.default_rng(0).standard_normal(len(centring.groups)) * centring.has_mean
    mix -= centring.shares * np.bincount(centring.groups, mix)[centring.groups]
    contrast = loadings.T @ mix[:, None]
    solution = system.matrix.inverse(contrast)
    variance, energy = np.vdot(solution, contrast), np.vdot(solution, system.times(solution))
    # In a balanced panel the contrast is zero but for rounding, and so are both of these.
    return bool(abs(variance - energy) <= 1e-6 * variance + EPSILON / system.weights.max())


def _simulated(
    system: Elimination,
    factor: int,
    loadings: sparse.csr_array,
    centring: _Centring,
    known: FloatArray,
    draws: Iterator[FloatArray],
) -> tuple[FloatArray, float]:
    """The variances and their error, from the effects that random errors have."""
    squares, slopes = np.zeros((2, len(known)))
    if factor != system.first:
        # Most of an effect's error comes from the rows at its own level, and that part's variance
        # is known. Only the rest is simulated.
        slopes = ~centring.is_alone * (1 - centring.shares) / (loadings @ system.diagonal)
        known = slopes * (1 - centring.shares)
    length = np.sqrt(len(system.weights))
    for count, target in zip(range(DRAWS_AT_ONCE, MAX_DRAWS + 1, DRAWS_AT_ONCE), draws):
        effects = length * system.solve(target / length, DRAW_TOLERANCE)
        remainder = centring.apply(loadings @ effects)
        if slopes.any():
            remainder -= slopes[:, None] * (loadings @ target)
        squares += squared_lengths(remainder)
        variances = known + squares / count
        errors = divide(squares / count, variances, 0.0)[centring.has_mean] / np.sqrt(2 * count)
        typical = float(np.sqrt(np.mean(errors**2)))
        if typical <= TYPICAL_ERROR and errors.max() <= WORST_ERROR:
            break
    return variances, typical


def _draws(
    system: Elimination, codes: Codes | None, weights: FloatArray | None
) -> Iterator[FloatArray]:
    """Endless batches of the right-hand sides that errors of random sign would give."""
    crossings, rng = system.crossings, np.random.default_rng(0)
    if len(system.rest) == 1:  # A cell of the table can stand for all its rows.
        cells = system.tables[0].cells()
        *columns, weights = (np.concatenate(part) for part in zip(*cells))
    elif codes is not None:
        codes = check_codes(codes, len(crossings.order), len(codes[0]))
        columns = [codes[factor] for factor in crossings.needed]
    else:
        raise NeedsRows(
            "With three or more large factors the standard errors of effects are simulated, which "
            "needs the levels of each row. Fit on data in memory, or absorb only two factors."
        )
    roots = np.ones(len(columns[0])) if weights is None else np.sqrt(weights)
    step = 2 * BLOCK_CELLS // DRAWS_AT_ONCE + 1
    while True:
        sums = [np.zeros((len(totals), DRAWS_AT_ONCE)) for totals in crossings.weights]
        for span in (slice(start, start + step) for start in range(0, len(roots), step)):
            signs = 2.0 * rng.integers(2, size=(len(roots[span]), DRAWS_AT_ONCE), dtype=bool) - 1
            for factor, column in zip(crossings.needed, columns):
                add_by_level(sums[factor], column[span].astype(np.intp), signs, roots[span])
        yield system.reduce(sums)
