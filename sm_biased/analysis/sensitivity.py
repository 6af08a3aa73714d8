"""How estimates and decisions move with the test level and the HAC lag."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.rule import Rule, is_built_in
from ..covariance.options import CovarianceOptions
from ..fit.member import Member
from ..fit.regression import RegressionFit
from ..utility.checks import NeedsRows, NotApplicable, check_count, check_level, no_rows
from .f_tests import FTest
from .validation import runnable_rules

DECISION = ("fvalue", "critical", "rejected", "weight")
MAX_SETTINGS = 1_000


def sensitivity(
    fit: RegressionFit,
    members: Mapping[str, Member],
    alpha: ArrayLike | None,
    maxlags: ArrayLike | None,
) -> pd.DataFrame:
    """Run each estimator again at each level and lag."""
    rules = runnable_rules(fit, members)
    own = {rule.alpha for rule in rules.values() if _has_level(rule)}  # type: ignore[attr-defined]
    usual = sorted({0.01, 0.05, 0.1, 0.25, fit.alpha, *own})
    levels = usual if alpha is None else _values("alpha", alpha)
    levels = [check_level(level) for level in levels]
    rows: dict[str, dict[tuple[Any, ...], list[Any]]] = {name: {} for name in rules}
    for refit in _refits(fit, maxlags):
        for name, rule in rules.items():
            member = None
            for level in levels:
                if member is None or _has_level(rule):
                    member = Member.run(refit, _at_level(rule, level))
                decision = _own_test(refit, level) if name == "ols" else member.estimate.tuning
                errors = np.where(fit.design.identified, member.inference.standard_errors(), np.nan)
                rows[name][name, refit.covariance.maxlags, level] = [
                    *(_scalar(decision.get(key)) for key in DECISION),
                    *member.estimate.params,
                    *errors,
                ]
    found = {key: row for block in rows.values() for key, row in block.items()}
    columns = [("decision", key) for key in DECISION]
    columns += [(part, name) for part in ("params", "bse") for name in fit.design.names]
    table = pd.DataFrame(
        list(found.values()),
        pd.MultiIndex.from_tuples(found, names=["estimator", "maxlags", "alpha"]),
        pd.MultiIndex.from_tuples(columns),
    ).astype({("decision", "rejected"): "boolean"})
    return table if refit.covariance.is_serial else table.droplevel("maxlags")


def _values(name: str, given: object) -> list[Any]:
    values = np.ravel(np.asarray(given, dtype=object)).tolist()
    if not 0 < len(values) <= MAX_SETTINGS:
        raise ValueError(f"{name} needs from 1 to {MAX_SETTINGS:,} values; got {len(values):,}.")
    return values


def _refits(fit: RegressionFit, maxlags: ArrayLike | None) -> Iterator[RegressionFit]:
    old = fit.covariance
    if maxlags is None:
        if not old.is_serial or fit.sample is None:
            yield fit
            return
        longest = min(max(2 * old.maxlags, 2), fit.stats.nobs - 1)
        maxlags = sorted({0, old.maxlags // 2, old.maxlags, longest})
    if fit.sample is None:
        raise NeedsRows(no_rows("Another number of lags"))
    if old.ways == 2:
        raise NotApplicable("Two-way clusters have no lags. Fit with cov_type='hac-groupsum'.")
    if not old.is_serial:
        grouped = fit.sample.groups is not None
        options = CovarianceOptions.read("HAC", None, old.use_t, grouped, old.calibrate)
        old = options.placed(fit.sample)
    for given in _values("maxlags", maxlags):
        lags = check_count("maxlags", given, 0, fit.stats.nobs - 1)
        covariance = dataclasses.replace(old, maxlags=lags)
        outcome = covariance.applied(fit.design, fit.design.observed, fit.sample.rows)
        yield dataclasses.replace(fit, covariance=covariance, outcome=outcome)


def _has_level(rule: Rule) -> bool:
    """Whether the rule has a test level. In a user's own rule, alpha could be a penalty."""
    return is_built_in(rule) and isinstance(getattr(rule, "alpha", None), float)


def _at_level(rule: Any, level: float) -> Rule:
    return dataclasses.replace(rule, alpha=level) if _has_level(rule) else rule


def _own_test(fit: RegressionFit, level: float) -> dict[str, Any]:
    """The test of the fit's restriction, which the OLS rows show."""
    try:
        test = FTest(fit)
    except NotApplicable:
        return {"weight": 1.0}
    critical = test.reference.critical(level)
    return dict(zip(DECISION, (test.fvalue, critical, test.fvalue > critical, 1.0)))


def _scalar(value: object) -> float:
    array = np.asarray(value)
    return float(array) if array.ndim == 0 and array.dtype.kind in "biuf" else np.nan
