"""Uncertain linear information, in coordinates where it meets the data one direction at a time."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from ...core.design import Design
from ...core.directions import Directions
from ...core.hypothesis import Hypothesis, impose
from ...core.outcome import Outcome
from ...core.reference import Reference
from ...restrictions.restriction import Restriction, RestrictionLike, parse_restriction
from ...utility.arrays import FloatArray, divide, lengths, solve_each
from ...utility.checks import NotApplicable
from .spread import Spread, product, split_rows


@dataclass(frozen=True, eq=False)
class Prior:
    """A prior as exact restrictions, and extra observations that are here called readings.

    The readings are independent, with ``values = strengths * free scores + unit error``.

    Methods take a ``weight``, with leading axes as draws: the error variance of the data over that
    of the readings. It is s2 for a prior in absolute units and 1 for one in units of sigma.

    Attributes
    ----------
    exact : Directions
        What is known without error. Its free directions are those that the readings refer to.
    strengths, values : ndarray
        One for each free direction, strongest first; zero where the prior says nothing.
    count : int
        The number of readings, which may exceed that of the directions.
    conflict : float
        Sum of squares of the surplus readings: how much the prior disagrees with itself.
    unseen : ndarray, K by m
        Loadings of the prior errors that reach coefficients which the data do not determine.
    labels : tuple of str
        What the user wrote.
    """

    exact: Directions
    strengths: FloatArray
    values: FloatArray
    count: int
    conflict: float
    unseen: FloatArray
    labels: tuple[str, ...]

    @property
    def df(self) -> int:
        """Degrees of freedom of the comparison between prior and sample."""
        return self.exact.rank + self.count

    def kept(self, weight: FloatArray) -> FloatArray:
        """The share of each free score that the estimate keeps."""
        return 1 / (1 + weight[..., None] * self.strengths**2)

    def gains(self, weight: FloatArray) -> FloatArray:
        """How far the estimate moves each free score for a unit change in its reading."""
        return weight[..., None] * self.strengths * self.kept(weight)

    def gaps(self, scores: FloatArray) -> FloatArray:
        """What the scores predict for each reading, less the reading."""
        return self.strengths * (scores @ self.exact.free_basis) - self.values

    def params(self, scores: FloatArray, weight: FloatArray) -> FloatArray:
        """The precision-weighted average of sample and prior."""
        free = self.kept(weight) * (scores @ self.exact.free_basis)
        free = free + self.gains(weight) * self.values
        return self.exact.anchor + free @ self.exact.free_loadings.T

    def share(self, weight: FloatArray) -> FloatArray:
        """Theil's share of the prior in the precision of the estimate."""
        taken = np.sum(self.gains(weight) * self.strengths, axis=-1)
        return (self.exact.rank + taken) / len(self.exact.basis)

    def discrepancies(
        self, scores: FloatArray, weight: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Differences between sample and prior, each with the variance of the errors.

        Also their directions, and the share of each one's standard deviation due to the sample.
        """
        exact, count = self.exact.departure(scores), self.count
        size = np.sqrt(weight[..., None] * self.kept(weight))
        sampled = (size * self.strengths)[..., :count]
        return (
            np.concatenate([exact, (size * self.gaps(scores))[..., :count]], axis=-1),
            np.column_stack([self.exact.basis, self.exact.free_basis[:, :count]]),
            np.concatenate([np.ones((*weight.shape, self.exact.rank)), sampled], axis=-1),
        )

    def distance(self, scores: FloatArray, weight: FloatArray) -> FloatArray:
        """The rise in the residual sum of squares when the prior joins the data as rows."""
        return np.sum(self.discrepancies(scores, weight)[0] ** 2, axis=-1) + weight * self.conflict

    def fvalue(self, design: Design, outcome: Outcome, weight: FloatArray) -> FloatArray:
        """Theil's compatibility statistic over its degrees of freedom, classical or robust."""
        gaps, basis, sampled = self.discrepancies(outcome.scores, weight)
        # Whether a test is possible depends only on its directions, so borrow any hypothesis.
        replace(design.zero_slopes, basis=basis).require_testable(outcome)
        if (robust := outcome.robust) is None:
            return self.distance(outcome.scores, weight) / (self.df * outcome.scale)
        covariance = robust.per_draw(robust.estimates)  # The one that `reference` is fitted to.
        variance = basis.T @ covariance @ basis * sampled[..., None] * sampled[..., None, :]
        own = outcome.scale[..., None] * (1 - sampled**2)
        solved = solve_each(variance + own[..., None] * np.eye(len(basis.T)), gaps)
        wald = np.sum(gaps * solved, axis=-1)
        return (wald + weight * self.conflict / outcome.scale) / self.df

    def reference(self, design: Design, outcome: Outcome, weight: FloatArray) -> Reference:
        """The null distribution of `fvalue`; a robust one is fitted at the median weight."""
        if (robust := outcome.robust) is None:
            return outcome.reference(self.df)
        _, basis, sampled = self.discrepancies(design.observed.scores, np.array(np.median(weight)))
        loadings = np.pad(basis * sampled, [(0, 0), (0, self.df - len(sampled))])
        return robust.memo("prior", self, lambda: robust.calibration.partial_reference(loadings))

    def loadings(self, weight: FloatArray) -> tuple[FloatArray, FloatArray]:
        """How the errors of the free scores, and those of the prior, reach the coefficients."""
        free, root = self.exact.free_loadings, np.sqrt(weight)[..., None, None]
        sample = free * self.kept(weight)[..., None, :]
        seen = (sample * root * self.strengths)[..., : self.count]
        return sample, np.concatenate([seen, divide(self.unseen, root, 0.0)], axis=-1)


def no_restriction(design: Design) -> Directions:
    """Every direction is free."""
    axes, anchor = np.eye(design.rank), np.zeros(len(design.names))
    return Directions(axes[:, :0], np.zeros(0), design.root[:, :0], axes, design.root, anchor)


def read_prior(design: Design, restriction: RestrictionLike, spread: Spread) -> Prior:
    """Resolve a prior on a design. Repeated rows are separate evidence, so all are kept."""
    rows = _rows(design, restriction)
    certain, white = split_rows(rows, spread.root(rows))
    base = no_restriction(design)
    if len(certain):
        base = impose(design, Restriction(certain[:, :-1], certain[:, -1], design.names))
    matrix, anchor, loadings = white[:, :-1], base.anchor, base.free_loadings
    system = np.column_stack([matrix @ loadings, white[:, -1] - matrix @ anchor])
    unseen = np.zeros((len(anchor), 0))
    if not design.estimable(matrix).all():
        # In a singular design, some readings go to determine what the data cannot. Only the rest
        # can be compared with the sample.
        hidden = product(matrix, design.null) * ~design.estimable(matrix)[:, None]
        size = lengths(hidden)
        left, values, right = np.linalg.svd(divide(hidden, size, 0.0))
        rank = int(np.sum(values > 1e-11 * values[0]))
        unseen = divide(design.null, size, 0.0) @ right[:rank].T / values[:rank]
        spent, system = unseen @ left[:, :rank].T @ system, left[:, rank:].T @ system
        anchor, loadings = anchor + spent[:, -1], loadings - spent[:, :-1]
    left, strengths, right = _graded_svd(system[:, :-1])
    values, padding = left.T @ system[:, -1], (0, len(right) - len(strengths))
    exact = Directions(
        base.basis, base.offset, base.loadings, base.free_basis @ right, loadings @ right, anchor
    )
    used, surplus = np.split(values, [len(strengths)])
    padded = np.pad(strengths, padding), np.pad(used, padding)
    return Prior(exact, *padded, len(system), float(surplus @ surplus), unseen, rows.labels)


def proportional_prior(design: Design, hypothesis: Hypothesis, multiple: float) -> Prior:
    """The prior on a hypothesis whose covariance is a multiple of that of OLS."""
    exact = replace(
        no_restriction(design),
        free_basis=np.column_stack([hypothesis.basis, hypothesis.free_basis]),
        free_loadings=np.column_stack([hypothesis.loadings, hypothesis.free_loadings]),
        anchor=hypothesis.anchor - hypothesis.loadings @ hypothesis.offset,
    )
    strengths = (np.arange(design.rank) < hypothesis.rank) / np.sqrt(multiple)
    values = strengths * np.pad(hypothesis.offset, (0, design.rank - hypothesis.rank))
    return Prior(
        exact, strengths, values, hypothesis.rank, 0.0, design.root[:, :0], hypothesis.labels
    )


def _rows(design: Design, restriction: RestrictionLike) -> Restriction:
    given = design.restriction if restriction is None else restriction
    if given is not None:
        return parse_restriction(given, design)
    if design.focus:
        others = design.hypothesis()
        return Restriction(others.matrix, others.value, design.names, others.labels)
    if not design.n_slopes or (design.has_constant and design.slope_columns.all()):
        raise NotApplicable(
            "The default prior is on the slopes, and this model has no columns that are slopes "
            "alone. Give a restriction, such as 'price = -1'."
        )
    matrix = np.eye(len(design.names))[design.slope_columns]
    return Restriction(matrix, np.zeros(len(matrix)), design.names, design.zero_slopes.labels)


def _graded_svd(matrix: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Full U, singular values and V by Jacobi's method, so a tight row cannot swamp a vague one."""
    if not matrix.any():
        return np.eye(len(matrix)), np.zeros(min(matrix.shape)), np.eye(matrix.shape[1])
    if len(matrix) < matrix.shape[1]:
        return _graded_svd(matrix.T)[::-1]
    values, left, right, work, _, _ = lapack.dgejsv(matrix, joba=2, jobu=1, jobv=0, jobp=0)
    return left, values * work[0] / work[1], right
