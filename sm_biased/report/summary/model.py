"""The model and its data, and what its tests assume of the errors."""

import math
from collections.abc import Iterator

import numpy as np

from ...fit.base import Fit
from ...fit.regression import RegressionFit, singularity_note
from ...inputs.absorbed_effects import LabelledEffects
from ...utility.arrays import divide
from ..table import Table, decimals, significant

# Fewer degrees of freedom than this are shown.
FEW_DF = 30


def model_table(fit: Fit, yname: str | None, brief: bool) -> Table:
    """The sizes and the fit of the base estimate, in two columns."""
    design = fit.design
    response = ("Dep. Variable:", design.layout.endog_name if yname is None else str(yname))
    covariance = ("Covariance Type:", fit.covariance_label)
    if not isinstance(fit, RegressionFit):
        count = ("No. Observations:", decimals(design.nobs or math.nan, 0))
        return Table([(*response, "Model:", design.base.label), count + covariance], style="pairs")
    left = [
        response,
        ("No. Observations:", decimals(fit.stats.nobs, 0)),
        ("Rows Dropped:", decimals(fit.stats.dropped, 0)),
        ("Df Residuals:", decimals(design.df_resid, 0)),
        ("Df Model:", decimals(design.n_slopes, 0)),
    ]
    total, within = r_squared(fit)
    inflation = float(divide(fit.stats.nobs - fit.has_constant, design.df_resid, math.nan))
    scale = float(fit.outcome.scale) if design.df_resid > 0 else math.nan
    right = [
        (f"R-squared (OLS{'' if fit.has_constant else ', uncentered'}):", decimals(total)),
        ("Adj. R-squared:", decimals(1 - (1 - total) * inflation)),
        ("Residual Std. Error:", significant(math.sqrt(scale))),
        ("Within R-squared:", decimals(within))
        if fit.stats.effects
        else ("Durbin-Watson:", decimals(fit.durbin_watson)),
        covariance,
    ]
    if brief:
        right = [right[0], left[3], covariance]
    return Table([one + other for one, other in zip(left, right)], style="pairs")


def r_squared(fit: RegressionFit) -> tuple[float, float]:
    """That of OLS: in all, and within any absorbed effects."""
    squares = np.array([fit.total_squares, fit.design.moments.spread[-1] ** 2])
    total, within = 1 - divide(fit.outcome.rss, squares, math.nan)
    return total, within


def reference_rows(fit: Fit) -> list[tuple[str, str]]:
    """The line that names a robust fit's reference, and a lone focus's degrees of freedom."""
    if not (note := fit.reference_note):
        return []
    if len(fit.design.focus) == 1 and (df := fit.degrees[fit.design.focus[0]]) < FEW_DF:
        note += f"; {df:.1f} df"
    return [("Reference", note)]


def notes(fit: Fit, full: bool) -> Iterator[str]:
    """What else a reader should know of the design and the errors."""
    design = fit.design
    if not design.identified.all():
        rank = f"{design.rank} of {len(design.names)}"
        brief = f"Not identified, and so not tested: the rank is {rank}."
        yield f"* {singularity_note(design) if full else brief}"
    if not isinstance(fit, RegressionFit):
        if full:
            yield (
                f"Tests, risks and guarantees are asymptotic: they take the {design.base.label}"
                " estimate as normal with the covariance that it reports. Loss is measured by that "
                "covariance's inverse."
            )
        return
    if fit.stats.effects:
        yield _absorbed(fit.stats.effects)
    if fit.residual_check is None and fit.outcome.rss:
        yield (
            "Without single rows it could not be checked whether the errors are independent with "
            "equal variances, as all this assumes. In doubt, give cov_type."
        )
    if robust := fit.outcome.robust:
        yield from robust.notes
    if robust and full:
        yield (
            "With a robust covariance the noncentrality and risks are approximations, from that "
            "covariance freed of its small-sample bias."
        )


def _absorbed(effects: LabelledEffects) -> str:
    sizes = map("{} ({:,} levels)".format, effects.levels, effects.within.cost.levels)
    sentences = [f"Absorbed, and never shrunk: {', '.join(sizes)}."]
    if effects.singletons:
        sentences.append(f"Rows alone at a level, and so dropped: {effects.singletons:,}.")
    if not effects.rank_is_exact:
        sentences.append("The degrees of freedom may be a little too few.")
    return " ".join(sentences)
