"""The risk of a fit's estimators, against the noncentrality of a restriction."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.loss import LossLike, loss_of_columns, resolve_loss
from ..core.rule import Guarantee
from ..fit.base import Fit
from ..fit.member import Member
from ..restrictions.selecting import find_columns
from ..risk.curves import Curve, RuleRisk
from ..risk.quick import QuickRisk, is_too_slow
from ..risk.rays import MAX_NONCENTRALITY, Ray, grid
from ..risk.worst import risk_range, worst_case
from ..utility.arrays import FloatArray, divide, lengths
from ..utility.checks import (
    NeedsRows,
    NotApplicable,
    check_flag,
    check_level,
    listing,
)
from .pretest_risk import checked_risk, least_risks
from .risk_setting import (
    RiskSetting,
    check_simulation,
    common_hypothesis,
    common_setting,
    each_estimator,
    method_label,
    own_hypothesis,
    risk_assumption,
    risk_outcome,
)

GRID_POINTS, MAX_POINTS = 51, 10_000
UNAVAILABLE = "unavailable"


def summary_risk(
    fit: Fit, members: Mapping[str, Member], alpha: float
) -> dict[str, tuple[QuickRisk | None, RiskSetting]]:
    """The figures for the summary, each against the rule's own restriction; None if too slow.

    OLS is left out, as is any estimator that fell back to it or cannot be run again.
    """
    common, loss = common_hypothesis(fit, members), resolve_loss(fit.design, "prediction")
    found, setting_of = {}, cache(partial(RiskSetting.of, fit))
    for name, member in members.items():
        with suppress(NotApplicable, NeedsRows):
            if member.rule.is_base:
                continue
            setting = setting_of(own_hypothesis(member) or common)
            if not math.isnan(setting.evidence.estimate):
                risk = RuleRisk(setting.experiment, member.rule, loss)
                quick = checked_risk(risk, setting, alpha)
                if quick and fit.has_unknown_variances:  # They could swamp any gain.
                    quick = replace(quick, cautious=max(quick.cautious, 1.0))
                found[name] = quick, setting
    return found


class FocusRisk(NamedTuple):
    """An estimator's relative risk for the focus; NaN where it cannot be found."""

    if_true: float = math.nan
    estimated: float = math.nan
    worst: float = math.nan


def focus_risks(fit: Fit, members: Mapping[str, Member]) -> dict[str, FocusRisk]:
    """Each estimator's risk if the restriction is true, at its estimated bias, and at worst."""
    common, loss = common_hypothesis(fit, members), resolve_loss(fit.design, None)
    setting_of = cache(partial(RiskSetting.of, fit))
    # Without the variance of OLS, nothing is known to be relative to it.
    is_withheld = np.isnan(fit.degrees[list(fit.design.focus)]).any()

    def figures(member: Member) -> FocusRisk:
        if member.rule.is_base:
            return FocusRisk(1.0, 1.0, 1.0)
        if is_withheld:
            return FocusRisk()
        try:
            setting = setting_of(own_hypothesis(member) or common)
            # Under a robust covariance even the rules that jump, and so vary most, are simulated.
            draws = setting.experiment.default_draws(member.rule)
            draws = draws // 2 if setting.experiment.is_classical else draws
            risk = RuleRisk(setting.experiment, member.rule, loss, draws)
            if is_too_slow(risk, setting.ray.at(1.0)):
                return FocusRisk()
            estimate = setting.evidence.estimate
            if_true, estimated = risk.along(setting.ray, np.nan_to_num([0, estimate])).risk
            estimated = max(estimated, least_risks(risk, fit.alpha)[0])
            worst = max(worst_case(risk, member.guarantee)[0], if_true, estimated, 1.0)
        except (NotApplicable, NeedsRows):
            return FocusRisk()
        return FocusRisk(if_true, math.nan if math.isnan(estimate) else estimated, worst)

    memo = partial(fit.design.memo, "focus risk")
    return {name: memo(member, partial(figures, member)) for name, member in members.items()}


