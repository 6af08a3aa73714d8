"""Ridge and Liu estimates, and their diagnostics, along a range of the tuning value."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.design import Design
from ..core.outcome import Outcome
from ..fit.member import Member
from ..rules.ridge.base import SAMPLING_NOTE, PenaltyRule, padded, shrunk_inference
from ..rules.ridge.canonical_fit import CanonicalFit, inner
from ..rules.ridge.leave_one_out import press
from ..rules.ridge.liu import Liu
from ..rules.ridge.ordinary import LABELS, SELECTORS, Ridge
from ..rules.ridge.search import penalty_for_df
from ..utility.arrays import FloatArray, divide
from ..utility.checks import NotApplicable, check_count, check_number, given

GRID_POINTS = 60
# How a rule penalises, apart from how much.
OPTIONS = ("scaling", "unpenalized", "penalty_factors", "target", "subject_to", "almost_unbiased")


def first_of(members: Mapping[str, Member], kind: type) -> Member | None:
    """The fit's first estimate by a kind of rule."""
    return next((member for member in members.values() if isinstance(member.rule, kind)), None)


def path_options(
    members: Mapping[str, Member], kind: type, *options: object, **others: object
) -> dict[str, Any]:
    """The `OPTIONS`, in their order, and any others. Those not given are the fit's own."""
    first = first_of(members, kind)
    own = {name: getattr(first.rule, name) for name in (*OPTIONS, *others)} if first else {}
    return own | given(**dict(zip(OPTIONS, options)), **others)


def ridge_path(
    design: Design, outcome: Outcome, rule: Ridge, k: ArrayLike | None, df: ArrayLike | None
) -> pd.DataFrame:
    """Ridge estimates and diagnostics, with a row for each k; see ``Results.ridge_path``."""
    components = rule.directions(design)
    fit = CanonicalFit.of(design, components, outcome)
    if k is not None and df is not None:
        raise ValueError("Give k or df, not both.")
    if df is not None:
        k = [penalty_for_df(fit.eigenvalues, fit.n_free, value) for value in _values("df", df, 0)]
    k = _default_grid(design, fit) if k is None else _values("k", k, 0)
    columns = _columns(rule, design, outcome, fit, fit.kept(k), fit.removed(k))
    if outcome.rows is not None and not rule.almost_unbiased:
        with suppress(NotApplicable):
            sums = press(design, components, outcome, k)
            columns["loo"] = (sums.base + sums.excess) / fit.nobs
    return _frame(columns, pd.Index(k, name="k"))


def liu_path(design: Design, outcome: Outcome, rule: Liu, d: ArrayLike | None) -> pd.DataFrame:
    """The same for Liu's estimator, with a row for each d."""
    components = rule.directions(design)
    fit = CanonicalFit.of(design, components, outcome)
    d = np.arange(51) / 50 if d is None else _values("d", d, strict=True)
    removed = np.outer(1 - d, fit.removed(rule.k))
    columns = _columns(rule, design, outcome, fit, 1 - removed, removed)
    if outcome.rows is not None and not rule.almost_unbiased:
        with suppress(NotApplicable):
            sums = press(design, components, outcome, np.array([rule.k]))
            if not sums.interpolates:
                excess = 2 * (1 - d) * sums.cross + (1 - d) ** 2 * sums.square
                columns["loo"] = (sums.base + excess) / fit.nobs
    return _frame(columns, pd.Index(d, name="d"))


