"""The effects of one factor of a regression, shrunk and ranked."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.inference import ols_inference
from ..covariance.clustered import Clustered
from ..fit.member import BaseResults
from ..fit.regression import RegressionFit
from ..least_squares.absorbed.fixed_effects import comparable_groups
from ..least_squares.absorbed.level_codes import averager
from ..utility.arrays import FloatArray, IntArray, lengths
from ..utility.checks import NeedsRows, NotApplicable, listing, suggest
from ..utility.layout import Term
from .level_noise import level_noise
from .shrinking import shrink_within_groups
from .shrunk_effects import ShrunkEffects
from .units import ByUnit, Covariates

POOLED = "Standard errors take the errors to be independent, with one variance for all units."
OWN_NOISE = (
    "Standard errors allow each unit its own error variance, and shocks to clusters within it. "
    "Whatever all of a unit's rows share counts as its effect."
)


@dataclass(frozen=True, eq=False)
class RawEffects:
    """Least-squares effects, centred within their ``groups``.

    Their variance is ``variances`` times the error variance, plus that ``from_slopes``. ``codes``
    are the levels of the fitted rows, if those are known.
    """

    labels: pd.Index
    nobs: IntArray | None
    groups: IntArray
    estimates: FloatArray
    variances: FloatArray
    from_slopes: FloatArray | float
    codes: IntArray | None


def group_effects(
    results: BaseResults[RegressionFit],
    factor: str | None = None,
    *,
    covariates: Covariates | None = None,
    weights: ByUnit | None = None,
    alpha: float = 0.05,
) -> ShrunkEffects:
    """The effect of each level of a factor, shrunk by its own precision and ranked.

    The raw effects are those of OLS, less their mean. Levels that no rows connect are in different
    groups, and are not compared.

    Parameters
    ----------
    factor : str, optional
        An absorbed factor, or one with dummies. By default the only absorbed one.
    covariates : DataFrame or Series, optional
        Indexed by level. Effects are shrunk towards their regression on these.
    weights : Series, optional
        Each level's weight in that regression and in the variance of the effects; by default equal.
    alpha : float
        The intervals cover at least ``1 - alpha`` of the true effects on average across levels.

    Returns
    -------
    ShrunkEffects
        As from `shrink_effects`, with each level's ``nobs`` in its ``table``.

    Raises
    ------
    ValueError
        If there is no such factor, or fewer than three of its levels can be compared.
    NotApplicable
        If the fit is perfect, the factor is in an interaction, or other terms account for it.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.grunfeld.load_pandas().data
    >>> result = smb.BiasedRegression.from_formula("invest ~ value + capital | firm", data).fit()
    >>> result.group_effects("firm").table["rank"].idxmin()
    'US Steel'
    """
    fit, absorbed = results._fit, results._fit.stats.effects
    fit.outcome.require_noise()
    dummies = {term.name: term for term in fit.design.layout.terms if term.contrast is not None}
    name = _find_factor(factor, [*(absorbed.levels if absorbed else ())], list(dummies))
    is_absorbed = absorbed is not None and name in absorbed.levels
    raw = _absorbed_effects(fit, name) if is_absorbed else _dummy_effects(fit, dummies[name])
    if np.bincount(raw.groups).max() < 2:
        raise NotApplicable(
            f"No two effects of {name} can be compared: other factors or regressors account for "
            "them. Leave those out, and pass what describes the levels as covariates=."
        )
    _refuse_row_data(fit, raw, covariates=covariates, weights=weights)
    noise, note = _noise(fit, raw, name)
    errors = np.sqrt(noise * raw.variances + raw.from_slopes)
    return shrink_within_groups(
        pd.Series(raw.estimates, raw.labels),
        errors,
        covariates,
        weights,
        alpha,
        nobs=raw.nobs,
        groups=raw.groups,
        notes=[note],
    )


def _find_factor(given: str | None, absorbed: list[str], dummies: list[str]) -> str:
    if given is None and len(only := absorbed or dummies) == 1:
        return only[0]
    wanted = str(given).replace(" ", "").replace("^", ":")
    for name in absorbed + dummies:
        spelt = name.replace(" ", "")
        if wanted in (spelt, f"C({spelt})") or spelt.startswith((f"C({wanted})", f"C({wanted},")):
            return name
    if not absorbed + dummies:
        raise ValueError("This model has no factor. Absorb one, as in 'y ~ x | school'.")
    raise ValueError(
        f"group_effects needs the name of a factor, one of {listing(absorbed + dummies)}; got "
        f"{given!r}. {suggest(given, absorbed + dummies)}"
    )


def _refuse_row_data(fit: RegressionFit, raw: RawEffects, **arguments: object) -> None:
    """Row numbers could pass for the labels of levels."""
    lengths_of_data = {fit.stats.nobs, fit.stats.nobs + fit.stats.dropped} - {len(raw.labels)}
    if fit.sample:
        lengths_of_data |= {len(fit.sample.rows), len(fit.sample.selection.index)}
    for name, given in arguments.items():
        is_by_row = isinstance(given, pd.Series | pd.DataFrame) and len(given) in lengths_of_data
        if is_by_row or isinstance(given, str):
            raise ValueError(
                f"{name} needs a row for each level, not a column of the data. Collapse it first, "
                "as data.groupby(factor)[columns].mean() does."
            )


def _centred(values: FloatArray, groups: IntArray) -> FloatArray:
    return values - (averager(groups, np.ones(len(groups))) @ values)[groups]


def _absorbed_effects(fit: RegressionFit, name: str) -> RawEffects:
    absorbed, design = fit.stats.effects, fit.design
    assert absorbed is not None
    position, effects = absorbed.position(name), absorbed.within.effects
    groups, labels = effects.groups(position), absorbed.levels[name]
    centred = _centred(effects.values[position], groups)
    # A regressor that is wholly absorbed has no slope, and its part stays in the effects.
    loadings = centred[:, :-1] * design.slope_columns
    if not design.estimable_rows(loadings).all():
        raise NotApplicable(
            f"The effects of {name} cannot be told from those of "
            f"{listing(design.layout.index[~design.identified])}. Drop one of these regressors."
        )
    classical = np.sqrt(fit.outcome.scale) * lengths(loadings @ design.root, axis=1)
    errors = ols_inference(design, fit.outcome).standard_errors(loadings)
    return RawEffects(
        labels.set_names(name.split(":", labels.nlevels - 1)),
        absorbed.counts[position],
        groups,
        centred[:, -1] - loadings @ fit.outcome.params,
        absorbed.variances(name),
        np.where(np.isnan(errors), classical, errors) ** 2,
        fit.sample.rows.codes[position] if fit.sample else None,
    )


def _dummy_effects(fit: RegressionFit, term: Term) -> RawEffects:
    design, encoder, (code,) = fit.design, fit.stats.encoder, term.factors
    assert encoder is not None and term.contrast is not None
    for other in (t for t in design.layout.terms if code in t.factors and t is not term):
        raise NotApplicable(
            f"With {other.name} in the model, a level of {code} has no single effect. Drop "
            "that term."
        )
    loadings = np.zeros((len(term.contrast), len(design.names)))
    loadings[:, term.columns] = term.contrast
    groups = comparable_groups(loadings @ (design.null / np.abs(design.null).max(axis=0)))
    loadings, codes, nobs = _centred(loadings, groups), None, None
    effects = fit.stats.effects
    if fit.sample:
        # Recover each row's level from its dummies, by a weighted sum that differs by level.
        rows, key = fit.sample.rows, np.cos(np.arange(len(term.columns)) + 1.0)
        keys, order = term.contrast @ key, np.argsort(term.contrast @ key)
        limits = (keys[order][1:] + keys[order][:-1]) / 2
        found = rows.exog[:, term.columns.start : term.columns.stop] @ key
        if effects:  # The rows are less their effects, which are put back.
            solved = effects.within.effects
            found += solved.origin[term.columns] @ key
            found += sum(
                (one[:, term.columns] @ key)[at] for one, at in zip(solved.values, rows.codes)
            )
        codes = order[np.searchsorted(limits, found)]
        nobs = np.bincount(codes, rows.counts, len(keys)).astype(np.intp)
    elif not (design.moments.log_weight or effects):
        # Without rows, the dummies' means still give each level's share of them.
        system = np.vstack([np.ones(len(loadings)), term.contrast.T])
        means = np.append(1.0, design.moments.means[term.columns])
        nobs = np.rint(fit.stats.nobs * np.linalg.lstsq(system, means, rcond=None)[0]).astype(
            np.intp
        )
    return RawEffects(
        pd.Index(encoder.kinds[code], name=code, tupleize_cols=False),
        nobs,
        groups,
        loadings @ fit.outcome.params,
        lengths(loadings @ design.root, axis=1) ** 2,
        0.0,
        codes,
    )


def _noise(fit: RegressionFit, raw: RawEffects, name: str) -> tuple[FloatArray, str]:
    """The error variance at each level, and what it assumes."""
    covariance, design = fit.covariance, fit.design
    if not covariance.is_robust:
        return fit.outcome.scale, POOLED
    if fit.sample is None or raw.codes is None:
        if design.moments.log_weight or (
            covariance.is_clustered and not _has_own_effects(fit, name)
        ):
            raise NeedsRows(
                f"With weights, or with clusters inside the levels of {name}, robust errors of its "
                "effects need the rows. Call group_effects on a fit in memory, before remove_data."
            )
        return fit.outcome.scale, POOLED
    codes, rows = raw.codes[fit.sample.rows.copies], fit.sample.repeated.rows
    positions = fit.repeated.covariance.positions if covariance.is_clustered else None
    ways = [] if positions is None else list(np.atleast_2d(positions.T))
    return level_noise(design, rows, codes, len(raw.labels), ways), OWN_NOISE


def _has_own_effects(fit: RegressionFit, name: str) -> bool:
    """Whether the factor lies within the clusters, or another takes up their shocks."""
    effects, covariance = fit.stats.effects, fit.covariance
    if effects is None or not isinstance(covariance, Clustered):
        return False
    factors = zip(effects.levels, effects.within.cost.levels, covariance.nested)
    return any(
        inside and (one == name or size == covariance.n_groups) for one, size, inside in factors
    )
