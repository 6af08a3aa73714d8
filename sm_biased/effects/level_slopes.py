"""A slope for each level of a factor, such as a treatment's effect by site."""

import re

import numpy as np
import pandas as pd

from ..fit.regression import RegressionFit
from ..utility.arrays import BoolArray, FloatArray, IntArray, divide, squared_lengths, totals
from ..utility.checks import NeedsRows, NotApplicable, no_rows
from ..utility.layout import Term
from .errors import DenseErrors
from .level_effects import dummy_levels
from .residuals import Noise, Residuals, moderated, sums_by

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
    loadings, estimates = contrasts[known] @ design.root, contrasts[known] @ fit.outcome.params
    if not fit.covariance.is_robust:
        covariance, note = fit.outcome.scale * loadings @ loadings.T, CLASSICAL
        noise = Noise(np.diag(covariance), np.diag(covariance), design.df_resid)
    elif residuals := Residuals.of(fit):
        covariance, noise, note = _robust_covariance(residuals, loadings, estimates)
    else:
        raise NeedsRows(no_rows("A robust covariance of the slopes of each level"))
    scales = np.sqrt(noise.variances / np.diag(covariance))
    matrix = np.full((len(labels), len(labels)), np.nan)
    matrix[np.ix_(known, known)] = covariance * np.outer(scales, scales)
    raw = noise.table(estimates).set_axis(np.flatnonzero(known))
    raw = raw.reindex(range(len(labels))).set_axis(labels)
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
        block = tables[0] if len(tables) == 1 else np.kron(tables[1], tables[0])
        blocks.append(np.broadcast_to(block, (count, part.width)))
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


def _robust_covariance(
    residuals: Residuals, loadings: FloatArray, estimates: FloatArray
) -> tuple[FloatArray, Noise, str]:
    """The covariance under pooled `ErrorParts`, and the variances that the residuals show."""
    influence = residuals.orthonormal @ loadings.T
    clusters, leverages = _visible_clusters(residuals, influence)
    parts, repeats = residuals.error_parts(clusters), residuals.counts[:, None]
    row_variances = parts.weighted + parts.plain * residuals.own_weights
    covariance = (influence.T * row_variances) @ influence
    # These have a row for each observation or cluster, and a column for each slope.
    if clusters is None:
        shocks, squares = influence, influence**2 * residuals.values[:, None] ** 2 / repeats
        variances = influence**2 * row_variances[:, None]
    else:
        shocks = sums_by(clusters, influence, np.sqrt(residuals.weights))
        squares, repeats = sums_by(clusters, influence, residuals.values) ** 2, np.ones((1, 1))
        variances = sums_by(clusters, influence**2, row_variances) + parts.shared * shocks**2
        covariance += parts.shared * shocks.T @ shocks
    modelled, ratios, df = _own_noise(squares, variances, 1 - leverages, repeats, shocks > 0)
    noise = moderated(modelled, ratios, df, residuals.doubt(estimates, ratios, df))
    return covariance, noise, MODERATED.format("rows" if clusters is None else "clusters")


def _own_noise(
    squares: FloatArray,
    variances: FloatArray,
    visible: FloatArray,
    repeats: FloatArray,
    is_treated: BoolArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Compare the terms of each slope's sandwich with the ``visible`` share of their ``variances``.

    The treated and the others are first rescaled apart, over all the slopes, since a site with one
    treated cluster shows nothing of that cluster's noise. Returns what `moderated` takes.
    """
    expected = variances * visible
    seen = expected.sum(axis=0)
    is_seen = seen > 1e-8 * variances.sum(axis=0)
    # Satterthwaite's degrees of freedom.
    df = is_seen * divide(seen, np.sum(expected * divide(variances, seen, 0.0) / repeats, 0), 0.0)
    weights = divide(df, seen, 0.0)
    # Each side gets two more degrees of freedom at a ratio of one, lest its own be none. The other
    # three on top widen the intervals as Student's t would.
    treated, others = (
        (np.sum(squares, 0, where=side) @ weights + 5)
        / (np.sum(expected, 0, where=side) @ weights + 2)
        for side in (is_treated, ~is_treated)
    )
    variances = variances * np.where(is_treated, treated, others)
    ratios = divide(squares.sum(axis=0), is_seen * np.sum(variances * visible, axis=0), 1.0)
    return variances.sum(axis=0), ratios, df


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
