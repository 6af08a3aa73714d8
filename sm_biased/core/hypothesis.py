"""A linear restriction resolved on a design: its F statistic and its least-squares fit."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import null_space, qr

from ..restrictions.restriction import Restriction
from ..utility.arrays import BoolArray, FloatArray, IntArray, divide, lengths
from ..utility.checks import NotApplicable, listing
from .coordinates import Coordinates
from .directions import Directions
from .noncentral import MANY, Noncentrality, unbiased_noncentrality
from .outcome import Outcome
from .reference import Reference
from .robust import RobustCovariance


@dataclass(frozen=True, eq=False)
class Hypothesis(Directions):
    """J independent restrictions ``matrix @ params = value``, as `Directions`.

    ``labels`` echo what the user wrote, and ``fixed`` marks the coefficients that the
    restrictions alone determine.
    """

    matrix: FloatArray
    value: FloatArray
    labels: tuple[str, ...]
    fixed: BoolArray

    def distance(self, scores: FloatArray) -> FloatArray:
        """W, the rise in the residual sum of squares that the restrictions cause."""
        departure = self.departure(scores)
        return np.einsum("...j,...j", departure, departure)

    def fvalue(self, outcome: Outcome) -> FloatArray:
        """The F statistic; under a robust covariance, the Wald statistic over J."""
        self.require_testable(outcome)
        if outcome.robust is None:
            return self.distance(outcome.scores) / (self.rank * outcome.scale)
        return outcome.robust.wald(self.basis, self.departure(outcome.scores)) / self.rank

    def reference(self, outcome: Outcome) -> Reference:
        """The distribution of `fvalue` when the restrictions hold."""
        if outcome.robust is not None:
            return outcome.robust.joint_reference(self.basis, outcome.df_interval)
        return outcome.reference(self.rank)

    def restricted_covariance(self, outcome: Outcome) -> RobustCovariance | None:
        """The restricted regression's own robust covariance along ``free_basis``, given rows."""
        robust = outcome.robust
        if not (robust and robust.refit and self.free_basis.shape[1]) or outcome.scores.ndim > 1:
            return None
        refit = partial(robust.refit, self.free_basis, self.target(outcome.scores))
        return robust.memo("restricted", self, refit)

    def evidence(self, outcome: Outcome) -> Noncentrality:
        """What one sample says of the noncentrality.

        Under a robust covariance that is the squared bias of the restricted fit over twice the
        mean variance of the restricted scores, which needs no inverse.
        """
        self.require_slopes_and_noise(outcome)
        if outcome.robust is None:
            reference = outcome.reference(self.rank)
            test = float(reference.equivalent(self.fvalue(outcome))), self.rank, reference.df_denom
            return Noncentrality(*test, unbiased_noncentrality(*test))
        truth = outcome.robust.denoised(self.basis, self.free_basis, float(outcome.scale))
        variances = self.basis.T @ truth @ self.basis
        if not (total := np.trace(variances)) > 0:
            raise NotApplicable("The robust variances of the restricted coefficients are zero.")
        ratio = float(self.distance(outcome.scores) / total)
        df_num = float(1 / np.sum((variances / total) ** 2))
        df_denom = min(outcome.robust.calibration.trace_df(self.basis), MANY)
        estimate = self.rank * max(ratio - 1, 0.0) / 2
        return Noncentrality(ratio, df_num, df_denom, estimate, self.rank / df_num)

    def require_slopes_and_noise(self, outcome: Outcome) -> None:
        """Refuse to work without restrictions or without noise."""
        if not self.rank:
            raise NotApplicable("The model has no slopes, so there is nothing to test or shrink.")
        outcome.require_noise()

    def require_measurable(self, outcome: Outcome) -> None:
        """Refuse also restrictions whose variance a robust covariance cannot estimate."""
        self.require_slopes_and_noise(outcome)
        if outcome.robust is not None:
            outcome.robust.require_informative(self.basis)

    def require_testable(self, outcome: Outcome) -> None:
        """Refuse also a covariance that is singular for the restrictions."""
        self.require_slopes_and_noise(outcome)
        if outcome.robust is None:
            return
        if self.rank == 1:  # Name the cause, if it is known, before the symptom.
            outcome.robust.require_informative(self.basis)
        variances = outcome.robust.spectrum(self.basis)[0]
        floor = 1e-11 * np.maximum(variances[..., -1], np.median(outcome.scale))
        rank = int(np.min(np.sum(variances > floor[..., None], axis=-1)))
        if rank < self.rank:
            raise NotApplicable(
                f"The robust covariance is singular for this test: rank {rank} for {self.rank} "
                "restrictions. That happens with too few clusters, or a dummy for each. "
                "Test fewer restrictions or choose another cov_type."
            )
        outcome.robust.require_informative(self.basis)


def all_slopes_zero(design: Coordinates) -> Hypothesis:
    """Every score but the constant's is zero."""
    first, count = design.rank - design.n_slopes, len(design.names)
    axes = np.eye(design.rank)
    plain = design.slope_columns.sum() == design.n_slopes
    return Hypothesis(
        basis=axes[:, first:],
        offset=np.zeros(design.n_slopes),
        loadings=design.root[:, first:],
        free_basis=axes[:, :first],
        free_loadings=design.root[:, :first],
        anchor=np.zeros(count),
        matrix=np.eye(count)[design.slope_columns] if plain else design.factor[first:],
        value=np.zeros(design.n_slopes),
        labels=(
            "all slopes are zero"
            if first or design.base.absorbs_effects
            else "all coefficients are zero",
        ),
        fixed=~np.any(design.root[:, :first], axis=1),
    )


