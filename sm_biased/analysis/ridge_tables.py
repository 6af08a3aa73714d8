"""The ridge path of a fit, its choices of k, and what other programs call them.

Options such as ``scaling`` and ``unpenalized`` are those of `rules.Ridge`. They default to the
fit's own, if it has a ridge estimate.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..fit.base import Labelled
from ..fit.member import BaseResults, Member
from ..fit.regression import RegressionFit
from ..restrictions.restriction import RestrictionLike
from ..rules import Liu, Ridge
from ..rules.ridge import path
from ..rules.ridge.conventions import penalty_multiple
from ..rules.ridge.penalty import Names, TargetLike
from ..utility.arrays import FloatArray
from ..utility.checks import NotApplicable, check_number
from ..utility.inherited import INHERITED, Inherited, overrides

OPTIONS = ("scaling", "unpenalized", "penalty_factors", "target", "subject_to", "almost_unbiased")


def ridge_path(
    results: BaseResults[RegressionFit],
    k: ArrayLike | None = None,
    *,
    df: ArrayLike | None = None,
    scaling: str | Inherited = INHERITED,
    unpenalized: Names | Inherited = INHERITED,
    penalty_factors: dict[str, float] | Inherited | None = INHERITED,
    target: TargetLike | Inherited = INHERITED,
    subject_to: RestrictionLike | Inherited = INHERITED,
    almost_unbiased: bool | Inherited = INHERITED,
) -> pd.DataFrame:
    """Ridge estimates and diagnostics, with a row for each k.

    Parameters
    ----------
    k : array_like, optional
        By default 0, if the design has full rank, and a grid that spans its eigenvalues.
    df : array_like, optional
        In place of k, effective degrees of freedom, the intercept included.
    scaling, unpenalized, penalty_factors, target, subject_to, almost_unbiased
        As for `rules.Ridge`. By default those of this fit's ridge estimate, if it has one.

    Returns
    -------
    DataFrame
        ``path["params"]``, ``["standardized"]``, ``["sampling_se"]`` and ``["vif"]`` have a
        column for each coefficient. ``df``, ``norm``, ``rss``, ``rmse``, ``variance``,
        ``bias2``, ``mse``, ``gcv``, ``cp``, ``aic`` and ``bic`` are single columns, and so is
        ``loo`` where the rows are at hand and leave-one-out is defined.

    Raises
    ------
    ValueError
        If both ``k`` and ``df`` are given, or a value is negative.
    NotApplicable
        If no k gives such a ``df``.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.BiasedRegression(data.endog, sm.add_constant(data.exog)).fit()
    >>> result.ridge_path([0, 0.1, 1])["df"].round(2).tolist()
    [4.0, 3.5, 2.25]
    """
    rule = Ridge(0.0, **own_options(results, Ridge) | overrides(locals(), OPTIONS))
    return path.ridge_path(results._fit.design, results._fit.outcome, rule, k, df)


def liu_path(
    results: BaseResults[RegressionFit],
    d: ArrayLike | None = None,
    *,
    k: float | Inherited = INHERITED,
    scaling: str | Inherited = INHERITED,
    unpenalized: Names | Inherited = INHERITED,
    penalty_factors: dict[str, float] | Inherited | None = INHERITED,
    target: TargetLike | Inherited = INHERITED,
    subject_to: RestrictionLike | Inherited = INHERITED,
    almost_unbiased: bool | Inherited = INHERITED,
) -> pd.DataFrame:
    """Liu estimates and diagnostics, with a row for each d.

    Parameters
    ----------
    d : array_like, optional
        By default 51 values from 0 to 1.
    k, scaling, unpenalized, penalty_factors, target, subject_to, almost_unbiased
        As for `rules.Liu`. By default those of this fit's Liu estimate, if it has one.

    Returns
    -------
    DataFrame
        With the columns of `ridge_path`.

    Raises
    ------
    ValueError
        If a value of ``d`` is not a finite number, or an option is out of range.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.BiasedRegression(data.endog, sm.add_constant(data.exog)).fit()
    >>> result.liu_path([0, 0.5, 1])["df"].round(2).tolist()
    [2.25, 3.12, 4.0]
    """
    rule = Liu(1.0, **own_options(results, Liu) | overrides(locals(), ("k", *OPTIONS)))
    return path.liu_path(results._fit.design, results._fit.outcome, rule, d)


def ridge_penalties(
    results: BaseResults[RegressionFit],
    *,
    df_resid: int | None = None,
    scaling: str | Inherited = INHERITED,
    unpenalized: Names | Inherited = INHERITED,
    penalty_factors: dict[str, float] | Inherited | None = INHERITED,
    target: TargetLike | Inherited = INHERITED,
    subject_to: RestrictionLike | Inherited = INHERITED,
    almost_unbiased: bool | Inherited = INHERITED,
) -> pd.DataFrame:
    """The penalty that each named way of choosing k would give.

    Parameters
    ----------
    df_resid : int, optional
        Replaces the divisor of the error variance. R's lmridge uses one more than OLS does.
    scaling, unpenalized, penalty_factors, target, subject_to, almost_unbiased
        As for `ridge_path`.

    Returns
    -------
    DataFrame
        ``k`` and the effective ``df``, with a row for each way that applies to these data.

    Raises
    ------
    NotApplicable
        If there is no slope to penalise.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.BiasedRegression(data.endog, sm.add_constant(data.exog)).fit()
    >>> result.ridge_penalties()["k"][["hkb", "gcv"]].round(3).to_dict()
    {'hkb': 0.026, 'gcv': 0.051}
    """
    rule = Ridge(0.0, **own_options(results, Ridge) | overrides(locals(), OPTIONS))
    return path.ridge_penalties(results._fit.design, results._fit.outcome, rule, df_resid)


def k_to(
    results: BaseResults[RegressionFit],
    program: str,
    k: float | None = None,
    *,
    scaling: str | Inherited = INHERITED,
    unpenalized: Names | Inherited = INHERITED,
    penalty_factors: dict[str, float] | Inherited | None = INHERITED,
    target: TargetLike | Inherited = INHERITED,
    subject_to: RestrictionLike | Inherited = INHERITED,
    almost_unbiased: bool | Inherited = INHERITED,
) -> float | Labelled:
    """The penalty at which another program gives the same coefficients.

    Parameters
    ----------
    program : {"mass", "genridge", "lmridge", "glmnet", "scikit-learn", "sas", "statsmodels"}
        On the correlation scale, scikit-learn's ``alpha`` is for use after its
        ``StandardScaler``. That of statsmodels has a value for each coefficient.
    k : float, optional
        By default that of this fit's ridge estimate.
    scaling, unpenalized, penalty_factors, target, subject_to, almost_unbiased
        As for `ridge_path`.

    Returns
    -------
    float, or a Series or ndarray for statsmodels

    Raises
    ------
    NotApplicable
        If no penalty of that program gives this fit, as with factors, a focus or any option but
        ``scaling``.
    ValueError
        If the program is unknown, or there is neither a ``k`` nor a ridge estimate.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.RidgeRegression(data.endog, sm.add_constant(data.exog)).fit(0.1)
    >>> round(result.k_to("mass"), 3)
    2.1
    """
    if k is None:
        if (member := _first(results, Ridge)) is None:
            raise ValueError("These results have no Ridge estimate, so give the k to convert.")
        k = float(member.estimate.tuning["k"])
    multiple = _multiple(results, program, locals())
    penalty = np.where(multiple > 0, check_number("k", k, 0), 0.0) * multiple
    return results._fit.by_name(penalty) if penalty.ndim else float(penalty)


def k_from(
    results: BaseResults[RegressionFit],
    program: str,
    penalty: ArrayLike,
    *,
    scaling: str | Inherited = INHERITED,
    unpenalized: Names | Inherited = INHERITED,
    penalty_factors: dict[str, float] | Inherited | None = INHERITED,
    target: TargetLike | Inherited = INHERITED,
    subject_to: RestrictionLike | Inherited = INHERITED,
    almost_unbiased: bool | Inherited = INHERITED,
) -> float:
    """The k that reproduces another program's penalty: the inverse of `k_to`.

    Parameters
    ----------
    program : str
        As for `k_to`.
    penalty : float or array_like
        That of statsmodels may have a value for each coefficient.
    scaling, unpenalized, penalty_factors, target, subject_to, almost_unbiased
        As for `ridge_path`.

    Returns
    -------
    float

    Raises
    ------
    NotApplicable
        As for `k_to`.
    ValueError
        If the program is unknown, or no k reproduces the penalty.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.BiasedRegression(data.endog, sm.add_constant(data.exog)).fit()
    >>> round(result.k_from("mass", 2.1), 3)
    0.1
    """
    multiple = _multiple(results, program, locals())
    if not multiple.ndim:
        return check_number("penalty", penalty, 0) / float(multiple)
    if isinstance(penalty, pd.Series):
        penalty = penalty.reindex(results._fit.design.names)
    alpha = np.asarray(penalty, dtype=float)
    if alpha.shape in ((), multiple.shape):
        k = check_number("penalty", (alpha * np.ones_like(multiple)).sum() / multiple.sum(), 0)
        if np.allclose(alpha, k * multiple, rtol=1e-8, atol=0):
            return k
    raise ValueError(
        f"No k reproduces alpha={penalty!r}: statsmodels penalises the raw columns, and the "
        "intercept unless its alpha is 0. For one alpha on every column, build the model with "
        "hasconst=False and use scaling='none'; for unequal ones use penalty_factors."
    )


def _multiple(
    results: BaseResults[RegressionFit], program: str, arguments: Mapping[str, object]
) -> FloatArray:
    """The other program's penalty for k = 1."""
    if (rows := results._fit.outcome.rows) is not None and rows.sigma_root is not None:
        raise NotApplicable("A fit with sigma has no known equivalent in other programs.")
    rule = Ridge(0.0, **own_options(results, Ridge) | overrides(arguments, OPTIONS))
    return penalty_multiple(results._fit.design, rule, program)


def _first(results: BaseResults[RegressionFit], kind: type) -> Member | None:
    return next((m for m in results._members.values() if isinstance(m.rule, kind)), None)


def own_options(results: BaseResults[RegressionFit], kind: type) -> dict[str, Any]:
    """How this fit's first rule of a kind penalises, apart from how much."""
    if (member := _first(results, kind)) is None:
        return {}
    names = ("k", *OPTIONS) if kind is Liu else OPTIONS
    return {name: getattr(member.rule, name) for name in names}
