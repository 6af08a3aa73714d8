"""The adaptive estimator as a rule, for the coefficients in focus."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace

import numpy as np

from ...core.design import Design
from ...core.hypothesis import Hypothesis, other_slopes_zero
from ...core.inference import Inference, cautious_inference
from ...core.outcome import Outcome
from ...core.robust import RobustCovariance
from ...core.rule import Estimate, Guarantee, Rule
from ...restrictions.restriction import RestrictionLike
from ...restrictions.selecting import Terms, find_columns
from ...utility.arrays import FloatArray, lengths, unit_rows
from ...utility.checks import NotApplicable, listing
from .adaptation import adaptation
from .estimate_pair import EstimatePair
from .focus_inference import ADAPTIVE_NOTE, AdaptiveInference


@dataclass(frozen=True, eq=False)
class _Geometry:
    """How the coefficients in focus depend on the scores, with a row for each.

    ``own`` has the coefficient's loadings over their length, ``sizes``. On that scale ``gaps`` has
    those of the restricted less the unrestricted estimate, and ``pulls`` the same on the departures
    from the restriction. ``moves`` changes all the coefficients so as to raise that one by 1.
    """

    sizes: FloatArray
    own: FloatArray
    gaps: FloatArray
    pulls: FloatArray
    moves: FloatArray

    @classmethod
    def of(cls, design: Design, hypothesis: Hypothesis, columns: list[int]) -> "_Geometry":
        sizes = lengths(design.root[columns], axis=1)
        own = design.root[columns] / sizes[:, None]
        # A restricted value without error leaves no bound on regret, so that coefficient stays OLS.
        pulls = np.where(hypothesis.fixed[columns, None], 0.0, -own @ hypothesis.basis)
        moves = np.linalg.pinv(own.T) @ design.root.T / sizes[:, None]
        return cls(sizes, own, pulls @ hypothesis.basis.T, pulls, moves)

    @property
    def unit_moments(self) -> list[FloatArray]:
        """The estimate's variance, the gap's, and their covariance, if the scores' is I."""
        share = np.sum(self.pulls**2, axis=1)
        return [np.ones(len(share)), share, -share]

    def robust_moments(self, robust: RobustCovariance) -> list[FloatArray]:
        """The moments of `unit_moments` under each estimate of the robust covariance.

        Where the residuals cannot show a variance the gap gets none, so that OLS is kept.
        """
        axes = unit_rows(np.vstack([self.own, self.gaps]))
        is_unseen = np.isnan(robust.calibration.contrasts(axes).df)
        is_unseen &= np.append(np.ones(len(self.own)), lengths(self.gaps, axis=1)) > 1e-7
        is_kept = np.logical_or(*np.split(is_unseen, 2))
        if is_kept.all():
            raise NotApplicable(
                "The focus, or its gap from the restricted estimate, "
                f"{robust.why_hidden(axes[is_unseen])}."
            )
        gaps = np.where(is_kept[:, None], 0.0, self.gaps)
        with_own, with_gaps = self.own @ robust.estimates, gaps @ robust.estimates
        pairs = (with_own, self.own), (with_gaps, gaps), (with_own, gaps)
        moments = [np.einsum("...jk,jk->...j", *pair) for pair in pairs]
        if not np.all((moments[0] > 0) | is_kept):
            raise NotApplicable("The robust variance of a coefficient in focus is not positive.")
        return [np.abs(moments[0]), *moments[1:]]


