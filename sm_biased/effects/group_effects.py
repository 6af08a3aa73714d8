"""The effects of one factor of a regression, or a slope for each of its levels, shrunk."""

import numpy as np
import pandas as pd

from ..fit.regression import RegressionFit
from ..utility.arrays import FloatArray
from ..utility.checks import NotApplicable, listing, suggest
from ..utility.layout import Term
from .errors import Errors
from .level_effects import absorbed_effects, dummy_effects, effect_noise
from .level_slopes import bare_names, level_slopes
from .priors import PRIORS, choose_prior
from .shrinking import shrink_units
from .shrunk_effects import ShrunkEffects
from .two_factors.linked import linked_noise
from .units import ByUnit, Covariates

# Estimates whose correlations are on average below this can pass for independent.
SLIGHT = 0.05


def group_effects(
    fit: RegressionFit,
    factor: str | None,
    covariates: Covariates | None,
    weights: ByUnit | None,
    alpha: float,
    prior: str | None = None,
) -> ShrunkEffects:
    """Find the raw effects and their errors, and shrink them."""
    fit.outcome.require_noise()
    chosen = PRIORS[choose_prior(prior, has_sizes=True, has_weights=weights is not None)]
    found, may_join = _find_term(fit, factor), weights is None and chosen.takes_correlations
    joint: tuple[FloatArray, Errors] | None = None
    if isinstance(found, Term) and found.contrast is None:
        raw, errors, note = level_slopes(fit, found)
        if may_join:
            joint = raw["estimate"].to_numpy(), errors
        elif errors.typical_correlation > SLIGHT:
            raise NotApplicable(
                f"The slopes of {found.name} are correlated, and weights= and the flexible prior "
                "are for independent estimates. Leave that option out."
            )
    else:
        name = found if isinstance(found, str) else found.name
        effects = (
            absorbed_effects(fit, name) if isinstance(found, str) else dummy_effects(fit, found)
        )
        if np.bincount(effects.groups).max() < 2:
            raise NotApplicable(
                f"No two effects of {name} can be compared: other factors or regressors account "
                "for them. Leave those out, and pass what describes the levels as covariates=."
            )
        problem = fit, effects, name, chosen.uses_sizes, may_join
        noise, note, joint = linked_noise(*problem) or effect_noise(*problem)
        raw = effects.table(noise)
    _refuse_row_data(fit, len(raw), covariates=covariates, weights=weights)
    return shrink_units(raw, covariates, weights, alpha, prior, joint=joint, notes=[note])


def _find_term(fit: RegressionFit, given: str | None) -> str | Term:
    """The name of an absorbed factor, or else a term with dummies or with slopes by level."""
    absorbed = list(fit.stats.effects.levels) if fit.stats.effects else []
    terms = [term for term in fit.design.layout.terms if term.categorical]
    dummies = [term for term in terms if term.contrast is not None]
    slopes = [term for term in terms if len(term.factors) == 2]
    if given is None and len(only := absorbed or dummies) == 1:
        return only[0]
    choices: dict[str, str | Term] = {name: name for name in absorbed}
    choices |= {term.name: term for term in dummies + slopes if term.name not in choices}
    if not choices:
        raise ValueError("This model has no factor. Absorb one, as in 'y ~ x | school'.")
    if given in choices:
        return choices[given]
    for name, choice in choices.items():
        if bare_names(name) == bare_names(str(given)):
            return choice
    raise ValueError(
        f"group_effects needs the name of a factor, one of {listing(choices)}; got {given!r}. "
        f"{suggest(given, choices)}"
    )


def _refuse_row_data(fit: RegressionFit, levels: int, **arguments: object) -> None:
    """Row numbers could pass for the labels of levels."""
    lengths_of_data = {fit.stats.nobs, fit.stats.nobs + fit.stats.dropped} - {levels}
    if fit.sample:
        lengths_of_data |= {len(fit.sample.rows), len(fit.sample.selection.index)}
    for name, given in arguments.items():
        is_by_row = isinstance(given, pd.Series | pd.DataFrame) and len(given) in lengths_of_data
        if is_by_row or isinstance(given, str):
            raise ValueError(
                f"{name} needs a row for each level, not a column of the data. Collapse it first, "
                "as data.groupby(factor)[columns].mean() does."
            )
