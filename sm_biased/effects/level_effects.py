"""The least-squares effects of a factor's levels, and their standard errors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..fit.regression import RegressionFit
from ..least_squares.absorbed.fixed_effects import comparable_groups
from ..least_squares.absorbed.variances import Centring
from ..utility.arrays import FloatArray, IntArray, divide, squared_lengths
from ..utility.checks import NeedsRows, NotApplicable, listing
from ..utility.layout import Term
from .errors import DenseErrors, Errors
from .level_noise import level_noise, robust_from_slopes, with_centring, within_levels
from .residuals import Noise, Residuals

POOLED = "Standard errors take the errors to be independent, with one variance for all units."
WITHOUT_ROWS = f"{POOLED} Any other model of them needs the rows."
BY_SIZE = (
    "Standard errors take the errors to be independent, with a variance that may move with size."
)
OWN_NOISE = (
    "Standard errors come from the rows within each unit. They allow it its own error variance, "
    "and shocks to clusters inside it. Whatever all of its rows share counts as its effect."
)
JOINTLY = "The other coefficients' errors are common to the units, so these are shrunk together."
# That is done for up to this many levels, if those errors are this share of theirs on average.
MAX_JOINED, MUCH_SHARED = 2000, 0.2


@dataclass(frozen=True, eq=False)
class LevelEffects:
    """Least-squares effects, centred within their ``groups``.

    For an error variance of one, they would have the ``variances`` if the other coefficients were
    known, and those add ``from_slopes``. ``loadings`` are on the orthonormal regressors. ``codes``
    are the levels of the fitted rows, if those are known.
    """

    labels: pd.Index
    nobs: IntArray | None
    groups: IntArray
    estimates: FloatArray
    variances: FloatArray
    from_slopes: FloatArray
    loadings: FloatArray
    codes: IntArray | None

    def table(self, noise: Noise) -> pd.DataFrame:
        """The raw table that is to be shrunk."""
        raw = noise.table(self.estimates).set_axis(self.labels.copy())
        if self.nobs is not None:
            raw.insert(0, "nobs", self.nobs)
        return raw.assign(group=self.groups) if self.groups.any() else raw


def absorbed_effects(fit: RegressionFit, name: str) -> LevelEffects:
    """Those of an absorbed factor."""
    absorbed, design = fit.stats.effects, fit.design
    assert absorbed is not None
    position, effects = absorbed.position(name), absorbed.within.effects
    groups, labels = effects.groups(position), absorbed.levels[name]
    centred = Centring(groups).apply(effects.values[position])
    # A regressor that is wholly absorbed has no slope, and its part stays in the effects.
    contrasts = centred[:, :-1] * design.slope_columns
    if not design.estimable_rows(contrasts).all():
        raise NotApplicable(
            f"The effects of {name} cannot be told from those of "
            f"{listing(design.layout.index[~design.identified])}. Drop one of these regressors."
        )
    loadings = contrasts @ design.root
    return LevelEffects(
        labels.set_names(name.split(":", labels.nlevels - 1)),
        absorbed.counts[position],
        groups,
        centred[:, -1] - contrasts @ fit.outcome.params,
        absorbed.variances(name),
        squared_lengths(loadings),
        loadings,
        fit.sample.rows.codes[position] if fit.sample else None,
    )


def dummy_effects(fit: RegressionFit, term: Term) -> LevelEffects:
    """Those of a factor that has dummies."""
    design, encoder, (code,) = fit.design, fit.stats.encoder, term.factors
    assert encoder is not None and term.contrast is not None
    for other in (t for t in design.layout.terms if code in t.factors and t is not term):
        raise NotApplicable(
            f"With {other.name} in the model, a level of {code} has no single effect. Drop "
            f"that term, or ask for its slopes with group_effects({other.name!r})."
        )
    contrasts = np.zeros((len(term.contrast), len(design.names)))
    contrasts[:, term.columns] = term.contrast
    groups = comparable_groups(contrasts @ (design.null / np.abs(design.null).max(axis=0)))
    contrasts = Centring(groups).apply(contrasts)
    loadings, (codes, nobs) = contrasts @ design.root, dummy_levels(fit, term)
    variances = total = squared_lengths(loadings)
    if fit.sample and codes is not None and fit.sample.rows.sigma_root is None:
        own = divide(1.0, np.bincount(codes, fit.sample.rows.weights, len(groups)), 0.0)
        variances = np.minimum(Centring(groups).variances(own), total)
    return LevelEffects(
        pd.Index(encoder.kinds[code], name=code, tupleize_cols=False),
        nobs,
        groups,
        contrasts @ fit.outcome.params,
        variances,
        total - variances,
        loadings,
        codes,
    )


def dummy_levels(fit: RegressionFit, term: Term) -> tuple[IntArray | None, IntArray | None]:
    """The level of each row and the rows at each level, as far as the dummies show them."""
    assert term.contrast is not None
    moments, effects = fit.design.moments, fit.stats.effects
    if fit.sample is None:
        if moments.log_weight or effects:
            return None, None
        # Without rows, the dummies' means still give each level's share of them.
        system = np.vstack([np.ones(len(term.contrast)), term.contrast.T])
        shares = np.linalg.lstsq(system, np.append(1.0, moments.means[term.columns]))[0]
        return None, np.rint(fit.stats.nobs * shares).astype(np.intp)
    # Recover each row's level from its dummies, by a weighted sum that differs by level.
    rows, key = fit.sample.rows, np.cos(np.arange(len(term.columns)) + 1.0)
    keys, order = term.contrast @ key, np.argsort(term.contrast @ key)
    limits = (keys[order][1:] + keys[order][:-1]) / 2
    found = rows.exog[:, term.columns.start : term.columns.stop] @ key
    if effects:  # The rows are less their effects, which are put back.
        solved = effects.within.effects
        found += solved.origin[term.columns] @ key
        found += sum((one[:, term.columns] @ key)[at] for one, at in zip(solved.values, rows.codes))
    codes = order[np.searchsorted(limits, found)]
    return codes, np.bincount(codes, rows.counts, len(keys)).astype(np.intp)


def effect_noise(
    fit: RegressionFit, effects: LevelEffects, name: str, by_size: bool, may_join: bool
) -> tuple[Noise, str, tuple[FloatArray, Errors] | None]:
    """The variances of the effects' errors, what they assume, and what to shrink jointly.

    A robust covariance only says that the errors may be unequal, and which are clustered. So all
    those with the same clusters give the same answer.
    """
    is_robust, scale, residuals = fit.covariance.is_robust, fit.outcome.scale, Residuals.of(fit)
    if residuals is None or effects.codes is None:
        if is_robust:
            _require_poolable(fit, name)
        variances = scale * (effects.variances + effects.from_slopes)
        note = WITHOUT_ROWS if fit.sample is None and (is_robust or by_size) else POOLED
        return Noise(variances, variances, fit.design.df_resid), note, None
    count, from_slopes = len(effects.labels), scale * effects.from_slopes
    noise = level_noise(
        residuals, effects.codes, effects.estimates, is_robust=is_robust, by_size=by_size
    )
    if is_robust and effects.from_slopes.any():
        # With few clusters a sandwich is noisy and too small, so the classical figure is its floor.
        sandwich = robust_from_slopes(residuals, effects.codes, effects.loadings)
        from_slopes = np.maximum(from_slopes, sandwich)
    variances, cautious = (
        with_centring(one, effects.variances, effects.groups) + from_slopes
        for one in (noise.variances, noise.cautious)
    )
    note = OWN_NOISE if is_robust else BY_SIZE if by_size else POOLED
    noise = Noise(variances, np.maximum(variances, cautious), noise.df, noise.doubt)
    can_join = may_join and by_size and count <= MAX_JOINED and not effects.groups.any()
    if not can_join or np.mean(from_slopes / variances) < MUCH_SHARED:
        return noise, note, None
    within = within_levels(residuals, effects.codes)
    shared = effects.loadings @ (within.T @ within) @ effects.loadings.T
    scales = np.sqrt(
        divide(from_slopes, np.maximum(np.diag(shared), 1e-9 * effects.variances), 0.0)
    )
    matrix = shared * np.outer(scales, scales)
    # Joint shrinkage takes the effects to be unrelated to the directions of the shared error. Those
    # of a numeric regressor are its means by level, and fixed effects are used just because they
    # are related. So only the error beyond one direction for each such regressor counts.
    dummies = sum(len(term.columns) for term in fit.design.layout.formula_terms if term.categorical)
    sizes = np.linalg.eigvalsh(matrix / np.sqrt(np.outer(variances, variances)))[::-1]
    if sizes[max(fit.design.n_slopes - dummies, 0) :].sum() < MUCH_SHARED * count:
        return noise, note, None
    np.fill_diagonal(matrix, variances)
    return noise, f"{note} {JOINTLY}", (effects.estimates, DenseErrors(matrix))


def _require_poolable(fit: RegressionFit, name: str) -> None:
    """One variance for all will not do for sampling weights, or for shocks within the levels."""
    has_shocks = fit.covariance.ways > 0 and not has_own_effects(fit, name)
    if fit.design.moments.log_weight or has_shocks:
        raise NeedsRows(
            f"With weights, or with clusters inside the levels of {name}, robust errors of its "
            "effects need the rows. Call group_effects on a fit in memory, before remove_data, "
            "and without a full sigma."
        )


def has_own_effects(fit: RegressionFit, name: str) -> bool:
    """Whether the factor lies within the clusters, or another takes up their shocks."""
    effects, covariance = fit.stats.effects, fit.covariance
    if effects is None or covariance.ways != 1:
        return False
    factors = zip(effects.levels, effects.within.cost.levels, covariance.nested)
    return any(
        inside and (one == name or size in covariance.cluster_counts)
        for one, size, inside in factors
    )