def ridge_penalties(
    design: Design, outcome: Outcome, rule: Ridge, df_resid: int | None
) -> pd.DataFrame:
    """The k and effective df of every named rule that applies."""
    fit, rows = CanonicalFit.of(design, rule.directions(design), outcome), {}
    if not fit.rank:
        raise NotApplicable("There is no slope to penalise, so there is no k to choose.")
    if df_resid is not None:
        fit = replace(fit, df_resid=check_count("df_resid", df_resid, 1))
    for name in LABELS:
        with suppress(NotApplicable):
            if name in SELECTORS:
                rows[name] = float(SELECTORS[name].choose(fit))
            elif outcome.rows is not None:
                chosen = replace(rule, k=name, almost_unbiased=False).apply(design, outcome)
                rows[name] = float(chosen.tuning["k"])
    k = pd.Series(rows).rename_axis("rule")
    df = fit.n_free + rule.corrected(fit.kept(k.to_numpy())).sum(axis=-1)
    return pd.DataFrame({"k": k, "df": df})


def _values(name: str, grid: ArrayLike, *limits: float, strict: bool = False) -> FloatArray:
    numbers = np.ravel(grid).tolist()
    values = [check_number(name, value, *limits, strict=strict) for value in numbers]
    if not values:
        raise ValueError(f"{name} needs at least one value; got none.")
    return np.array(values)


def _default_grid(design: Design, fit: CanonicalFit) -> FloatArray:
    """Values of k, from barely shrinking the weakest component to removing the strongest."""
    if not fit.rank:
        return np.zeros(1)
    grid = np.geomspace(fit.eigenvalues[-1] / 1000, fit.eigenvalues[0] * 100, GRID_POINTS)
    return np.append(0.0, grid) if design.rank == len(design.names) else grid


def _columns(
    rule: PenaltyRule,
    design: Design,
    outcome: Outcome,
    fit: CanonicalFit,
    kept: FloatArray,
    removed: FloatArray,
) -> dict[str, FloatArray | pd.DataFrame]:
    components, slopes = rule.directions(design), design.slope_columns
    kept, removed = rule.corrected(kept), removed**2 if rule.almost_unbiased else removed
    factors = padded(components, kept)
    params = components.shrink(outcome, factors)
    errors = [
        shrunk_inference(components, outcome, *row, SAMPLING_NOTE).standard_errors()
        for row in zip(params, factors)
    ]
    scaled = (components.free_loadings.T * design.scales, components.loadings.T * design.scales)
    vif = np.sum(scaled[0] ** 2, axis=0) + factors**2 @ scaled[1] ** 2
    scale = outcome.scale if outcome.df_resid > 0 else np.nan
    basis = components.basis[:, : fit.rank]
    noise = scale if outcome.meat is None else inner(basis.T @ outcome.meat, basis.T)
    variance, bias2 = kept**2 @ (noise / fit.eigenvalues), fit.norm(removed) ** 2
    rss, df = fit.residual_squares(removed), fit.n_free + kept.sum(axis=-1)
    nobs = design.require_nobs("A path")
    misfit = nobs * np.log(np.where(rss > 0, rss / nobs, np.nan))
    names = pd.Index(design.names)
    return {
        "params": pd.DataFrame(params, columns=names),
        "standardized": pd.DataFrame((params * design.scales)[:, slopes], columns=names[slopes]),
        "sampling_se": pd.DataFrame(np.array(errors), columns=names),
        "vif": pd.DataFrame(vif[:, slopes], columns=names[slopes]),
        "df": df,
        "norm": fit.norm(kept),
        "rss": rss,
        "rmse": np.sqrt(divide(rss, fit.nobs - fit.n_free - fit.rank, np.nan)),
        "variance": variance,
        "bias2": bias2,
        "mse": variance + bias2,
        "gcv": fit.gcv(removed),
        "cp": fit.cp(removed) if outcome.df_resid > 0 else np.full(len(df), np.nan),
        "aic": misfit + 2 * df,
        "bic": misfit + np.log(nobs) * df,
    }


def _frame(columns: dict[str, FloatArray | pd.DataFrame], index: pd.Index) -> pd.DataFrame:
    """One table. Vectors get an empty second label, so that pandas returns them as Series."""
    parts = {
        name: values if isinstance(values, pd.DataFrame) else pd.DataFrame({"": values})
        for name, values in columns.items()
    }
    return pd.concat(parts, axis=1).set_axis(index)
