"""The parts of the summary that only a regression has."""

import math
from collections.abc import Iterator

import numpy as np

from ...core.inference import ols_inference
from ...covariance.clustered import Clustered
from ...covariance.serial import Serial
from ...diagnostics import INDEX_LIMIT, Collinearity
from ...fit.regression import RegressionFit
from ...inputs.absorbed_effects import LabelledEffects
from ...utility.arrays import divide, lengths
from ...utility.checks import listing
from ..table import Table, decimals, prose, significant

INDEXES_SHOWN = 5
FEW_CLUSTERS = 30


def model_block(fit: RegressionFit) -> Table:
    """The sizes and the fit of OLS."""
    design, outcome = fit.design, fit.outcome
    unexplained = float(divide(outcome.rss, fit.total_squares, math.nan))
    scale = float(outcome.scale) if design.df_resid > 0 else math.nan
    left = [
        ("Dep. Variable:", design.layout.endog_name),
        ("No. Observations:", decimals(fit.stats.nobs, 0)),
        ("Rows Dropped:", decimals(fit.stats.dropped, 0)),
        ("Df Residuals:", decimals(design.df_resid, 0)),
        ("Df Model:", decimals(design.n_slopes, 0)),
    ]
    adjusted = 1 - unexplained * float(
        divide(fit.stats.nobs - fit.has_constant, design.df_resid, math.nan)
    )
    right = [
        (
            f"R-squared (OLS{'' if fit.has_constant else ', uncentered'}):",
            decimals(1 - unexplained),
        ),
        ("Adj. R-squared:", decimals(adjusted)),
        ("Residual Std. Error:", significant(math.sqrt(scale))),
        (
            "Within R-squared:",
            decimals(1 - float(divide(outcome.rss, design.moments.spread[-1] ** 2, math.nan))),
        )
        if fit.stats.effects
        else ("Durbin-Watson:", decimals(fit.durbin_watson)),
        ("Covariance Type:", fit.covariance.label),
    ]
    return Table([one + other for one, other in zip(left, right)], style="pairs")


def collinearity_blocks(fit: RegressionFit, found: Collinearity) -> Iterator[Table]:
    """Belsley's table, and the dependencies that it shows."""
    if len(fit.design.names) < 2:
        return
    indexes, shares = found.condition_indexes, found.proportions.to_numpy()
    shown = range(max(len(indexes) - INDEXES_SHOWN, 0), len(indexes))
    vif = dict(zip(found.vif.index, found.vif.to_numpy()))
    factors = [term for term in fit.design.layout.formula_terms if term.categorical]
    factors = [term for term in factors if len(term.columns) > 1 and term.name in found.gvif]
    for column in (column for term in factors for column in term.columns):
        vif.pop(fit.design.names[column], None)  # A dummy's VIF depends on the base level.
    rows = [
        [
            name,
            *(decimals(shares[row, column], 2) for row in shown),
            significant(vif[name], 3) if name in vif else "",
        ]
        for column, name in enumerate(fit.design.names)
    ]
    yield Table(
        rows,
        ["Condition index", *(significant(indexes[row], 3) for row in shown), "VIF"],
        "Collinearity: share of each coefficient's variance at the largest indexes",
    )
    findings = [
        ("Exact dependency", listing(names))
        if math.isinf(index)
        else ("Near dependency", f"{listing(names)} (index {significant(index, 3)})")
        for index, names in zip(found.dependency_indexes[::-1], found.dependencies[::-1])
    ][:10] or [("Near dependency", f"none: no index above {INDEX_LIMIT} with two shares above 0.5")]
    if fit.design.has_constant:
        findings.append(
            ("Centered index", f"{significant(found.centered_index, 3)} (constant removed)")
        )
    for number, term in enumerate(factors):
        gvif, adjusted = (
            significant(values[term.name], 3) for values in (found.gvif, found.adjusted_gvif**2)
        )
        text = (
            f"{term.name}: GVIF {gvif} on {len(term.columns)} df, like a VIF of {adjusted} for each"
        )
        findings.append(("Generalized VIF" * (not number), text))
    yield prose(findings)


def error_notes(fit: RegressionFit) -> Iterator[str]:
    """What the assumptions about the errors mean for this fit."""
    design, robust, check = fit.design, fit.outcome.robust, fit.residual_check
    if effects := fit.stats.effects:
        yield _absorbed_note(effects)
    if check is None and fit.outcome.rss:
        yield (
            "Without single rows it could not be checked whether the errors are independent with "
            "equal variances, as the guarantees, risks and tests assume. In doubt, give cov_type."
        )
    if check and check.robust:
        yield (
            f"The residuals show {check.finding}. The estimates, standard errors and tests above "
            f"take no account of that: fit again with {check.advice}."
        )
    if robust is None:
        return
    if np.isnan(ols_inference(design, fit.outcome).standard_errors())[design.identified].any():
        yield (
            "A dash marks a coefficient whose variance the residuals cannot show, as when it "
            "rests on one cluster or one row."
        )
    if isinstance(fit.covariance, Serial) and fit.covariance.n_gaps:
        yield (
            f"The times have {fit.covariance.n_gaps:,} gaps, which count among the lags. If the "
            "periods follow each other, number them 1, 2, 3 and pass that as cov_kwds['time']."
        )
    if robust.clipped:
        yield "The two-way covariance had negative eigenvalues, which were set to zero."
    if type(fit.covariance) is Clustered:
        slopes = design.root[design.slope_columns & design.identified]
        if (blind := robust.calibration.blind) is not None:
            slopes = slopes[lengths(slopes @ blind, axis=1) < 1e-5 * lengths(slopes, axis=1)]
        count = float(np.min(robust.calibration.effective_df(slopes) + 1, initial=np.inf))
        if (count := min(count, fit.covariance.n_groups)) < FEW_CLUSTERS:
            yield (
                f"Some coefficients rest on only about {count:.0f} effective clusters, so their "
                'standard errors and p-values are too small. Use cov_type="CR2".'
            )
    yield (
        "With a robust covariance the noncentrality and risks are approximations, from that "
        "covariance freed of its small-sample bias."
    )


def _absorbed_note(effects: LabelledEffects) -> str:
    sizes = map("{} ({:,} levels)".format, effects.levels, effects.within.cost.levels)
    count = effects.singletons
    return (
        f"Absorbed, and never shrunk: {', '.join(sizes)}."
        + f" Rows alone at a level, and so dropped: {count:,}." * bool(count)
        + " The degrees of freedom may be a little too few." * (not effects.rank_is_exact)
    )
