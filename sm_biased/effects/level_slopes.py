"""A slope for each level of a factor, such as a treatment's effect by site."""

import re
from functools import reduce

import numpy as np
import pandas as pd

from ..fit.regression import RegressionFit
from ..utility.arrays import FloatArray, IntArray, divide, squared_lengths, totals
from ..utility.checks import NeedsRows, NotApplicable, no_rows
from ..utility.layout import Term
from .errors import DenseErrors
from .level_effects import dummy_levels
from .residuals import Residuals, moderated, sums_by

CLASSICAL = "The slopes are shrunk together, with the fit's own classical covariance."
MODERATED = (
    "The slopes are shrunk together, allowing for their correlations. Each error variance comes "
    "from the level's own {}, and is moved towards the pooled one where those are few."
)
# Clusters show the noise of the slopes only if fitting leaves this share of it in the residuals.
LEAST_VISIBLE = 0.05


def level_slopes(fit: RegressionFit, term: Term) -> tuple[pd.DataFrame, DenseErrors, str]:
    """The raw table, the errors, and what they assume. A slope that is not identified is NaN."""
    design, (labels, contrasts) = fit.design, _slope_contrasts(fit, term)
    DenseErrors.require_room(len(labels))
    known = design.estimable_rows(contrasts)
    loadings = contrasts[known] @ design.root
    if not fit.covariance.is_robust:
        covariance, note = fit.outcome.scale * loadings @ loadings.T, CLASSICAL
    elif residuals := Residuals.of(fit):
        covariance, note = _robust_covariance(residuals, loadings)
    else:
        raise NeedsRows(no_rows("A robust covariance of the slopes of each level"))
    matrix = np.full((len(labels), len(labels)), np.nan)
    matrix[np.ix_(known, known)] = covariance
    estimates = np.where(known, contrasts @ fit.outcome.params, np.nan)
    raw = pd.DataFrame({"estimate": estimates, "std_err": np.sqrt(np.diag(matrix))}, labels)
    if (nobs := _sizes(fit, labels)) is not None:
        raw.insert(0, "nobs", nobs)
    return raw, DenseErrors(matrix), note


def bare_names(term: str) -> list[str]:
    """The variables of a term, whatever their order, spacing and coding."""
    parts = re.split(r"[:^]", term.replace(" ", ""))
    return sorted(re.sub(r"^C\(([^,]*)(,.*)?\)$", r"\1", part) for part in parts)


def _slope_contrasts(fit: RegressionFit, term: Term) -> tuple[pd.Index, FloatArray]:
    """The levels, and how the regressors change at each when the variable rises by one."""
    encoder = fit.stats.encoder
    assert encoder is not None
    kinds = {code: encoder.kinds[code] for code in term.factors}
    levels = {code: kind for code, kind in kinds.items() if isinstance(kind, list)}
    factor = max(levels, key=lambda code: len(levels[code]))
    (variable,) = set(kinds) - {factor}
    if not (len(levels[variable]) == 2 if variable in levels else kinds[variable] == 1):
        raise NotApplicable(
            f"{term.name} has several slopes for each level of {factor}. Interact that factor with "
            "one number, or with a factor of two levels."
        )
    count, blocks = len(levels[factor]), []
    for part in (part for parts in encoder.codings.values() for part in parts):
        if variable not in part.factors:
            blocks.append(np.zeros((count, part.width)))
            continue
        if not set(part.factors) <= set(kinds):
            raise NotApplicable(
                f"With {':'.join(part.factors)} in the model, {variable} has no single slope at "
                f"each level of {factor}. Drop that term."
            )
        rise = np.diff(part.contrasts[variable], axis=0) if variable in levels else np.ones((1, 1))
        tables = [rise if code == variable else part.contrasts[code] for code in part.factors]
        # The leftmost factor's columns vary fastest.
        blocks.append(np.broadcast_to(reduce(np.kron, tables[::-1]), (count, part.width)))
    (name,) = bare_names(factor)
    return pd.Index(levels[factor], name=name, tupleize_cols=False), np.hstack(blocks)


