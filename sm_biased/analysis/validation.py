"""Cross-validation and the bootstrap of a fit."""

import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import ModelWarning

from ..core.rule import Rule
from ..fit.base import InferenceWarning
from ..fit.member import Member
from ..fit.regression import RegressionFit
from ..fit.saved import UnsavedRule
from ..inputs.error_model import ByRow
from ..inputs.sample import Sample
from ..resampling import bootstrap as resample
from ..resampling import cross_validation
from ..resampling.cross_validation import CrossValidation
from ..resampling.folds import FittedFolds
from ..resampling.refit import Refitter
from ..resampling.splits import IN_TIME, SPLITS, Pair, Splits, make_splits, read_splits
from ..utility.arrays import FloatArray, IntArray
from ..utility.checks import NotApplicable, check_count, choose
from .validation_plans import Plan, plans

NEARLY_ALL = 0.95  # A default split must score this share of the rows, or the next is tried.


@runtime_checkable
class Splitter(Protocol):
    """One of scikit-learn's, such as ``KFold``."""

    def split(self, X: FloatArray, y: FloatArray, groups: IntArray | None, /) -> Iterable[Pair]: ...


Folds: TypeAlias = int | Splitter | Iterable[Pair]


class _Attempt(NamedTuple):
    """One way to split the rows, and how many predictions it ``scored``."""

    plan: Plan
    splits: Splits
    refitter: Refitter
    fitted: FittedFolds
    scored: int


def cross_validate(
    fit: RegressionFit,
    members: Mapping[str, Member],
    folds: Folds,
    split: str | None,
    groups: ByRow,
    time: ByRow,
    initial: float,
    gap: int | None,
    window: int | None,
    seed: int | np.random.Generator,
) -> CrossValidation:
    """Choose the folds, and score each estimator on the rows that they hold out."""
    fit, rules = fit.repeated, runnable_rules(fit, members)
    sample = fit.require_sample("Cross-validation")
    rows, count = sample.rows, len(sample.rows)
    if rows.sigma_root is not None:
        raise NotApplicable(
            "A full sigma makes the held-out errors correlated with the training rows, so "
            "their squares would not measure out-of-sample error. Compare with risk() instead."
        )
    kind = _named_kind(folds, split, window)
    if window is not None and kind != "rolling":
        raise ValueError(f"A window is for split='rolling'; got {kind!r}.")
    attempts: list[_Attempt] = []
    for plan in plans(fit, sample, kind, groups, time, gap is not None):
        if gap is not None and plan.kind not in IN_TIME:
            raise ValueError(f"gap is for the splits in time; got {plan.kind!r}.")
        if kind == "listed" and isinstance(folds, Splitter):
            splits = read_splits(folds.split(rows.exog, rows.endog, plan.steps), count)
        elif kind == "listed" and isinstance(folds, Iterable):
            splits = read_splits(folds, count)
        else:
            apart = plan.gap if gap is None else gap
            splits = make_splits(plan.kind, folds, count, plan.steps, initial, apart, window, seed)
        refitter = Refitter(rules)
        fitted = FittedFolds.fit(fit.design, rows, fit.covariance, refitter, splits)
        attempts.append(_Attempt(plan, splits, refitter, fitted, sum(map(len, fitted.scored))))
        if attempts[-1].scored >= NEARLY_ALL * count:
            break
    if not (most := max(attempt.scored for attempt in attempts)):
        raise ValueError(
            "OLS can predict no held-out row from its training rows: there are too few of them, "
            "or each fold holds out whole levels of a factor. Use more folds, or split='shuffled'."
        )
    plan, splits, refitter, fitted, _ = next(a for a in attempts if a.scored >= NEARLY_ALL * most)
    table = cross_validation.score(fit.design, fitted, list(rules), splits, plan.dependence)
    table.attrs = {"split": plan.kind, "folds_as_ols": {n: refitter.failures[n] for n in rules}}
    table._predict = partial(_predictions, fit, sample, fitted, list(rules))
    _warn_of_failures(refitter, f"{len(splits.held_out)} folds")
    if (left_out := table["left_out"].iloc[0]) > (1 - NEARLY_ALL) * splits.distinct_rows:
        warnings.warn(
            f"{left_out} of {splits.distinct_rows} held-out rows are not scored, because their "
            "training rows cannot predict them, as when those lack their level of a factor.",
            ModelWarning,
            stacklevel=4,
        )
    return table


def _named_kind(folds: Folds, split: str | None, window: int | None) -> str | None:
    """The kind of split that the arguments ask for, if any."""
    if isinstance(folds, Splitter | Iterable) and not isinstance(folds, str):
        if split is not None:
            raise ValueError(f"Give a splitter or split={split!r}, not both.")
        return "listed"
    if split is not None:
        return choose("split", split, SPLITS)
    return None if window is None else "rolling"


def _predictions(
    fit: RegressionFit, sample: Sample, fitted: FittedFolds, names: list[str]
) -> pd.DataFrame:
    rows, effects = sample.rows, fit.stats.effects
    response = rows.endog + (effects.within.effects.of_response(rows.codes) if effects else 0.0)
    predicted = cross_validation.predict(fitted, response, len(names))
    return pd.DataFrame(predicted, sample.selection.labels, names, copy=False)


def bootstrap(
    fit: RegressionFit,
    members: Mapping[str, Member],
    draws: int,
    method: str | None,
    seed: int | np.random.Generator,
) -> resample.Bootstrap:
    """Check the options, and run each estimator on resampled data."""
    fit, refitter = fit.repeated, Refitter(runnable_rules(fit, members))
    room = resample.MAX_KEPT_CELLS // (len(refitter.rules) * len(fit.design.names))
    count = check_count("draws", draws, 2, min(resample.MAX_DRAWS, room))
    usual = "wild" if fit.covariance.is_robust else "residual"
    method = usual if method is None else choose("method", method, resample.METHODS)
    rows, rng = fit.require_sample("The bootstrap").rows, np.random.default_rng(seed)
    rows.verify()
    resample.check_method(method, rows, fit.covariance)
    found = resample.bootstrap(fit.design, rows, fit.covariance, refitter, method, count, rng)
    warnings.warn(resample.SPREAD_NOTE, InferenceWarning, stacklevel=4)
    _warn_of_failures(refitter, f"{count} draws")
    return found


def runnable_rules(fit: RegressionFit, members: Mapping[str, Member]) -> dict[str, Rule]:
    """The members' rules, unless one is the user's own and was lost in saving."""
    for member in members.values():
        if isinstance(member.rule, UnsavedRule):  # It raises, and says why.
            member.rule.apply(fit.design, fit.outcome)
    return {name: member.rule for name, member in members.items()}


def _warn_of_failures(refitter: Refitter, total: str) -> None:
    for name, count in refitter.failures.items():
        warnings.warn(
            f"{name!r} could not apply in {count} of {total}, and equals OLS there. "
            + refitter.reasons[name],
            ModelWarning,
            stacklevel=5,
        )
