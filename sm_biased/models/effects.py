"""`shrink_effects`: from estimates as users hold them to a ranked table."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..effects.errors import DenseErrors
from ..effects.given_errors import steadied
from ..effects.priors import PRIORS, choose_prior
from ..effects.shrinking import shrink_units
from ..effects.shrunk_effects import ShrunkEffects
from ..effects.units import ByUnit, Covariates, Units


def shrink_effects(
    estimates: ByUnit,
    std_errs: ByUnit | None = None,
    covariates: Covariates | None = None,
    weights: ByUnit | None = None,
    alpha: float = 0.05,
    *,
    cov: pd.DataFrame | ArrayLike | None = None,
    nobs: ByUnit | None = None,
    prior: str | None = None,
) -> ShrunkEffects:
    """Shrink many noisy estimates, each by its own precision, and rank them.

    Parameters
    ----------
    estimates : Series, dict or array_like
        An unbiased estimate for each unit, such as a school. The index names the units, and
        other pandas arguments are matched to it. A unit with a missing cell is left unshrunk.
    std_errs : Series, dict, array_like or float
        Their standard errors. A unit with an infinite one is shrunk all the way.
    covariates : DataFrame, Series, dict or array_like, optional
        Shrink towards a regression on these and a constant, rather than towards the mean. Text
        and categorical columns become dummies.
    weights : Series, dict or array_like, optional
        Each unit's weight in the centre and the moments of the constant prior; by default equal.
    alpha : float
        The intervals cover at least ``1 - alpha`` of the true effects on average across units.
    cov : DataFrame or array_like, optional
        In place of ``std_errs``, the covariance of up to 5,000 correlated estimates.
    nobs : Series, dict or array_like, optional
        The number of rows behind each estimate.
    prior : {"trend", "constant", "flexible"}, optional
        A centre and spread that move with ``nobs``; one centre and spread, as in R's ebci; or any
        shape, for sparse or skewed effects. By default the trend, if there are ``nobs`` and no
        ``weights``, and otherwise the constant. Unless the constant is named, a clear relation of
        the standard errors to the estimates is kept out of the shrinkage.

    Returns
    -------
    ShrunkEffects
        With ``table``, ``variance``, ``summary()`` and ``plot()``.

    Examples
    --------
    >>> means = {"Ash": 3.0, "Birch": 2.5, "Cedar": -1.0, "Elm": -2.0, "Fir": 0.5}
    >>> found = smb.shrink_effects(means, [2.0, 0.5, 0.5, 1.0, 1.0])
    >>> found.table["rank"].to_dict()
    {'Ash': 2, 'Birch': 1, 'Cedar': 4, 'Elm': 5, 'Fir': 3}
    >>> round(found.variance, 2)
    2.44
    """
    units = Units.of(estimates, std_errs, cov, covariates, weights, nobs)
    named, prior = prior, choose_prior(prior, nobs is not None, weights is not None)
    values, joint = units.numbers(estimates, "estimates"), None
    if std_errs is not None and cov is None:
        errors = units.numbers(std_errs, "std_errs")
    elif cov is not None and std_errs is None:
        if weights is not None or not PRIORS[prior].takes_correlations:
            option = f'prior="{prior}"' if weights is None else "weights="
            raise ValueError(
                f"{option} is for independent estimates, and cannot go with cov. Leave it out, or "
                "pass std_errs if the estimates are independent."
            )
        DenseErrors.require_room(len(values))
        matrix = units.covariance(cov)
        errors, joint = np.sqrt(np.diag(matrix)), (values, DenseErrors(matrix))
    else:
        raise TypeError("Pass either std_errs or, if the estimates are correlated, cov.")
    raw = pd.DataFrame({"estimate": values, "std_err": errors}, units.labels.copy(), copy=True)
    if nobs is not None:
        sizes = units.numbers(nobs, "nobs")
        is_whole = np.all((sizes == np.rint(sizes)) & (np.abs(sizes) < 2**53))
        raw.insert(0, "nobs", sizes.astype(np.int64 if is_whole else float))
    covariates = None if covariates is None else units.frame(covariates)
    weights = None if weights is None else units.numbers(weights, "weights")
    takes_errors_as_known = joint is not None or (named is not None and prior == "constant")
    raw, notes = (raw, []) if takes_errors_as_known else steadied(raw)
    return shrink_units(raw, covariates, weights, alpha, prior, joint=joint, notes=notes)
