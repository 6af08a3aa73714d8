"""The ridge path of a fit, its choices of k, and what other programs call them.

Options such as ``scaling`` and ``unpenalized`` are those of `rules.Ridge`. They default to the
fit's own, if it has a ridge estimate.
"""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import NotApplicable, check_number
from ..rules import Liu, Ridge
from ..rules.ridge import path
from ..rules.ridge.conventions import penalty_multiple
from .member import Estimators, Member
from .regression_fit import RegressionFit


def ridge_path(
    results: Estimators[RegressionFit], k: Any = None, *, df: Any = None, **options: Any
) -> pd.DataFrame:
    """Ridge estimates and diagnostics, with a row for each k.

    Parameters
    ----------
    k : array_like, optional
        By default 0, if the design has full rank, and a grid that spans its eigenvalues.
    df : array_like, optional
        In place of k, effective degrees of freedom, the intercept included.
    **options
        Those of `rules.Ridge`; by default as in this fit.

    Returns
    -------
    DataFrame
        ``path["params"]``, ``["standardized"]``, ``["sampling_se"]`` and ``["vif"]`` have a
        column for each coefficient. ``df``, ``norm``, ``rss``, ``rmse``, ``variance``,
        ``bias2``, ``mse``, ``gcv``, ``cp``, ``aic`` and ``bic`` are single columns, and so is
        ``loo`` where the rows are at hand and leave-one-out is defined.
    """
    options = own_options(results, Ridge) | options
    return path.ridge_path(results._fit.design, results._fit.outcome, k, df=df, **options)


def liu_path(results: Estimators[RegressionFit], d: Any = None, **options: Any) -> pd.DataFrame:
    """As `ridge_path`, for `rules.Liu`, with a row for each d; by default from 0 to 1."""
    return path.liu_path(
        results._fit.design, results._fit.outcome, d, **own_options(results, Liu) | options
    )


def ridge_penalties(
    results: Estimators[RegressionFit], *, df_resid: int | None = None, **options: Any
) -> pd.DataFrame:
    """The ``k`` and effective ``df`` that each named rule would choose.

    ``df_resid`` replaces the divisor of the error variance. R's lmridge uses one more than
    OLS does.
    """
    options = own_options(results, Ridge) | options
    return path.ridge_penalties(results._fit.design, results._fit.outcome, df_resid, **options)


def k_to(
    results: Estimators[RegressionFit], program: str, k: float | None = None, **options: Any
) -> Any:
    """The penalty at which another program gives the same coefficients.

    Parameters
    ----------
    program : {"mass", "genridge", "lmridge", "glmnet", "scikit-learn", "sas", "statsmodels"}
        On the correlation scale, scikit-learn's ``alpha`` is for use after its
        ``StandardScaler``. That of statsmodels has a value for each coefficient.
    k : float, optional
        By default that of this fit's ridge estimate.
    """
    if k is None:
        if (member := _first(results, Ridge)) is None:
            raise ValueError("These results have no Ridge estimate, so give the k to convert.")
        k = float(member.estimate.tuning["k"])
    multiple = _multiple(results, program, options)
    penalty = np.where(multiple > 0, check_number("k", k, 0), 0.0) * multiple
    return results._fit.by_name(penalty) if penalty.ndim else float(penalty)


def k_from(results: Estimators[RegressionFit], program: str, penalty: Any, **options: Any) -> float:
    """The k that reproduces another program's penalty: the inverse of `k_to`."""
    multiple = _multiple(results, program, options)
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


def _multiple(results: Estimators[RegressionFit], program: str, options: dict[str, Any]) -> Any:
    if (rows := results._fit.outcome.rows) is not None and rows.sigma_root is not None:
        raise NotApplicable("A fit with sigma has no known equivalent in other programs.")
    rule = Ridge(0.0, **own_options(results, Ridge) | options)
    return penalty_multiple(results._fit.design, rule, program)


def _first(results: Estimators[RegressionFit], kind: type) -> Member | None:
    return next((m for m in results._members.values() if isinstance(m.rule, kind)), None)


def own_options(results: Estimators[RegressionFit], kind: type) -> dict[str, Any]:
    """How this fit's first rule of a kind penalises, apart from how much."""
    if (member := _first(results, kind)) is None:
        return {}
    names = [field.name for field in dataclasses.fields(kind)[1:]]
    amounts = ("df", "max_norm", "rss_increase", "min_k")
    return {n: getattr(member.rule, n) for n in names if n not in amounts}
