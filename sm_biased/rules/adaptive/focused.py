"""The adaptive estimator as a rule, for the coefficients in focus."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace

import numpy as np

from ...core.design import Design
from ...core.hypothesis import Hypothesis, other_slopes_zero
from ...core.inference import Inference, cautious_inference
from ...core.outcome import Outcome
from ...core.rule import Estimate, Guarantee, Rule
from ...restrictions.restriction import RestrictionLike
from ...restrictions.selecting import Terms, find_columns
from ...utility.arrays import FloatArray, divide, lengths
from ...utility.checks import NotApplicable, listing
from .adaptation import adaptation
from .estimate_pair import EstimatePair
from .focus_inference import ADAPTIVE_NOTE, AdaptiveInference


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

    def _pair(self, design: Design, outcome: Outcome) -> tuple[EstimatePair, FloatArray]:
        """Each focus coefficient's two estimates, and the standard error of OLS's."""
        hypothesis, loadings = self.hypothesis(design), design.root[self._columns(design)]
        hypothesis.require_slopes_and_noise(outcome)
        sizes = lengths(loadings, axis=1)
        own = loadings / sizes[:, None]
        # A restricted value without error leaves no bound on regret, so that coefficient stays OLS.
        pulled = -(own @ hypothesis.basis) * ~hypothesis.fixed[self._columns(design), None]
        axes = np.stack([own, pulled @ hypothesis.basis.T], axis=1)
        if (robust := outcome.robust) is None:
            moments = np.multiply.outer(outcome.scale, axes @ axes.swapaxes(1, 2))
        else:
            for axis in axes.reshape(-1, design.rank, 1):
                robust.require_informative(
                    divide(axis, lengths(axis), 0.0) * (lengths(axis) > 1e-7)
                )
            moments = robust.per_draw(
                axes @ robust.estimates[..., None, :, :] @ axes.swapaxes(1, 2)
            )
        variance, gap = moments[..., 0, 0], hypothesis.departure(outcome.scores) @ pulled.T
        if not np.all(variance > 0):
            raise NotApplicable("The robust variance of a coefficient in focus is not positive.")
        pair = EstimatePair.from_gap(gap, variance, moments[..., 1, 1], moments[..., 0, 1])
        return pair, np.broadcast_to(sizes * np.sqrt(variance), gap.shape)

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        (pair, errors), loadings = self._pair(design, outcome), design.root[self._columns(design)]
        rule = adaptation(np.broadcast_to(pair.rho, errors.shape), self.method, self.max_risk)
        sizes = lengths(loadings, axis=1)
        steps = (errors / sizes * rule.shift(pair.statistic)) @ np.linalg.pinv(loadings.T / sizes)
        tuning = {"statistic": pair.statistic, "rho": rule.rho}
        if errors.ndim > 1:
            return Estimate(outcome.params + steps @ design.root.T, tuning)
        tuning |= {"worst_risk": rule.worst_risk, "regret": rule.regret}
        plain = {name: v.item() if v.size == 1 else v.tolist() for name, v in tuning.items()}
        return Estimate(outcome.params + steps @ design.root.T, plain)

    def inference(self, design: Design, outcome: Outcome, estimate: Estimate) -> Inference:
        (pair, errors), columns = self._pair(design, outcome), self._columns(design)
        df = np.full(len(columns), float(outcome.df_interval))
        if outcome.robust is not None:
            # A robust variance is biased down and noisy. As CR2 does, remove the bias and use
            # Satterthwaite's degrees of freedom.
            calibration, axes = outcome.robust.calibration, design.root[columns]
            axes = axes / lengths(axes, axis=1)[:, None]
            own = calibration.contrast_df(axes)
            df = np.minimum(df, calibration.effective_df(axes) if own is None else own)
            if calibration.expectation is not None:
                errors = errors / np.sqrt(np.sum(axes @ calibration.expectation * axes, axis=1))
        usual = replace(cautious_inference(design, outcome, estimate.params), note=ADAPTIVE_NOTE)
        shared = {field.name: getattr(usual, field.name) for field in fields(usual)}
        return AdaptiveInference(
            **shared,
            columns=np.array(columns),
            rho=np.broadcast_to(pair.rho, errors.shape).copy(),
            errors=np.array(errors),
            error_df=df,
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
