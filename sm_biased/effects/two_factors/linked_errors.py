"""The errors of a factor's effects, without ever forming their covariance V.

An effect's error has a part of its own, and a combination A of the errors in the solution of the
eliminated system, whose sparse matrix M is their precision. So V = diag(own) + A M⁻¹ A', and with
R = (T + diag(own))⁻¹ Woodbury's identity gives (T + V)⁻¹ = R - R A H A' R, for H = (M + A'RA)⁻¹.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import ClassVar

import numpy as np
from scipy import linalg, sparse

from ...core.rows import Rows
from ...least_squares.absorbed.conjugate_gradients import conjugate_gradients
from ...least_squares.absorbed.elimination import Elimination
from ...least_squares.absorbed.level_codes import indicator
from ...least_squares.absorbed.preconditioners import Operator
from ...least_squares.absorbed.variances import Centring, loadings_of, random_signs, random_targets
from ...utility.arrays import BoolArray, FloatArray, IntArray, divide, lengths, squared_lengths
from ..errors import Marginal

# H is formed, and nothing is simulated, up to this many unknowns and this many effects times them.
DENSE_SIZE, DENSE_CELLS = 1200, 2e7
# Draws for the sums that fit the prior, and batches of draws for each level's interval.
FIT_DRAWS, FEWEST_BATCHES, MOST_BATCHES, DRAWN_CELLS = 8, 2, 8, 30_000
TOLERANCE, DRAW_TOLERANCE, MAX_STEPS = 1e-7, 1e-4, 20_000
# Simulation may leave noise no less than this share of a shrunken value's squared error.
LEAST_NOISE = 1e-4
# Linked levels are clearly alike at this many standard errors.
CLEAR, SMOOTHING_STEPS, LIKENESS_DRAWS = 2.0, 3, 12


@dataclass(frozen=True, eq=False)
class LinkedErrors:
    """The errors of the ``units`` among a factor's levels, from ``rows`` weighted by precision.

    ``independent`` is a further variance at each level, which no other shares. The cross product
    of ``neighbours`` averages each level with those that it is linked to.

    The variance ``from_slopes`` widens the intervals and takes no part in the shrinking. It lies
    along the regressors' means by level, and so may much of the true effects.
    """

    system: Elimination
    rows: Rows
    factor: int
    groups: IntArray
    independent: FloatArray
    from_slopes: FloatArray
    variances: FloatArray
    units: IntArray
    neighbours: sparse.csr_array
    only_contrasts: ClassVar[bool] = True

    def take(self, used: BoolArray) -> "LinkedErrors":
        return replace(self, variances=self.variances[used], units=self.units[used])

    def plus(self, prior_variances: FloatArray) -> Marginal:
        return _LinkedMarginal(self, prior_variances)

    def smoothed(self, values: FloatArray) -> FloatArray:
        """Columns with a row for each unit, averaged over the levels a few links away."""
        spread = np.zeros((len(self.groups), values.shape[1]))
        spread[self.units] = values
        for _ in range(SMOOTHING_STEPS):
            spread = self.neighbours.T @ (self.neighbours @ spread)
        return spread[self.units]

    @cached_property
    def own(self) -> FloatArray:
        """The variance of the part of each unit's error that no other unit shares."""
        is_eliminated = self.factor == self.system.first
        return (self.independent + (self.system.first_inverse if is_eliminated else 0))[self.units]

    @cached_property
    def loadings(self) -> sparse.csr_array:
        """A, with a further unknown for each group's mean, of which M knows nothing."""
        means = indicator(self.groups, np.ones(len(self.groups)), self.groups.max() + 1).T
        both = sparse.hstack([loadings_of(self.system, self.factor), means], format="csr")
        return both[self.units]

    @cached_property
    def fit_targets(self) -> FloatArray:
        """The same draws for every prior, so that the likelihood's slope is smooth."""
        return next(random_targets(self.system, self.rows))[:, :FIT_DRAWS]


