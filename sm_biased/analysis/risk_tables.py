"""The risk of a fit's estimators, against the noncentrality of a restriction."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.loss import LossLike, resolve_loss
from ..fit.base import Fit
from ..fit.member import BaseResults, Member
from ..risk.curves import Curve, RuleRisk
from ..risk.quick import QuickRisk, quick_risk
from ..risk.rays import MAX_NONCENTRALITY, grid
from ..risk.worst import risk_range, worst_case
from ..utility.arrays import FloatArray
from ..utility.checks import (
    NeedsRows,
    NotApplicable,
    check_flag,
    check_level,
)
from .risk_setting import (
    RiskSetting,
    check_simulation,
    common_hypothesis,
    common_setting,
    each_estimator,
    own_hypothesis,
    risk_outcome,
    with_attrs,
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
                quick = quick_risk(risk, setting.ray, setting.evidence, alpha)
                if quick and fit.has_unknown_variances:  # They could swamp any gain.
                    quick = replace(quick, cautious=max(quick.cautious, 1.0))
                found[name] = quick, setting
    return found


def risk_curve(
    results: BaseResults[Fit],
    noncentrality: ArrayLike | None = None,
    loss: LossLike | None = None,
    *,
    detail: bool = False,
    draws: int | None = None,
    seed: int = 0,
    errors: str = "observed",
) -> pd.DataFrame:
    """Each estimator's risk relative to OLS, against the noncentrality of the restriction.

    The true coefficients leave the restricted estimate in the direction of the OLS estimate,
    and the error variance is at its estimate. All the curves share one restriction, which
    ``attrs`` names: the fit's, or if it was given none, one that the rules have in common.

    Parameters
    ----------
    noncentrality : float or array_like, optional
        Judge and Bock's, which is half of scipy's. By default 51 points from zero to beyond
        its 95% interval.
    loss : {"prediction", "coefficients", "standardized"}, names or matrix, optional
        Names mean the sum of those coefficients' squared errors. By default the fit's focus, and
        without one prediction loss.
    detail : bool
        Give a row for each estimator and point, with ``risk``, ``std_err`` and ``method``.
    draws : int, optional
        For rules without a formula: 100 to 10,000,000. By default up to 20,000, fewer on wide
        designs, and 256 for a costly rule.
    seed : int
    errors : {"observed", "classical"}
        Whether to allow for unequal variances or correlation that the residuals of a fit
        without ``cov_type`` show, as the summary does, or to take the textbook's errors.

    Returns
    -------
    DataFrame
        A column for each estimator. ``attrs`` holds each one's ``method`` (``"exact"`` or
        ``"simulated"``) and ``std_err``, and the ``assumption`` behind the figures.

    Raises
    ------
    NotApplicable
        If the noncentrality cannot be estimated: there is no slope, the fit is perfect, or a robust
        covariance says nothing about a restricted effect.
    ValueError
        If the loss cannot be read, or an option is out of range.

    Warns
    -----
    ModelWarning
        If an estimator cannot be run again. Its risk is then NaN.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.BiasedRegression(data.endog, sm.add_constant(data.exog)).fit()
    >>> result.risk_curve([0, 5])["stein"].round(2).tolist()
    [0.68, 0.97]
    """
    check_flag("detail", detail)
    setting = common_setting(results, errors)
    ray, points = setting.ray, _points(noncentrality, setting)
    missing = Curve(points * np.nan, points * np.nan, UNAVAILABLE)
    risk_of = _risks(results, setting, loss, draws, seed)
    curves = each_estimator(results, lambda member: risk_of(member).along(ray, points), missing)
    index = pd.Index(points, name="noncentrality")
    if detail:
        parts = {name: pd.DataFrame(vars(curve), index) for name, curve in curves.items()}
        return with_attrs(
            results, pd.concat(parts, names=["estimator"]).reset_index(), loss, errors
        )
    return with_attrs(
        results,
        pd.DataFrame({name: curve.risk for name, curve in curves.items()}, index),
        loss,
        errors,
        restriction=list(ray.hypothesis.labels),
        method={name: curve.method for name, curve in curves.items()},
        std_err={name: curve.std_err.tolist() for name, curve in curves.items()},
    )


def risk_band(
    results: BaseResults[Fit],
    noncentrality: ArrayLike | None = None,
    loss: LossLike | None = None,
    *,
    draws: int | None = None,
    seed: int = 0,
    errors: str = "observed",
) -> pd.DataFrame:
    """The best and the worst of `risk_curve` over the directions of departure.

    The arguments are those of `risk_curve`.

    Returns
    -------
    DataFrame
        ``band["best"]`` and ``band["worst"]`` are each shaped like the curve. ``attrs["method"]``
        is ``"exact"`` for a rule that shrinks towards the fit's restriction by one factor. For any
        other it is ``"searched, exact"`` or ``"searched, simulated"``: the band then spans the
        estimated direction and a few principal axes, both ways, and the true one may be wider.

    Raises
    ------
    NotApplicable, ValueError
        As for `risk_curve`.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.SteinRegression(data.endog, sm.add_constant(data.exog)).fit()
    >>> result.risk_band(5, "standardized").xs("stein", axis=1, level=1).round(2).values.tolist()
    [[0.88, 1.09]]
    """
    setting = common_setting(results, errors)
    hypothesis, points = setting.ray.hypothesis, _points(noncentrality, setting)
    missing = np.full((2, len(points)), np.nan), UNAVAILABLE
    risk_of = _risks(results, setting, loss, draws, seed)
    bands = each_estimator(
        results, lambda member: risk_of(member).band(hypothesis, points), missing
    )
    columns = {
        (side, name): band[row]
        for row, side in enumerate(["best", "worst"])
        for name, (band, _) in bands.items()
    }
    table = pd.DataFrame(columns, pd.Index(points, name="noncentrality"))
    return with_attrs(
        results, table, loss, errors, method={name: how for name, (_, how) in bands.items()}
    )


def risk(
    results: BaseResults[Fit],
    loss: LossLike | None = None,
    *,
    alpha: float = 0.05,
    draws: int | None = None,
    seed: int = 0,
    errors: str = "observed",
) -> pd.DataFrame:
    """What each estimator is likely to gain on OLS, and what it could lose.

    The arguments are those of `risk_curve`; ``alpha`` sets the noncentrality's interval.

    Returns
    -------
    DataFrame
        A row for each estimator. All risks are relative to OLS.

        - ``risk``, ``std_err``, ``method``: at the estimated ``noncentrality``, which is that
          of the rule's own restriction if it has one.
        - ``lower``, ``upper``: its least and greatest value across the interval. ``upper`` also
          allows for the uncertain direction of the truth, where that matters.
        - ``worst``: the greatest risk at any coefficients. ``worst_is`` says ``"exact"``,
          ``"unbounded"``, ``"guaranteed"`` (a proved bound), or ``"found"`` (by a search, so
          the true worst case may be higher).
        - ``unbiased``: Stein's (1981) estimate, which is noisy and can be negative. NaN where
          none is valid, as for a pre-test or under a robust covariance.
        - ``guarantee``: what is proved about the rule, and under which loss.

    Raises
    ------
    NotApplicable, ValueError
        As for `risk_curve`.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.PretestRegression(data.endog, sm.add_constant(data.exog)).fit()
    >>> result.risk()["worst"].round(2).to_dict()
    {'ols': 1.0, 'pretest': 1.64}
    """
    fit, common, alpha = results._fit, common_setting(results, errors), check_level(alpha)
    _risks(results, common, loss, draws, seed)

    is_observed = risk_outcome(fit, errors) is not fit.outcome
    guarantees = {
        member: member.guarantee if is_observed or fit.design.focus else member.findings.guarantee
        for member in results._members.values()
    }

    def row(member: Member) -> dict[str, object]:
        own = own_hypothesis(member)
        setting = RiskSetting.of(fit, own, errors) if own else common
        of_rule, ray = _risks(results, setting, loss, draws, seed)(member), setting.ray
        estimate = setting.evidence.estimate
        point = of_rule.along(ray, np.nan_to_num([estimate]))
        known = math.nan if math.isnan(estimate) else 1.0
        lower, upper = risk_range(of_rule, ray, *setting.evidence.interval(alpha))
        if not of_rule.scalar and not member.rule.is_base and known == 1:
            quick = quick_risk(of_rule, ray, setting.evidence, alpha)
            upper = max(upper, quick.cautious if quick else upper)
        worst, kind = worst_case(of_rule, guarantees[member])
        unbiased = None
        if setting.experiment.is_classical:
            unbiased = member.rule.risk_estimate(fit.design, fit.outcome, of_rule.loss)
        return {
            "risk": known * point.risk[0],
            "lower": lower,
            "upper": upper,
            "worst": max(worst, upper, point.risk[0]) if kind == "found" else worst,
            "worst_is": kind,
            "unbiased": np.nan if unbiased is None else unbiased / np.sum(of_rule.loss.root**2),
            "method": point.method,
            "std_err": known * point.std_err[0],
            "noncentrality": estimate,
        }

    missing: dict[str, object] = {"method": UNAVAILABLE}
    rows = each_estimator(results, row, missing)
    table = pd.DataFrame(list(rows.values()), pd.Index(rows, name="estimator"))
    table["guarantee"] = [guarantee.text for guarantee in guarantees.values()]
    estimate, interval = common.evidence.estimate, common.evidence.interval(alpha)
    return with_attrs(results, table, loss, errors, noncentrality=estimate, interval=interval)


def _risks(
    results: BaseResults[Fit],
    setting: RiskSetting,
    loss: LossLike | None,
    draws: int | None,
    seed: int,
) -> Callable[[Member], RuleRisk]:
    resolved, options = resolve_loss(results._fit.design, loss), check_simulation(draws, seed)
    setting.experiment.ols_risk(resolved)
    return lambda member: RuleRisk(setting.experiment, member.rule, resolved, *options)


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
