"""The Stein rule with a limit on how far any coefficient moves."""

from dataclasses import dataclass

import numpy as np

from ...core.design import Design
from ...core.inference import ols_inference
from ...core.loss import Loss
from ...core.outcome import Outcome
from ...core.rule import Estimate, Guarantee, Rule
from ...core.shapes import adaptive_risk_estimate
from ...core.shrinkage import Threshold
from ...restrictions.restriction import RestrictionLike
from ...utility.arrays import FloatArray, divide, lengths
from ...utility.checks import check_number
from .james_stein import check_strength, describe_weight, stein_constant


@dataclass(frozen=True, eq=False)
class LimitedTranslation(Rule):
    r"""The positive-part Stein rule, stopped before any coefficient moves far from OLS.

    Parameters
    ----------
    restriction, strength
        As for `Stein`.
    limit : float
        The most that a coefficient may move, in OLS standard errors. The intercept counts, so the
        estimate can depend on the origins of the regressors.

    Notes
    -----
    With :math:`D = b - b_R` the estimate is :math:`b - \phi D`, where
    :math:`\phi = \min(1, a\,RSS / W, L / \max_j |D_j / se_j|)`. Efron and Morris (1972) clip each
    coordinate, which loses the guarantee when regressors are correlated; capping the common factor
    keeps it. A robust covariance supplies both F and the standard errors, with no guarantee.
    """

    restriction: RestrictionLike = None
    limit: float = 1.0
    strength: float = 1.0

    is_equivariant = False

    def __post_init__(self) -> None:
        check_number("limit", self.limit, 0)
        check_strength(self.strength)

    def _stein(self, design: Design, rank: int) -> Threshold:
        constant = self.strength * stein_constant(rank, design.df_resid)
        return Threshold(constant, constant)

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        hypothesis = design.hypothesis(self.restriction)
        fvalue = hypothesis.fvalue(outcome)
        stein = self._stein(design, hypothesis.rank)(fvalue * hypothesis.rank / design.df_resid)
        moves = np.abs(hypothesis.departure(outcome.scores) @ hypothesis.loadings.T)
        errors = ols_inference(design, outcome).standard_errors()
        # A coefficient without a standard error sets no limit.
        furthest = np.max(divide(moves, np.nan_to_num(errors), 0.0), axis=-1)
        cap = divide(self.limit, furthest, np.inf)
        weight = 1 - np.minimum(stein, cap)
        tuning = {"weight": weight, "fvalue": fvalue, "limited": cap < stein}
        return Estimate(hypothesis.blend(outcome, weight), tuning)

    def risk_estimate(self, design: Design, outcome: Outcome, loss: Loss) -> FloatArray | None:
        hypothesis = design.hypothesis(self.restriction)
        stein = self._stein(design, hypothesis.rank)
        to_errors = divide(np.sqrt(design.df_resid), lengths(design.root, axis=1), 0.0)
        loadings = hypothesis.loadings * to_errors[:, None]

        def removal(scaled: FloatArray) -> tuple[FloatArray, FloatArray]:
            ratio = np.sum(scaled**2, axis=-1, keepdims=True)
            binding = loadings[np.argmax(np.abs(scaled @ loadings.T), axis=-1)]
            furthest = np.sum(binding * scaled, axis=-1, keepdims=True)
            cap, free = divide(self.limit, np.abs(furthest), np.inf), stein(ratio)
            log_gradient = np.where(
                cap < free,
                divide(binding, furthest, 0.0),
                divide(2 * scaled * (ratio > stein.cutoff), ratio, 0.0),
            )
            shares = np.minimum(cap, free) * np.ones_like(scaled)
            return shares, -shares[..., None] * log_gradient[..., None, :]

        return adaptive_risk_estimate(hypothesis, outcome, loss, removal)

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        verb = "binds" if estimate.tuning["limited"] else "does not bind"
        limit = f"The limit of {self.limit:g} std err {verb}."
        return f"{describe_weight(design, estimate.tuning['weight'])} {limit}"

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        return Guarantee.dominates(design, outcome, strength=self.strength)
