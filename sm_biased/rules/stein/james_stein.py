"""The James-Stein rule towards a linear restriction."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ...core.design import Design
from ...core.hypothesis import Hypothesis
from ...core.loss import Loss, LossLike, check_loss, resolve_loss
from ...core.outcome import Outcome
from ...core.rule import Estimate, Guarantee
from ...core.shapes import ScalarRule
from ...core.shrinkage import Threshold
from ...restrictions.restriction import RestrictionLike
from ...utility.arrays import FloatArray, divide
from ...utility.checks import NotApplicable, check_flag, check_number


def require_stein_rank(rank: int) -> None:
    """Refuse to shrink in fewer than three directions."""
    if rank < 3:
        raise NotApplicable(
            f"A Stein rule needs at least 3 independent restrictions; got {rank}. "
            "With fewer it has no guarantee. Add restrictions, or use Pretest or Ridge."
        )


def check_strength(strength: float) -> None:
    """A multiple of a rule's usual constant, which is half of the largest safe one."""
    check_number("strength", strength, 0, 1e6)


def is_unit_free(loss: LossLike) -> bool:
    """Whether a loss ignores the units and origins of the regressors."""
    return isinstance(loss, str) and loss in ("prediction", "standardized")


def stein_constant(rank: int, df_resid: int) -> float:
    """The a that saves the most prediction risk, ``(J - 2) / (n + 2)``."""
    require_stein_rank(rank)
    return (rank - 2) / (df_resid + 2)


def describe_weight(design: Design, weight: float, target: str = "the restricted fit") -> str:
    """How an estimate divides between the base estimate and its target."""
    return f"Weight {weight:.4f} on {design.base.label}, {1 - weight:.4f} on {target}."


def _weighted_spread(
    covariance: FloatArray, hypothesis: Hypothesis, loss: Loss
) -> tuple[FloatArray, FloatArray]:
    """The total and the largest variance of the step to the restricted fit, as a loss sees them.

    ``covariance`` is that of the departures with all the scores, (..., J, rank). By Stein's lemma a
    constant up to twice ``total - 2 * largest`` is safe.
    """
    left, sizes, right = np.linalg.svd(loss.root @ hypothesis.basis, full_matrices=False)
    used = sizes > 1e-13 * sizes[0]
    spread = (sizes[:, None] * right)[used] @ covariance @ loss.root.T @ left[:, used]
    variances = np.linalg.eigvalsh(spread + np.swapaxes(spread, -1, -2)) / 2
    return variances.sum(axis=-1), variances[..., -1]


