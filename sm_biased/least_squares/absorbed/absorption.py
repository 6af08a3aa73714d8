"""Solving the level sums for the fixed effects of ``[X y]`` and their degrees of freedom."""

from dataclasses import dataclass

import numpy as np

from ...core.basis import RANK_TOLERANCE
from ...utility.arrays import FloatArray, divide
from .cross_tables import Crossings
from .elimination import Elimination
from .fixed_effects import FixedEffects
from .level_sums import LevelSums

# A column that keeps less than this share of its spread has been absorbed.
ABSORBED = 1e-8
# Random probes are cheap up to this number, or while cells times probes stay within this work.
CHEAP_PROBES, PROBE_WORK = 32, 1e8
# The unrecovered part of the probes has singular values near 1 in the null space, and of the size
# of rounding elsewhere.
SURELY_NULL, SURELY_ROUNDING = 1e-3, 1e-5
# A contrast that is zero for a few random null vectors is almost surely zero for all.
KEPT_PROBES = 3


@dataclass(frozen=True, eq=False)
class EffectsSolution:
    """The fixed effects, and what absorbing them costs.

    Attributes
    ----------
    effects : FixedEffects
        All that a second pass over the rows, or a prediction, needs.
    rank : int
        The degrees of freedom that the effects take, the constant's included.
    rank_is_exact : bool
        Always true for one or two factors. If false, ``rank`` may be too high but not too low.
    rounding : ndarray
        A column whose weighted length is no more than this, once its effects are subtracted, is
        wholly absorbed. What is left of it is noise, and must not be used as a regressor.
    crossings, system
        The equations that were solved, for `centred_variances`. There is no ``system`` if one
        factor accounts for all the others.
    """

    effects: FixedEffects
    rank: int
    rank_is_exact: bool
    rounding: FloatArray
    crossings: Crossings
    system: Elimination | None


def absorb(sums: LevelSums) -> EffectsSolution:
    """Solve for the fixed effects. Rows added to ``sums`` later do not change the result.

    Singletons may be left in. They change no other row's residuals, and each adds one to the rank.
    """
    crossings, totals = sums.crossings(), sums.sums
    system, first = _eliminate(crossings), crossings.needed[0]
    effects = [np.zeros(total.shape) for total in totals]
    effects[first] = totals[first] * divide(1.0, crossings.weights[first], 0.0)[:, None]
    if system is not None:
        rest = system.solve(divide(system.reduce(totals), sums.size, 0.0)) * sums.size
        effects[first] -= system.first_means(rest)
        for factor, span in zip(system.rest, system.spans):
            effects[factor] = rest[span]
    for values, weights in zip(effects, crossings.weights):
        values[weights == 0] = np.nan
    distance = np.sqrt(crossings.weights[first].sum()) * np.abs(sums.origin)
    rounding = ABSORBED * sums.size + RANK_TOLERANCE * distance
    unweighted = sums.unweighted_crossings()
    equations = (unweighted, _eliminate(unweighted)) if unweighted else (crossings, system)
    rank, is_exact, null_vectors = _identify(*equations)
    solved = FixedEffects(sums.origin, effects, null_vectors)
    return EffectsSolution(solved, rank, is_exact, rounding, crossings, system)


def _eliminate(crossings: Crossings) -> Elimination | None:
    return Elimination(crossings) if len(crossings.needed) > 1 else None


def _identify(
    crossings: Crossings, system: Elimination | None
) -> tuple[int, bool, list[FloatArray]]:
    """The rank of the dummies, whether it is exact or may be too high, and their null vectors.

    Between two factors a constant can be moved in each connected group, and that is all. Three can
    hide more, as age, period and cohort do a linear trend, and no graph shows it. It is found by
    trying to recover random effects from their own fit: what is missed lies in the null space.
    """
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
        hidden, is_exact, missed = _hidden_dimensions(system, in_pairs - shifts)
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


def _hidden_dimensions(system: Elimination, at_least: int) -> tuple[int, bool, FloatArray]:
    """`_probe` with more probes than there are dimensions to find, if that is cheap."""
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
