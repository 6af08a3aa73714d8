"""The estimate that rules shrink: coefficients, and a root of their covariance."""

from dataclasses import dataclass

import numpy as np

from ..utility.arrays import BoolArray, FloatArray, lengths
from .noncentral import MANY
from .null_space import NullSpace


@dataclass(frozen=True, eq=False, kw_only=True)
class BaseEstimate:
    """Least squares, least squares within fixed effects, or another library's result.

    Attributes
    ----------
    label : str
        Its name in print.
    params : ndarray, (K,)
    root, factor : ndarray, K by rank and rank by K
        The covariance is ``root @ root.T`` times the variance ``rss / df_resid``. ``factor`` takes
        coefficients to *scores*, which are independent with that variance, and ``root`` takes them
        back. The last ``n_slopes`` scores are zero just when all the slopes are.
    scores : ndarray, (rank,)
    rss, df_resid : float
        A covariance that is taken as known has a variance of 1 on very many degrees of freedom.
    is_least_squares : bool
        If so, normal theory holds in small samples, and not only in large ones.
    slope_columns : ndarray of bool
        The coefficients that are slopes, and not a constant or a dispersion.
    sizes, spreads : ndarray
        For least squares, each column's length, and that about its mean if there is a constant.
    null_space : NullSpace
        Combinations of the coefficients that the data do not determine.
    constant, means : ndarray or None
        Coefficients that reproduce a column of ones, and the columns' means.
    nobs : int or None
    df_interval : float
        Degrees of freedom of the t reference.
    absorbs_effects : bool
        Whether fixed effects were subtracted from the rows first.
    """

    label: str
    params: FloatArray
    root: FloatArray
    factor: FloatArray
    scores: FloatArray
    rss: float
    df_resid: int
    is_least_squares: bool
    n_slopes: int
    slope_columns: BoolArray
    sizes: FloatArray
    spreads: FloatArray
    null_space: NullSpace
    nobs: int | None
    df_interval: float
    constant: FloatArray | None = None
    means: FloatArray | None = None
    absorbs_effects: bool = False

    @classmethod
    def asymptotic(
        cls,
        label: str,
        params: FloatArray,
        covariance: FloatArray,
        slope_columns: BoolArray,
        *,
        nobs: int | None,
        df_interval: float,
    ) -> "BaseEstimate":
        """An estimate that is normal in large samples, with a positive definite covariance."""
        # Factorise with the slopes first, so that their scores depend on no other coefficient.
        order, errors = np.argsort(~slope_columns, kind="stable"), np.sqrt(np.diag(covariance))
        lower = np.linalg.cholesky((covariance / np.outer(errors, errors))[np.ix_(order, order)])
        back = np.argsort(order)
        factor = np.tril(np.linalg.inv(lower))[::-1, back] / errors
        return cls(
            label=label,
            params=params,
            root=lower[back, ::-1] * errors[:, None],
            factor=factor,
            scores=factor @ params,
            rss=MANY,
            df_resid=int(MANY),
            is_least_squares=False,
            n_slopes=int(slope_columns.sum()),
            slope_columns=slope_columns,
            sizes=lengths(factor),
            spreads=lengths(factor),
            null_space=NullSpace(len(params)),
            nobs=nobs,
            df_interval=df_interval,
        )