class SteinRule(ScalarRule):
    """The James-Stein rule towards whatever `hypothesis` gives; see `Stein`."""

    loss: LossLike
    positive_part: bool
    strength: float

    def __post_init__(self) -> None:
        check_flag("positive_part", self.positive_part)
        check_strength(self.strength)
        self._set(loss=check_loss(self.loss))

    @property
    def is_equivariant(self) -> bool:
        return is_unit_free(self.loss)

    def shrinkage(self, design: Design, hypothesis: Hypothesis, df_test: float) -> Threshold:
        require_stein_rank(hypothesis.rank)
        loss = resolve_loss(design, self.loss)
        dimension = loss.dimension(hypothesis)
        if dimension <= 2:
            raise NotApplicable(
                f"Under {loss.label} these restrictions have an effective dimension of "
                f"{dimension:.3g}, and a Stein rule needs more than 2 for its guarantee. "
                "Use loss='prediction', or the Berger rule."
            )
        constant = self.strength * (dimension - 2) / (design.df_resid + 2)
        return Threshold(constant if self.positive_part else 0.0, constant)

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        if (robust := outcome.robust) is None:
            return super().apply(design, outcome)
        # Hansen's (2016) form: the constant comes from the covariance, and no F is needed.
        hypothesis, loss = self.hypothesis(design), resolve_loss(design, self.loss)
        require_stein_rank(hypothesis.rank)
        hypothesis.require_measurable(outcome)

        def measure() -> tuple[FloatArray, FloatArray]:
            if loss.is_prediction:
                covariance = robust.corrected(hypothesis.basis)
                variances = np.asarray(np.linalg.eigvalsh(covariance), float)
                return variances.sum(axis=-1), variances[..., -1]
            rotated = robust.unbiased(hypothesis.basis, hypothesis.free_basis)
            axes = np.hstack([hypothesis.basis, hypothesis.free_basis])
            return _weighted_spread(rotated[..., : hypothesis.rank, :] @ axes.T, hypothesis, loss)

        total, largest = map(robust.per_draw, robust.memo("stein", self, measure))
        step = hypothesis.departure(outcome.scores)
        step = step if loss.is_prediction else step @ (loss.root @ hypothesis.basis).T
        constant = self.strength * np.maximum(total - 2 * largest, 0)
        phi = divide(constant, np.sum(step**2, axis=-1), 1.0)
        weight = 1 - (np.minimum(phi, 1) if self.positive_part else phi)
        tuning = {"weight": weight, "dimension": np.full_like(weight, divide(total, largest, 0.0))}
        tuning["fvalue"] = np.full_like(weight, np.nan)
        with suppress(NotApplicable):  # The estimate stands without the test.
            tuning["fvalue"] = hypothesis.fvalue(outcome)
        return Estimate(hypothesis.blend(outcome, weight), tuning)

    def dominates_despite(self, design: Design, outcome: Outcome, covariance: FloatArray) -> bool:
        hypothesis, loss = self.hypothesis(design), resolve_loss(design, self.loss)
        total, largest = _weighted_spread(hypothesis.basis.T @ covariance, hypothesis, loss)
        constant = self.shrinkage(design, hypothesis, design.df_resid).constant * outcome.rss
        return loss.is_prediction and bool(constant <= 2 * (total - 2 * largest))

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        weight, dimension = estimate.tuning["weight"], estimate.tuning.get("dimension", np.inf)
        if dimension <= 2:
            return (
                f"Equals {design.base.label}: under this covariance the effective dimension is "
                f"{dimension:.3g}, and shrinking is safe only above 2."
            )
        return describe_weight(design, weight)

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        label = resolve_loss(design, self.loss).label
        if outcome.robust is None or self.strength > 2:
            return Guarantee.dominates(design, outcome, label, self.strength)
        return Guarantee.asymptotic(design, label)


@dataclass(frozen=True, eq=False)
class Stein(SteinRule):
    r"""Shrink OLS towards restricted least squares.

    Parameters
    ----------
    restriction : restriction, optional
        Three or more. By default those given to ``fit``, else all slopes are zero.
    loss : {"prediction", "coefficients", "standardized"} or matrix
        The loss under which the rule is to dominate OLS. It must leave an effective dimension
        above 2.
    positive_part : bool
        Stop at the restricted fit rather than pass it. That can only lower the risk.
    strength : float
        Multiple of the constant a. The guarantee needs a strength of at most 2.

    Notes
    -----
    The weight on OLS is :math:`1 - a\,RSS / W` with :math:`a = (d - 2) / (n + 2)`, where W is the
    rise in RSS under the restriction and d the effective dimension of the loss, which is the
    number of restrictions under prediction loss (James and Stein, 1961; Judge and Bock, 1983).
    Under a robust covariance it is :math:`1 - (\operatorname{tr} S - 2 \lambda_{max}(S))_+ / W`
    for prediction loss, where S is the bias-corrected covariance of the restricted scores. That
    needs no inverse, and dominates in large samples.
    """

    restriction: RestrictionLike = None
    loss: LossLike = "prediction"
    positive_part: bool = True
    strength: float = 1.0

    @property
    def is_usual(self) -> bool:
        """Whether only the restriction differs from the default rule's."""
        is_prediction = isinstance(self.loss, str) and self.loss == "prediction"
        return is_prediction and self.positive_part and self.strength == 1