def other_slopes_zero(design: Coordinates, focus: tuple[int, ...]) -> Hypothesis:
    """The fit needs nothing but the coefficients in focus, and any constant."""
    others, slopes = design.slope_columns.copy(), all_slopes_zero(design)
    others[list(focus)] = False
    matrix = np.eye(len(others))[others]
    if design.slope_columns.sum() != design.n_slopes:  # Columns depend on each other.
        kept = np.hstack([slopes.free_basis, design.factor[:, list(focus)]])
        matrix = null_space(divide(kept, lengths(kept), 0.0).T, 1e-10).T @ design.factor
        matrix[np.abs(matrix) < 1e-10 * lengths(design.factor)] = (
            0.0  # Or it would seem inestimable.
        )
    if not len(matrix):
        raise ValueError(
            "focus covers every slope, so none is left to restrict. Name fewer, or a restriction."
        )
    labels = ("the other slopes are zero",)
    return impose(design, Restriction(matrix, np.zeros(len(matrix)), design.names, labels))


def require_estimable(design: Coordinates, restriction: Restriction) -> None:
    """Refuse restrictions on which a singular design carries no information."""
    estimable = design.estimable(restriction.matrix)
    if not estimable.all():
        dependent = np.array(design.names)[~design.identified]
        raise ValueError(
            f"The restriction {restriction.rows[int(np.argmin(estimable))]} is not estimable, "
            f"because these columns are linearly dependent: {listing(dependent)}. Drop one of "
            "them, or restrict only combinations that the data determine."
        )


def impose(design: Coordinates, restriction: Restriction) -> Hypothesis:
    """Substitute the restrictions into the model, so that what they fix is exact."""
    restriction = restriction.testable(design.null, restriction.drops_terms)
    require_estimable(design, restriction)
    scales = np.where(design.slope_columns, design.scales, design.base.sizes)
    kept, pivots, reduced = _eliminate(restriction, np.where(scales > 0, scales, 1.0))
    count, n_free = len(scales), design.rank - len(kept)
    free = np.delete(np.arange(count), pivots)
    # Put the constant first, so that the QR below centres the other columns and keeps digits.
    free = free[np.argsort(design.slope_columns[free], kind="stable")]
    particular, spanning = np.zeros(count), np.eye(count)[:, free]
    particular[pivots], spanning[pivots] = reduced[:, -1], -reduced[:, free]
    fixed = ~np.any(spanning, axis=1)
    columns = design.factor @ spanning
    if len(free) > n_free:  # A singular design: any independent set of the columns will do.
        size = lengths(np.abs(design.factor) @ np.abs(spanning))
        chosen = np.sort(qr(divide(columns, size, 0.0), mode="r", pivoting=True)[1][:n_free])
        spanning, columns = spanning[:, chosen], columns[:, chosen]
    rotation, upper = np.linalg.qr(columns, mode="complete")
    free_loadings = spanning @ np.linalg.inv(upper[:n_free])
    origin = design.factor @ particular
    free_basis, basis = rotation[:, :n_free], rotation[:, n_free:]
    return Hypothesis(
        basis=basis,
        offset=origin @ basis,
        loadings=design.root @ basis,
        free_basis=free_basis,
        free_loadings=free_loadings,
        anchor=particular - free_loadings @ (origin @ free_basis),
        matrix=restriction.matrix[kept],
        value=restriction.value[kept],
        labels=restriction.labels,
        fixed=fixed,
    )


def _eliminate(
    restriction: Restriction, scales: FloatArray
) -> tuple[IntArray, IntArray, FloatArray]:
    """Gauss-Jordan elimination: the independent rows, their pivot columns and reduced form.

    An entry counts as zero only when it came from cancellation, so unlike a rank from an SVD the
    result does not depend on the units of the coefficients.
    """
    system = np.column_stack([restriction.matrix, restriction.value])
    size = np.abs(system)
    kept, pivots = [], []
    for index, row in enumerate(system):
        if not row[:-1].any():
            if row[-1]:
                raise ValueError(
                    f"The restrictions contradict each other: {restriction.rows[index]} cannot "
                    f"hold together with {listing(restriction.rows[:index]) or 'anything'}. "
                    "Remove or correct one of them."
                )
            continue
        pivot = int(np.argmax(np.abs(row[:-1]) / scales))
        size[index] /= abs(row[pivot])
        row /= row[pivot]
        others = np.flatnonzero(system[:, pivot])
        others = others[others != index]
        update = np.outer(system[others, pivot], row)
        size[others] = np.maximum(size[others], np.abs(update))
        rest = system[others] - update
        system[others] = np.where(np.abs(rest) > 1e-12 * size[others], rest, 0.0)
        kept.append(index)
        pivots.append(pivot)
    if not kept:
        raise ValueError(f"The restriction {listing(restriction.labels)} restricts nothing.")
    return np.array(kept), np.array(pivots), system[kept]
