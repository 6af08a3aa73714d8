"""Cross-validation and the bootstrap of a fit."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import ModelWarning

from ..core.rows import Rows
from ..core.rule import Rule
from ..covariance.base import Covariance
from ..covariance.clustered import Clustered
from ..covariance.residual_check import serial_covariance
from ..fit.base import InferenceWarning
from ..fit.member import Member
from ..fit.regression import RegressionFit
from ..fit.saved import UnsavedRule
from ..inputs.error_model import ByRow, cluster_codes, read_groups
from ..inputs.time_steps import read_time
from ..resampling import bootstrap as resample
from ..resampling import cross_validation
from ..resampling.cross_validation import CrossValidation
from ..resampling.refit import Refitter
from ..resampling.splits import IN_TIME, SPLITS, Pair, make_splits, read_splits
from ..utility.arrays import FloatArray, IntArray
from ..utility.checks import NotApplicable, check_count, choose


@runtime_checkable
class Splitter(Protocol):
    """One of scikit-learn's, such as ``KFold``."""

    def split(self, X: FloatArray, y: FloatArray, groups: IntArray | None, /) -> Iterable[Pair]: ...


def cross_validate(
    fit: RegressionFit,
    members: Mapping[str, Member],
    folds: int | Splitter | Iterable[Pair],
    split: str | None,
    groups: ByRow,
    time: ByRow,
    initial: float,
    gap: int | None,
    window: int | None,
    seed: int | np.random.Generator,
) -> CrossValidation:
    """Choose the folds, and score each estimator on the rows that they hold out."""
    fit, refitter = fit.repeated, Refitter(runnable_rules(fit, members))
    rows, covariance = _verified_rows(fit, "Cross-validation"), fit.covariance
    if rows.sigma_root is not None:
        raise NotApplicable(
            "A full sigma makes the held-out errors correlated with the training rows, so "
            "their squares would not measure out-of-sample error. Compare with risk() instead."
        )
    is_listed = isinstance(folds, Splitter | Iterable) and not isinstance(folds, str)
    if is_listed and split is not None:
        raise ValueError(f"Give a splitter or split={split!r}, not both.")
    kind = "listed" if is_listed else split and choose("split", split, SPLITS)
    kind = kind or (window and "rolling") or None
    kind, units, dependence, reach = _plan(fit, rows, kind, groups, time, gap is not None)
    if (gap is not None and kind not in IN_TIME) or (window is not None and kind != "rolling"):
        raise ValueError(
            f"gap is for the splits in time, and window for split='rolling'; got {kind!r}."
        )
    if is_listed and isinstance(folds, Splitter):
        folds = folds.split(rows.exog, rows.endog, units)
    if is_listed and isinstance(folds, Iterable):
        splits = read_splits(folds, len(rows))
    else:
        splits = make_splits(
            kind,
            folds,
            np.arange(len(rows)) if units is None else units,
            initial=initial,
            gap=reach if gap is None else check_count("gap", gap),
            window=None if window is None else check_count("window", window, 1),
            seed=seed,
        )
    assert fit.sample is not None
    labels, effects = fit.sample.selection.labels, fit.stats.effects
    response = rows.endog + (effects.within.effects.of_response(rows.codes) if effects else 0.0)
    table = cross_validation.cross_validate(
        fit.design, rows, covariance, refitter, splits, dependence, response, labels
    )
    table.attrs["split"] = kind
    _warn_of_failures(refitter, f"{len(splits.held_out)} folds")
    return table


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
    rows, rng = _verified_rows(fit, "The bootstrap"), np.random.default_rng(seed)
    resample.check_method(method, rows, fit.covariance)
    found = resample.bootstrap(fit.design, rows, fit.covariance, refitter, method, count, rng)
    warnings.warn(resample.SPREAD_NOTE, InferenceWarning, stacklevel=4)
    _warn_of_failures(refitter, f"{count} draws")
    return found


def runnable_rules(fit: RegressionFit, members: Mapping[str, Member]) -> dict[str, Rule]:
    for member in members.values():
        if isinstance(member.rule, UnsavedRule):  # It raises, and says why.
            member.rule.apply(fit.design, fit.outcome)
    return {name: member.rule for name, member in members.items()}


def _verified_rows(fit: RegressionFit, purpose: str) -> Rows:
    rows = fit.require_sample(purpose).rows
    rows.verify()
    return replace(rows, expected=None)


def _plan(
    fit: RegressionFit, rows: Rows, kind: str | None, groups: ByRow, time: ByRow, has_gap: bool
) -> tuple[str, IntArray | None, Covariance, int]:
    """The kind of split, the groups or times by which rows are dealt, what standard errors
    allow for, and the default gap."""
    assert fit.sample is not None
    covariance, selection = fit.covariance, fit.sample.selection
    if groups is not None:
        labels = read_groups(selection, groups)
        if len(cluster_codes(labels)) > 1:
            raise ValueError("Folds keep the groups of one column whole; got two columns.")
        codes = pd.factorize(labels[0], sort=True)[0]
        return kind or "grouped", codes, Clustered().placed_at(codes), 0
    clusters, steps = covariance.clusters, fit.time if time is None else read_time(selection, time)
    if clusters is None and covariance.periods is None and fit.sample.groups is not None:
        clusters = min(fit.sample.groups, key=np.max)  # Of two ways the coarser matters more.
    if kind is None and clusters is not None and time is None and not has_gap:
        kind = "grouped"
    if kind == "grouped" and clusters is None:
        raise ValueError("split='grouped' needs groups=: a column name or a label for each row.")
    dependence, is_independent = covariance, covariance.positions is None
    if kind in ("grouped", "listed"):
        if clusters is not None and is_independent:
            dependence = Clustered().placed_at(clusters)
        return kind, clusters, dependence, 0
    reach, is_panel = 0, steps is not None and len(pd.unique(steps)) < len(steps)
    if kind != "shuffled" and fit.outcome.rss:
        is_series = not (is_panel or fit.stats.effects) and fit.outcome.rows is fit.sample.rows
        serial = None if not is_series else serial_covariance(fit.design, rows, steps)
        if serial and kind is None:
            kind, reach = "blocks", min(serial.maxlags, fit.stats.nobs // 10)
        if is_independent and steps is not None and is_panel:
            dependence = Clustered().placed_at(steps)
        elif is_independent and serial:
            dependence = serial
    kind = kind or ("blocks" if steps is not None or has_gap else "shuffled")
    return kind, None if kind == "shuffled" else steps, dependence, reach


def _warn_of_failures(refitter: Refitter, total: str) -> None:
    for name, count in refitter.failures.items():
        warnings.warn(
            f"{name!r} could not apply in {count} of {total}, and equals OLS there. "
            + refitter.reasons[name],
            ModelWarning,
            stacklevel=5,
        )
