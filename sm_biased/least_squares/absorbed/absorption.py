"""From the level sums to the fixed effects of every column of ``[X y]``."""

from dataclasses import dataclass

import numpy as np

from ...core.basis import RANK_TOLERANCE
from ...utility.arrays import FloatArray, divide
from .cross_tables import Crossings
from .elimination import Elimination
from .fixed_effects import FixedEffects
from .identification import identify
from .level_sums import LevelSums

# A column that keeps less than this share of its spread has been absorbed.
ABSORBED = 1e-8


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

    Raises
    ------
    ValueError
        If there are no rows, or a column has a value that is not finite.
    RuntimeError
        If the effects do not converge.

    Examples
    --------
    >>> codes = [np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])]
    >>> exog, endog = np.array([[1.0], [2], [3], [8]]), np.array([0.0, 1, 2, 11])
    >>> absorption = absorb(LevelSums(n_factors=2, n_regressors=1).add(codes, exog, endog))
    >>> absorption.effects.demean(codes, exog, endog).round(9).tolist()
    [[1.0, 2.0], [-1.0, -2.0], [-1.0, -2.0], [1.0, 2.0]]
    >>> absorption.rank
    3
    """
    if not sums.nobs:
        raise ValueError("Fixed effects need at least one row; got none.")
    if len(bad := np.flatnonzero(~np.isfinite(sums.size))):
        raise ValueError(
            f"Fixed effects need finite values; columns {bad.tolist()} of [X y] have others. "
            "Drop those rows."
        )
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
    rank, is_exact, null_vectors = (
        identify(unweighted, _eliminate(unweighted)) if unweighted else identify(crossings, system)
    )
    solved = FixedEffects(sums.origin, effects, null_vectors)
    return EffectsSolution(solved, rank, is_exact, rounding, crossings, system)


def _eliminate(crossings: Crossings) -> Elimination | None:
    return Elimination(crossings) if len(crossings.needed) > 1 else None