def _sizes(fit: RegressionFit, labels: pd.Index) -> IntArray | None:
    """The rows at each level, if the factor is also absorbed or has its own dummies."""
    absorbed = fit.stats.effects
    for position, (name, levels) in enumerate(absorbed.levels.items() if absorbed else ()):
        if absorbed and bare_names(name) == [labels.name]:
            counts = pd.Series(absorbed.counts[position], levels)
            return counts.reindex(labels, fill_value=0).to_numpy()
    for term in fit.design.layout.terms:
        if term.contrast is not None and bare_names(term.name) == [labels.name]:
            return dummy_levels(fit, term)[1]
    return None


def _robust_covariance(residuals: Residuals, loadings: FloatArray) -> tuple[FloatArray, str]:
    """The covariance under pooled `ErrorParts`, rescaled by what each slope's residuals show.

    A slope's sandwich variance is compared with its expectation under those parts. The mean of
    these ratios corrects all the slopes, and each moves from that as far as its residuals warrant.
    """
    influence, roots = residuals.orthonormal @ loadings.T, np.sqrt(residuals.weights)
    clusters, leverages = _visible_clusters(residuals, influence)
    parts = residuals.error_parts(clusters)
    row_variances = parts.weighted + parts.plain * residuals.own_weights
    covariance = (influence.T * row_variances) @ influence
    # For each row or cluster and each slope: its term in the sandwich, and that term's variance.
    if clusters is None:
        observed = residuals.values**2 / residuals.counts @ influence**2
        variances, repeats = (
            influence**2 * (row_variances / residuals.counts)[:, None],
            residuals.counts,
        )
    else:
        observed = np.sum(sums_by(clusters, influence, residuals.values) ** 2, axis=0)
        shocks = sums_by(clusters, influence, roots)
        covariance += parts.shared * shocks.T @ shocks
        variances = sums_by(clusters, influence**2, row_variances) + parts.shared * shocks**2
        repeats = np.ones(len(variances))
    visible = variances * (1 - leverages)
    expected = repeats @ visible
    is_seen = expected > 1e-8 * np.diag(covariance)
    # Satterthwaite's degrees of freedom.
    df = is_seen * divide(expected, repeats @ (visible * divide(variances, expected, 0.0)), 0.0)
    ratios = divide(observed, expected * is_seen, 1.0)
    pooled = np.average(ratios, weights=df) if is_seen.any() else 1.0
    scales = np.sqrt(pooled * moderated(ratios / pooled, df)) if is_seen.any() else np.ones(len(df))
    note = MODERATED.format("rows" if clusters is None else "clusters")
    return covariance * np.outer(scales, scales), note


def _visible_clusters(
    residuals: Residuals, influence: FloatArray
) -> tuple[IntArray | None, FloatArray]:
    """The coarsest clusters that show the slopes' noise, or None for rows; and their leverages.

    A cluster's leverage is the share of its influence on a slope that lies in the regressors' span.
    It is one if the cluster holds all of a level, whose rows must then serve instead.
    """
    rows, axes, weights = residuals.rows, residuals.orthonormal, residuals.weights
    for way in sorted(residuals.ways, key=np.max):
        members = np.split(np.argsort(way, kind="stable"), np.cumsum(np.bincount(way))[:-1])
        fitted = np.array([squared_lengths(influence[one].T @ axes[one]) for one in members])
        for codes in rows.codes:
            pairs, found = pd.factorize(way * (codes.max() + 1) + codes)
            cluster, level = np.divmod(found, codes.max() + 1)
            sums = sums_by(pairs, influence, np.sqrt(weights))
            fitted += sums_by(cluster, sums**2, 1 / totals(codes, weights)[level])
        whole = sums_by(way, influence**2, np.ones(len(way)))
        leverages = np.minimum(divide(fitted, whole, 1.0), 1.0)
        if np.mean(np.sum(whole * (1 - leverages), axis=0) / whole.sum(axis=0)) > LEAST_VISIBLE:
            return way, leverages
    own = squared_lengths(axes) + sum(weights / totals(c, weights)[c] for c in rows.codes)
    return None, np.minimum(own / residuals.counts, 1.0)[:, None]