def risk_curve(
    fit: Fit,
    members: Mapping[str, Member],
    noncentrality: ArrayLike | None = None,
    loss: LossLike | None = None,
    *,
    detail: bool = False,
    draws: int | None = None,
    seed: int = 0,
    errors: str = "observed",
) -> pd.DataFrame:
    """Each estimator's risk relative to OLS, against the noncentrality of the restriction."""
    check_flag("detail", detail)
    setting = common_setting(fit, members, errors)
    ray, points = setting.ray, _points(noncentrality, setting)
    missing = Curve(points * np.nan, points * np.nan, UNAVAILABLE)
    risk_of = _risks(fit, setting, loss, draws, seed)
    curves = each_estimator(members, lambda member: risk_of(member).along(ray, points), missing)
    curves = {name: replace(c, method=method_label(fit, c.method)) for name, c in curves.items()}
    index = pd.Index(points, name="noncentrality")
    if detail:
        parts = {name: pd.DataFrame(vars(curve), index) for name, curve in curves.items()}
        return _with_attrs(fit, pd.concat(parts, names=["estimator"]).reset_index(), loss, errors)
    return _with_attrs(
        fit,
        pd.DataFrame({name: curve.risk for name, curve in curves.items()}, index),
        loss,
        errors,
        restriction=list(ray.hypothesis.labels),
        method={name: curve.method for name, curve in curves.items()},
        std_err={name: curve.std_err.tolist() for name, curve in curves.items()},
    )


def risk_band(
    fit: Fit,
    members: Mapping[str, Member],
    noncentrality: ArrayLike | None = None,
    loss: LossLike | None = None,
    *,
    draws: int | None = None,
    seed: int = 0,
    errors: str = "observed",
) -> pd.DataFrame:
    """The best and the worst of `risk_curve` over the directions of departure."""
    setting = common_setting(fit, members, errors)
    hypothesis, points = setting.ray.hypothesis, _points(noncentrality, setting)
    missing = np.full((2, len(points)), np.nan), UNAVAILABLE
    risk_of = _risks(fit, setting, loss, draws, seed)
    bands = each_estimator(members, lambda one: risk_of(one).band(hypothesis, points), missing)
    columns = {
        (side, name): band[row]
        for row, side in enumerate(["best", "worst"])
        for name, (band, _) in bands.items()
    }
    table = pd.DataFrame(columns, pd.Index(points, name="noncentrality"))
    methods = {name: method_label(fit, method) for name, (_, method) in bands.items()}
    return _with_attrs(fit, table, loss, errors, method=methods)


def risk(
    fit: Fit,
    members: Mapping[str, Member],
    loss: LossLike | None,
    *,
    alpha: float,
    draws: int | None,
    seed: int,
    errors: str,
) -> pd.DataFrame:
    """What each estimator is likely to gain on OLS, and what it could lose."""
    common, alpha = common_setting(fit, members, errors), check_level(alpha)
    is_observed = risk_outcome(fit, errors) is not fit.outcome
    guarantees = {
        member: member.guarantee if is_observed or fit.design.focus else member.findings.guarantee
        for member in members.values()
    }

    def row(member: Member) -> dict[str, object]:
        own = own_hypothesis(member)
        is_other = own is not common.ray.hypothesis
        setting = RiskSetting.of(fit, own, errors) if own and is_other else common
        of_rule = _risks(fit, setting, loss, draws, seed)(member)
        return _risk_row(fit, of_rule, setting, guarantees[member], alpha)

    missing: dict[str, object] = {"method": UNAVAILABLE}
    rows = each_estimator(members, row, missing)
    table = pd.DataFrame(list(rows.values()), pd.Index(rows, name="estimator"))
    table["guarantee"] = [guarantee.text for guarantee in guarantees.values()]
    estimate, interval = common.evidence.estimate, common.evidence.interval(alpha)
    return _with_attrs(fit, table, loss, errors, noncentrality=estimate, interval=interval)


