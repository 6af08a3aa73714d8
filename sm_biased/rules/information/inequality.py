"""Least squares under linear inequalities, and its Stein version."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from ...core.design import Design
from ...core.hypothesis import Hypothesis
from ...core.inference import Inference, cautious_inference, on_scores
from ...core.loss import resolve_loss
from ...core.noncentral import pvalue_text
from ...core.outcome import ErrorMoments, Outcome, Truth
from ...core.rule import Estimate, Guarantee, Rule
from ...core.shrinkage import variance_ratios
from ...restrictions.restriction import RestrictionLike
from ...utility.arrays import FloatArray, divide
from ...utility.checks import NotApplicable, listing
from .constraints import TESTS, Constraints, read_constraints

CLIPPED_NOTE = "Intervals are cut to the feasible range, and hold only if the constraints are true."


@dataclass(frozen=True, eq=False)
class Inequality(Rule):
    """Least squares over the coefficients that satisfy linear inequalities.

    Parameters
    ----------
    constraints : str, list of str or (R, r)
        Such as ``"price <= 0, 0 <= income <= 1, a + b = 1"``. A pair means ``R @ params >= r``.

    Notes
    -----
    If the constraints are true its prediction loss is no more than OLS's in every sample (Judge
    and Takayama, 1966). The tuning values are:

    ``constraints``, ``binding``, ``multipliers``
        One for each inequality, in the order written; the multipliers are those of half the
        residual sum of squares.
    ``fbar``, ``pvalue``
        The test that the inequalities hold, against no limits (Wolak, 1987).
    ``equality_fbar``, ``equality_pvalue``
        The test that they all hold as equalities, against the inequalities (Gourieroux, Holly and
        Monfort, 1982).

    Equalities are imposed first, and both tests take them as true. The tests are NaN if the
    inequalities are linearly dependent, as the two sides of a bound are.
    """

    constraints: RestrictionLike

    is_costly = True
    is_equivariant = False

    def __post_init__(self) -> None:
        if self.constraints is None or isinstance(self.constraints, Mapping):
            raise ValueError(
                "constraints must be text such as 'price <= 0', a list of texts, or (R, r) for "
                f"R @ params >= r; got {self.constraints!r}."
            )

    def resolve(self, design: Design) -> Constraints:
        """The constraints on this design."""
        given = self.constraints
        return design.memo("constraints", given, lambda: read_constraints(design, given))

    def hypothesis(self, design: Design) -> Hypothesis | None:
        constraints = self.resolve(design)
        return constraints.face(constraints.live) if constraints.independent else None

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        constraints = self.resolve(design)
        params, multipliers = constraints.solve(outcome)
        tuning: dict[str, Any] = {"binding": multipliers > 0, "multipliers": multipliers}
        tuning |= {name: np.full(np.shape(outcome.rss), np.nan) for name in TESTS}
        with suppress(NotApplicable):  # The estimate stands without its tests.
            tuning |= constraints.tests(outcome, multipliers)
        if params.ndim == 1:  # As lists, which are never mistaken for values of the coefficients.
            tuning["constraints"] = list(constraints.labels)
            tuning |= {name: tuning[name].tolist() for name in ("binding", "multipliers")}
        return Estimate(params, tuning)

    def inference(self, design: Design, outcome: Outcome, estimate: Estimate) -> Inference:
        inference = self.unclipped_inference(design, outcome, estimate)
        note = f"{inference.note} {CLIPPED_NOTE}"
        return replace(inference, bounds=self.resolve(design).bounds, note=note)

    def unclipped_inference(
        self, design: Design, outcome: Outcome, estimate: Estimate
    ) -> Inference:
        """Inference that relies on the equalities but not on the inequalities."""
        base = self.resolve(design).base
        inference = cautious_inference(design, outcome, estimate.params)
        if not base.rank:
            return inference
        return replace(
            inference,
            ols=base.target(outcome.scores),
            loadings=on_scores(outcome, base.free_loadings, base.free_basis),
            note=f"{inference.note} Here {design.base.label} means the fit under the equalities.",
        )

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        constraints, tuning = self.resolve(design), estimate.tuning
        binding = listing(np.array(constraints.labels)[tuning["binding"]])
        parts = [f"Imposes {listing(constraints.labels)}.", f"Binding: {binding or 'none'}."]
        if not np.isnan(tuning["fbar"]):
            parts.append(
                f"Test that the inequalities hold: F-bar = {tuning['fbar']:.4g}, "
                f"{pvalue_text(tuning['pvalue'])}; that they hold as equalities: F-bar = "
                f"{tuning['equality_fbar']:.4g}, {pvalue_text(tuning['equality_pvalue'])}."
            )
        elif constraints.independent:
            parts.append("The F-bar tests are not applicable to these data.")
        else:
            parts.append("The F-bar tests are not applicable: the constraints are dependent.")
        return " ".join(parts + self.describe_equalities(design, outcome))

    def describe_equalities(self, design: Design, outcome: Outcome) -> list[str]:
        """The F-test of the equalities as a sentence, if there is one."""
        base = self.resolve(design).base
        if not isinstance(base, Hypothesis):
            return []
        try:
            fvalue = base.fvalue(outcome)
        except NotApplicable:
            return []
        pvalue = base.reference(outcome).pvalue(fvalue)
        return [f"Test of the equalities imposed: F = {fvalue:.4g}, {pvalue_text(pvalue)}."]

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        base, loss = design.base.label, resolve_loss(design, "prediction").label
        return Guarantee(f"No worse than {base} under {loss} only if the constraints are true.")

    def error_moments(self, design: Design, truth: Truth) -> ErrorMoments | None:
        return one_sided_moments(self.resolve(design), truth, math.inf)


def one_sided_moments(
    constraints: Constraints, truth: Truth, critical: float
) -> ErrorMoments | None:
    """Exact moments when a lone inequality is imposed unless its t ratio is below ``-critical``.

    None if there are several (Judge and Yancey, 1986).
    """
    if len(constraints.normals) != 1:
        return None
    base, deviation = constraints.base, math.sqrt(truth.scale)
    ratio = float(constraints.slacks(truth.scores)[0]) / deviation
    ratios, mass = np.ones(1), np.ones(1)
    if critical < math.inf:
        ratios, mass = variance_ratios(constraints.design.df_resid)
    # The constraint is imposed when the standardised error lies between these limits.
    limits: FloatArray = np.clip(-ratio - np.outer([critical, 0], np.sqrt(ratios)), -40, 40)
    density = np.exp(-(limits**2) / 2) / math.sqrt(2 * math.pi)
    probability, height, moment = (
        (ends[1] - ends[0]) @ mass for ends in (special.ndtr(limits), density, limits * density)
    )
    normal, fixed = deviation * constraints.normals[0], -base.basis @ base.departure(truth.scores)
    pull = (height - ratio * probability) * normal
    mse = truth.scale * base.free_basis @ base.free_basis.T
    mse += ((ratio**2 - 1) * probability + moment) * np.outer(normal, normal)
    return ErrorMoments(fixed + pull, mse + np.outer(fixed, fixed + pull) + np.outer(pull, fixed))


@dataclass(frozen=True, eq=False)
class InequalityStein(Inequality):
    """Shrink the inequality estimate towards the fit at which every constraint binds.

    The ``constraints`` are three or more linearly independent inequalities, as for `Inequality`.

    With j constraints slack, the weight on the inequality estimate is
    :math:`(1 - (j - 2)_+ RSS / ((n + 2) W))_+`, where W is the rise in RSS from binding them all.
    It is always feasible. If the constraints are true it dominates the inequality estimate, and so
    OLS, under prediction loss (Judge, Yancey, Bock and Bohrer, 1984).
    """

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        constraints = self.resolve(design)
        constraints.require_independent("InequalityStein")
        if (count := len(constraints.normals)) < 3:
            raise NotApplicable(
                f"InequalityStein needs at least 3 inequalities; got {count}. With fewer it "
                "never shrinks, so use Inequality."
            )
        outcome.require_noise()
        estimate, df = super().apply(design, outcome), outcome.df_resid
        excess = np.maximum(count - np.sum(estimate.tuning["binding"], axis=-1) - 2, 0)
        # The weight takes W / s2, which is the classical F-bar whatever the covariance.
        classical = replace(outcome, robust=None)
        tests = constraints.tests(classical, np.asarray(estimate.tuning["multipliers"]))
        shrinkage = divide(excess * df / (df + 2), tests["equality_fbar"], 0.0).clip(0, 1)
        target = constraints.face(constraints.live).target(outcome.scores)
        shrunk = target + (1 - shrinkage[..., None]) * (estimate.params - target)
        params = np.where(shrinkage[..., None] > 0, shrunk, estimate.params)
        return Estimate(params, {"weight": 1 - shrinkage, **estimate.tuning})

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        return (
            f"Weight {estimate.tuning['weight']:.4f} on the inequality estimate, the rest on the "
            f"fit with all binding. {super().describe(design, outcome, estimate)}"
        )

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        if outcome.robust is None:
            return super().guarantee(design, outcome)
        return Guarantee("No guarantee: its proof needs classical errors and true constraints.")