class _LinkedMarginal:
    """T + V for one prior. Its unknowns are the system's ``size`` levels, then the groups."""

    def __init__(self, errors: LinkedErrors, prior: FloatArray):
        self.errors, self.prior, self.loadings = errors, prior, errors.loadings
        self.precisions, self.size = 1 / (prior + errors.own), len(errors.system.weights)
        count, unknowns = self.loadings.shape
        self.is_dense = unknowns <= DENSE_SIZE and count * unknowns <= DENSE_CELLS
        self.gather = self.loadings.T @ sparse.diags_array(self.precisions)  # A'R
        self.added = (self.gather @ self.loadings).tocsr()
        self.diagonal = self.added.diagonal()
        self.diagonal[: self.size] += errors.system.diagonal
        self.diagonal[self.diagonal == 0] = 1.0  # The mean of a group that has no units.

    def solve(self, columns: FloatArray, tolerance: float = TOLERANCE) -> FloatArray:
        shared = self.loadings @ self._inverse_times(self.gather @ columns, tolerance)
        return self.precisions[:, None] * (columns - shared)

    def inverse_diagonal(self) -> FloatArray:
        shared = self._fit_draws.variances(np.ones(len(self.prior)))
        return self.precisions * np.maximum(1 - self.precisions * shared, 1e-9)

    def shrinkage_errors(self, pulls: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The two parts sum to the posterior variance, of each effect less its group's mean."""
        errors, prior, count = self.errors, self.prior, len(self.prior)
        centring, scales = Centring(errors.groups[errors.units]), prior * self.precisions
        batches = int(np.clip(DRAWN_CELLS // count, FEWEST_BATCHES, MOST_BATCHES))
        targets = islice(random_targets(errors.system, errors.rows), batches)
        rng = np.random.default_rng(2)
        draws = [self._fit_draws] if self.is_dense else (self._draws(one, rng) for one in targets)
        shared = [[one.variances(scales), one.variances(scales, centring)] for one in draws]
        own = scales * errors.own
        total, centred = np.mean(shared, axis=0) + np.array([own, centring.variances(own)])
        # The bias that a level's own effect causes is known. That from the others is simulated,
        # which need only be rough: it divides the posterior variance, and does not change it.
        if self.is_dense and count <= DENSE_SIZE:
            signs = np.eye(count)
        else:
            signs = random_signs(rng, count, batches * FIT_DRAWS) / np.sqrt(batches * FIT_DRAWS)
        effects, kept = np.sqrt(prior)[:, None] * signs, 1 - total / prior
        others = kept[:, None] * effects - prior[:, None] * self.solve(effects, DRAW_TOLERANCE)
        variance = np.clip(total * kept - squared_lengths(others), LEAST_NOISE * centred, centred)
        squared_bias = self._with_likeness(centred - variance, pulls, batches * LIKENESS_DRAWS)
        return variance + errors.from_slopes[errors.units], squared_bias

    def _with_likeness(self, squared_bias: FloatArray, pulls: FloatArray, draws: int) -> FloatArray:
        """The squared bias, widened if the true effects of linked levels are clearly alike.

        Movers tend to stay among firms of one kind. The differences that they show are then small,
        and shrinking removes more than T implies. So T is given a second part, which is smooth
        along the links, and one step of scoring divides the variance between the two.
        """
        errors, roots = self.errors, np.sqrt(self.prior)[:, None]
        signs = random_signs(np.random.default_rng(3), len(roots), draws) / np.sqrt(draws)
        plain, smooth = roots * signs, roots * errors.smoothed(signs)
        plain_pulls, smooth_pulls = (self.solve(part, DRAW_TOLERANCE) for part in (plain, smooth))

        def squares(values: FloatArray) -> FloatArray:
            """The quadratic forms in the two parts of T."""
            scaled = roots * values
            return np.array([np.sum(scaled**2), np.sum(errors.smoothed(scaled) ** 2)])

        expected = np.array([np.vdot(plain, plain_pulls), np.vdot(smooth, smooth_pulls)])
        slopes = squares(pulls[:, None]) - expected
        information = np.array([squares(plain_pulls), squares(smooth_pulls)])
        # The fitted T has already taken up this much of each unit of the smooth part.
        overlap = information[1, 0] / information[0, 0]
        slope = slopes[1] - overlap * slopes[0]
        curvature = information[1, 1] - overlap * information[1, 0]
        if curvature <= 0 or slope < CLEAR * np.sqrt(2 * curvature):
            return squared_bias
        bias = Centring(errors.groups[errors.units]).apply(smooth - roots**2 * smooth_pulls)
        share = slope / curvature
        return max(1 - share * overlap, 0.0) * squared_bias + share * squared_lengths(bias)

    @cached_property
    def _fit_draws(self) -> "_Draws":
        if self.is_dense:
            return _Draws(self.loadings @ self._root)
        return self._draws(self.errors.fit_targets, np.random.default_rng(1))

    def _draws(self, target: FloatArray, rng: np.random.Generator) -> "_Draws":
        """Draws with covariance A H A', made from right-hand sides whose covariance is M."""
        signs = random_signs(rng, len(self.prior), target.shape[1])
        drawn = self.gather @ (signs / np.sqrt(self.precisions)[:, None])
        drawn[: self.size] += target
        drawn /= np.sqrt(target.shape[1])
        effects = self.loadings @ self._inverse_times(drawn, DRAW_TOLERANCE)
        if self.errors.factor == self.errors.system.first:
            return _Draws(effects)
        own = self.loadings.indices[self.loadings.indptr[:-1]]  # Each level's own equation.
        return _Draws(effects, drawn[own], 1 / self.diagonal[own])

    @cached_property
    def _root(self) -> FloatArray:
        """A square root of H. A tiny ridge settles the unknowns that change no effect."""
        matrix, system = self.added.toarray(), self.errors.system
        matrix[: self.size, : self.size] += system.matrix.matrix.toarray()
        ridge = 1e-11 * self.diagonal
        ridge[: self.size] += 1e-13 * system.weights
        return linalg.lapack.dtrtri(linalg.cholesky(matrix + np.diag(ridge)))[0]

    @cached_property
    def _preconditioner(self) -> Operator:
        return self.errors.system.ridge_preconditioner(self.added.diagonal()[: self.size])

    def _inverse_times(self, target: FloatArray, tolerance: float) -> FloatArray:
        """H times some columns."""
        if self.is_dense:
            return self._root @ (self._root.T @ target)

        def times(values: FloatArray) -> FloatArray:
            product = self.added @ values
            product[: self.size] += self.errors.system.times(values[: self.size])
            return product

        def precondition(values: FloatArray) -> FloatArray:
            means = values[self.size :] / self.diagonal[self.size :, None]
            return np.vstack([self._preconditioner(values[: self.size]), means])

        sizes = lengths(target / np.sqrt(self.diagonal)[:, None])
        solution, converged = conjugate_gradients(
            times, precondition, np.asarray, divide(target, sizes, 0.0), self.diagonal,
            tolerance, MAX_STEPS, may_stall=False,
        )  # fmt: skip
        if not converged:
            raise RuntimeError(
                "The joint shrinkage did not converge: levels may be linked by very few rows or "
                "very small weights. Pass the raw effects to shrink_effects to shrink each alone."
            )
        return sizes * solution


@dataclass(frozen=True, eq=False)
class _Draws:
    """Columns of ``effects`` whose outer products sum to A H A', exactly or on average.

    Most of an effect comes from its level's ``own`` right-hand side. That part has the ``known``
    variance, so only the rest needs to be simulated.
    """

    effects: FloatArray
    own: FloatArray | float = 0.0
    known: FloatArray | float = 0.0

    def variances(self, scales: FloatArray, centring: Centring | None = None) -> FloatArray:
        """The variances of the effects times their ``scales``, less any group means."""
        effects = scales[:, None] * self.effects
        if centring:
            effects, scales = centring.apply(effects), scales * (1 - 1 / centring.sizes)
        effects -= (scales * self.known)[:, None] * self.own
        return scales**2 * self.known + squared_lengths(effects)