def _risk_row(
    fit: Fit, risk: RuleRisk, setting: RiskSetting, guarantee: Guarantee, alpha: float
) -> dict[str, object]:
    ray, estimate = setting.ray, setting.evidence.estimate
    is_known = not math.isnan(estimate)
    point = risk.along(ray, np.nan_to_num([estimate]))
    lower, upper = risk_range(risk, ray, *setting.evidence.interval(alpha))
    if is_known and not risk.scalar and not risk.rule.is_base:
        quick = checked_risk(risk, setting, alpha)
        upper = max(upper, quick.cautious if quick else upper)
    worst, kind = worst_case(risk, guarantee)
    unbiased = None
    if setting.experiment.is_classical:
        unbiased = risk.rule.risk_estimate(fit.design, fit.outcome, risk.loss)
    return {
        "risk": max(point.risk[0], least_risks(risk, alpha)[0]) if is_known else np.nan,
        "lower": lower,
        "upper": upper,
        "worst": max(worst, upper, point.risk[0]) if kind == "found" else worst,
        "worst_is": method_label(fit, kind),
        "unbiased": np.nan if unbiased is None else unbiased / np.sum(risk.loss.root**2),
        "method": method_label(fit, point.method),
        "std_err": point.std_err[0] if is_known else np.nan,
        "noncentrality": estimate,
    }


def risk_by_bias(
    fit: Fit, members: Mapping[str, Member], term: str | None, bias: ArrayLike | None = None
) -> pd.DataFrame:
    """Each estimator's relative risk for one coefficient, against the restricted one's bias."""
    design, outcome = fit.design, fit.outcome
    columns = design.focus if term is None else find_columns(term, design.layout)
    if len(columns) != 1:
        names = listing(design.names[column] for column in columns) or "none"
        raise ValueError(f"The bias is that of one coefficient; got {names}. Name one as term=.")
    setting, loss = common_setting(fit, members, "observed"), loss_of_columns(design, columns)
    experiment, hypothesis = setting.experiment, setting.ray.hypothesis
    # How far each restricted direction moves the coefficient.
    pull = loss.root[0] @ hypothesis.basis
    if lengths(pull) <= 1e-10 * lengths(loss.root[0]):
        raise NotApplicable(f"The restriction does not move {design.names[columns[0]]} at all.")
    axis, gap = hypothesis.basis @ pull, float(hypothesis.departure(outcome.scores) @ pull)
    ray = Ray.towards(experiment, hypothesis, np.copysign(1, gap) * pull)
    biases = np.linspace(0, 8, 41) if bias is None else np.abs(np.atleast_1d(bias)).astype(float)
    gap_error = lengths(experiment.with_covariance(axis))
    points = divide(biases * gap_error, lengths(ray.step) * lengths(pull), 0.0) ** 2 / 2
    curves = each_estimator(
        members,
        lambda member: RuleRisk(experiment, member.rule, loss).along(ray, points).risk,
        points * np.nan,
    )
    table = pd.DataFrame(curves, pd.Index(biases, name="bias"))
    # The observed gap is measured as the adaptive rule measures it.
    seen = outcome.scale * (pull @ pull) if outcome.robust is None else axis @ outcome.meat @ axis
    table.attrs["observed"] = abs(gap) / float(np.sqrt(seen))
    return table


def _risks(
    fit: Fit, setting: RiskSetting, loss: LossLike | None, draws: int | None, seed: int
) -> Callable[[Member], RuleRisk]:
    resolved, options = resolve_loss(fit.design, loss), check_simulation(draws, seed)
    setting.experiment.ols_risk(resolved)  # Refuses a loss under which OLS makes no error.
    return lambda member: RuleRisk(setting.experiment, member.rule, resolved, *options)


def _with_attrs(
    fit: Fit, table: pd.DataFrame, loss: LossLike | None, errors: str, **notes: object
) -> pd.DataFrame:
    label = resolve_loss(fit.design, loss).label
    table.attrs = {"loss": label, "assumption": risk_assumption(fit, errors), **notes}
    return table


def _points(given: ArrayLike | None, setting: RiskSetting) -> FloatArray:
    if given is None:
        rank = setting.ray.hypothesis.rank
        top = max(1.25 * setting.evidence.interval(0.05)[1], 2 * rank + 10)
        return grid(rank, 0, top, GRID_POINTS)
    points = np.atleast_1d(given)
    valid = points.dtype.kind in "iuf" and points.ndim == 1 and 0 < len(points) <= MAX_POINTS
    if not (valid and np.all((points >= 0) & (points <= MAX_NONCENTRALITY))):
        raise ValueError(
            f"noncentrality must be 1 to {MAX_POINTS:,} numbers from 0 to "
            f"{MAX_NONCENTRALITY:g}; got {points}. Name a loss as loss=."
        )
    return points.astype(float)