@dataclass(frozen=True, eq=False)
class Adaptive(Rule):
    r"""Move each coefficient that matters part of the way to its restricted estimate.

    Parameters
    ----------
    focus : str or list of str, optional
        The coefficients or terms. By default those given to ``fit``.
    restriction : restriction, optional
        By default the one given to ``fit``, else the other slopes are zero.
    method : {"soft", "optimal"}
        The best soft threshold, or the best rule of any shape, which gains a little more.
    max_risk : float, optional
        A cap on the mean squared error at any bias, over that of OLS, such as 1.2.

    Notes
    -----
    Whatever the bias of the restricted estimate, its risk is as near as can be to that of one who
    knew a bound on that bias (Armstrong, Kline and Sun, 2025). It does not dominate OLS. Each
    coefficient is adapted separately; the others then change so as to move the fit least.
    ``tuning`` holds the ``statistic`` of the gap between the two estimates, its correlation ``rho``
    with OLS, and the ``worst_risk`` and ``regret`` under a known covariance.
    """

    focus: Terms | None = None
    restriction: RestrictionLike = None
    method: str = "soft"
    max_risk: float | None = None

    def __post_init__(self) -> None:
        adaptation(0.5, self.method, self.max_risk)
        if isinstance(self.focus, Iterable) and not isinstance(self.focus, str):
            self._set(focus=tuple(self.focus))

    def _columns(self, design: Design) -> list[int]:
        columns = design.focus if self.focus is None else find_columns(self.focus, design.layout)
        if not columns:
            raise NotApplicable("Adaptive needs a focus: Adaptive('treat'), or fit(focus='treat').")
        if unknown := [design.names[c] for c in columns if not design.identified[c]]:
            raise NotApplicable(f"The data do not determine {listing(unknown)}, which is in focus.")
        return list(columns)

    def hypothesis(self, design: Design) -> Hypothesis:
        columns = tuple(self._columns(design))
        if self.restriction is None and design.restriction is None and columns != design.focus:
            return design.memo("adaptive", self, lambda: other_slopes_zero(design, columns))
        return design.hypothesis(self.restriction)

    def _geometry(self, design: Design) -> _Geometry:
        def build() -> _Geometry:
            return _Geometry.of(design, self.hypothesis(design), self._columns(design))

        return design.memo("adaptive geometry", self, build)

    def _pair(self, design: Design, outcome: Outcome) -> tuple[EstimatePair, FloatArray]:
        """Each focus coefficient's two estimates, and the standard error of OLS's."""
        hypothesis, geometry = self.hypothesis(design), self._geometry(design)
        hypothesis.require_slopes_and_noise(outcome)
        if (robust := outcome.robust) is None:
            moments = [np.multiply.outer(outcome.scale, one) for one in geometry.unit_moments]
        else:
            found = robust.memo("adaptive", geometry, lambda: geometry.robust_moments(robust))
            moments = [robust.per_draw(one) for one in found]
        gap = hypothesis.departure(outcome.scores) @ geometry.pulls.T
        pair = EstimatePair.from_gap(gap, *moments)
        return pair, np.broadcast_to(geometry.sizes * np.sqrt(moments[0]), gap.shape)

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        pair, errors = self._pair(design, outcome)
        rule = adaptation(np.broadcast_to(pair.rho, errors.shape), self.method, self.max_risk)
        shifts = errors * rule.shift(pair.statistic)
        params = outcome.params + shifts @ self._geometry(design).moves
        tuning = {"statistic": pair.statistic, "rho": rule.rho}
        if errors.ndim > 1:
            return Estimate(params, tuning)
        tuning |= {"worst_risk": rule.worst_risk, "regret": rule.regret}
        plain = {name: v.item() if v.size == 1 else v.tolist() for name, v in tuning.items()}
        return Estimate(params, plain)

    def inference(self, design: Design, outcome: Outcome, estimate: Estimate) -> Inference:
        (pair, errors), columns = self._pair(design, outcome), self._columns(design)
        usual = replace(cautious_inference(design, outcome, estimate.params), note=ADAPTIVE_NOTE)
        shared = {field.name: getattr(usual, field.name) for field in fields(usual)}
        return AdaptiveInference(
            **shared,
            columns=np.array(columns),
            rho=np.broadcast_to(pair.rho, errors.shape).copy(),
            errors=np.array(errors),
            error_df=None,
            method=self.method,
            max_risk=self.max_risk,
        )

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        tuning, columns = estimate.tuning, self._columns(design)
        kind = "Optimal shift" if self.method.lower() == "optimal" else "Soft threshold"
        kind += f", risk capped at {self.max_risk:g}" if self.max_risk else ""
        fixed, base = int(self.hypothesis(design).fixed[columns].sum()), design.base.label
        if fixed == len(columns):
            return f"Equals {base}: the restriction fixes the focus, so there is nothing to adapt."
        if len(columns) > 1:
            others = f" The {fixed} that the restriction fixes stay at {base}." if fixed else ""
            return f"{kind}, for each of {len(columns) - fixed} coefficients.{others}"
        return (
            f"{kind}. The restricted estimate is {abs(tuning['statistic']):.2f} std err of the gap "
            f"from {base}; the risk is at most {tuning['regret']:.2f} times an oracle's."
        )

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        base = design.base.label
        return Guarantee(f"No guarantee: it can be worse than {base}, by a bounded amount.")
