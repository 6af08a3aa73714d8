"""`variance_components`: from a fit with two absorbed factors to a table."""

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from ...core.inference import ols_inference
from ...fit.regression import RegressionFit
from ...inputs.absorbed_effects import LabelledEffects
from ...utility.arrays import FloatArray, IntArray, divide, totals
from ...utility.checks import NotApplicable
from ..residuals import Residuals
from .leave_out import Components, leave_out, with_uncertain_controls
from .matches import Matches, renumbered
from .other_terms import OtherTerms

# Controls and further factors hardly change the noise if they are fewer than this share of moves.
FEW_TERMS = 0.005


def variance_components(fit: RegressionFit, first: str | None, second: str | None) -> pd.DataFrame:
    """The plug-in and leave-out variances, covariance and correlation of two factors' effects."""
    effects = fit.stats.effects
    if effects is None or len(effects.levels) < 2:
        raise NotApplicable(
            "variance_components needs two absorbed factors, as in 'wage ~ age | worker + firm'. "
            "For one factor, use group_effects().variance."
        )
    names = _two_names(effects, first, second)
    rows = fit.require_sample("variance_components").rows
    fit.outcome.require_noise()
    # The factor with more levels takes the part of the workers.
    roles = sorted(names, key=lambda name: (-len(effects.levels[name]), name))
    worker, firm = map(effects.position, roles)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    matches, of_row = Matches.of_rows(rows.codes[worker], rows.codes[firm], weights)
    # A worker with a singleton row was the only link to that row's firm, and so is pruned too.
    is_whole = effects.counts[worker] == effects.within.counts[worker]
    kept = matches.leave_out_set(is_whole[matches.workers])
    if not kept.any():
        raise NotApplicable(
            f"No two levels of {roles[1]} stay connected when any one {roles[0]} is left out. "
            f"Variance components need several levels of {roles[0]} that move between them."
        )

    residuals = rows.unwhiten(rows.whitened_residuals(fit.outcome.params, fit.design.moments.means))
    means = totals(of_row, weights * residuals) / matches.weights
    # The variance of each match's mean, as the spread of its own rows shows it.
    shares = (1.0 if rows.own_weights is None else rows.own_weights) / matches.weights[of_row]
    squares = divide(shares * weights * (residuals - means[of_row]) ** 2, 1 - shares, 0.0)
    within_noise, means = (totals(of_row, squares) / matches.weights)[kept], means[kept]
    # The two factors' effects are put back, and the controls stay out.
    codes = matches.workers[kept], matches.firms[kept]
    values, loadings = zip(*(_identified_effects(fit, effects, *one) for one in zip(roles, codes)))
    means += sum(values)
    matches, inflation = matches.take(kept), 1.0
    covariance = ols_inference(fit.design, fit.outcome).covariance()
    further = sum(len(levels) for name, levels in effects.levels.items() if name not in names)
    moves = len(matches.workers) - len(matches.worker_weights)
    if fit.design.n_slopes + further > FEW_TERMS * moves and (whitened := Residuals.of(fit)):
        others = OtherTerms.simulated(whitened, [worker, firm], of_row)
        within_noise, inflation = others.within * within_noise, others.between
        if others.errors:
            parts = zip(loadings, others.errors, codes)
            loadings = tuple(np.hstack([own, drawn[at]]) for own, drawn, at in parts)
            covariance = block_diag(covariance, np.eye(others.errors[0].shape[1]))
    means -= np.average(means, weights=matches.weights)
    found = leave_out(matches, means, within_noise, inflation)
    found = with_uncertain_controls(found, matches.weights, list(loadings), covariance)

    table = _table(found, names, [roles.index(name) for name in names])
    nobs = int(np.bincount(of_row, rows.counts)[kept].sum())
    levels = dict(zip(roles, (len(matches.worker_weights), len(matches.firm_weights))))
    table.attrs = {
        "nobs": nobs,
        "pruned_nobs": int(effects.counts[worker].sum()) - nobs,
        "levels": {name: levels[name] for name in names},
        "pruned_levels": {name: len(effects.levels[name]) - levels[name] for name in names},
        "movers": len(np.unique(matches.workers[matches.of_mover])),
    }
    return table


def _two_names(effects: LabelledEffects, first: str | None, second: str | None) -> list[str]:
    others = (name for name in effects.levels if name not in (first, second))
    names = [next(others) if name is None else name for name in (first, second)]
    if effects.position(names[0]) == effects.position(names[1]):
        raise ValueError(f"first and second must be different factors; got {first!r} twice.")
    return names


def _identified_effects(
    fit: RegressionFit, effects: LabelledEffects, name: str, codes: IntArray
) -> tuple[FloatArray, FloatArray]:
    """A factor's effect at each of the ``codes``, and how much it falls with each coefficient."""
    design, solved, position = fit.design, effects.within.effects, effects.position(name)
    levels = np.flatnonzero(np.bincount(codes))
    values = solved.values[position][levels]
    # A regressor that is wholly absorbed has no slope, and its part stays in the effects.
    loadings = (values - values[0])[:, :-1] * design.slope_columns
    if np.ptp(solved.groups(position)[levels]) or not design.estimable_rows(loadings).all():
        raise NotApplicable(
            f"The effects of {name} cannot be told from those of the other terms, so their "
            "variance is not defined. Drop the factor or regressor that overlaps with them, such "
            "as an industry beside its firms."
        )
    codes = renumbered(codes)
    return (values[:, -1] - loadings @ fit.outcome.params)[codes], loadings[codes]


def _table(found: Components, names: list[str], order: list[int]) -> pd.DataFrame:
    """The rows in the user's order, and the correlation with its error by the delta method."""
    order, pair = [*order, 2], ", ".join(names)
    plug_in, estimates = (
        np.append(one[order], one[2] / _spread(one)) for one in (found.plug_in, found.leave_out)
    )
    slopes = np.append(divide(-estimates[3] / 2, found.leave_out[:2], 0), 1 / _spread(estimates))
    variances = np.append(np.diag(found.covariance)[order], slopes @ found.covariance @ slopes)
    return pd.DataFrame(
        {"plug_in": plug_in, "leave_out": estimates, "std_err": np.sqrt(variances)},
        [f"var({names[0]})", f"var({names[1]})", f"cov({pair})", f"corr({pair})"],
    )


def _spread(components: FloatArray) -> float:
    """The product of the two standard deviations; NaN unless both variances are positive."""
    return float(np.sqrt(components[:2]).prod()) if components[:2].min() > 0 else np.nan
