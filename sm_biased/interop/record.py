"""What is kept of a fitted model, and the checks that every source must pass."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg

from ..utility.arrays import BoolArray, FloatArray, IntArray, divide, lengths
from ..utility.checks import NotApplicable, listing
from ..utility.layout import Layout

# Both are on the scale of correlations. Sandwiches of collinear designs lose many digits.
ASYMMETRY = 1e-4
SINGULARITY = 1e-12


class Foreign(Protocol):
    """An object of a library that is not imported, so that its members cannot be checked."""

    def __getattr__(self, name: str) -> Any: ...
    def __setattr__(self, name: str, value: object) -> None: ...


class Predictor(Protocol):
    """The source's ``predict`` under other coefficients, which are in the order of the names."""

    def __call__(self, params: FloatArray, /, *args: object, **options: object) -> object: ...


@dataclass(frozen=True, eq=False)
class LinearRows:
    """The rows behind a least-squares or 2SLS fit.

    ``regressors``, ``instruments`` and ``residuals`` are weighted and free of absorbed effects.
    ``response``, ``columns`` and ``labels`` are as the user gave them, and identify the rows.
    ``kind`` is "classical", "robust", "HC2", "HC3", "clustered", "CR2" or "CR3".
    """

    response: FloatArray
    columns: pd.DataFrame
    labels: pd.Index | None
    weights: FloatArray
    regressors: FloatArray
    instruments: FloatArray | None
    residuals: FloatArray
    df_resid: float
    kind: str
    clusters: Sequence[IntArray]

    @property
    def instrumented(self) -> FloatArray:
        """The regressors; for 2SLS, as the first stage fits them."""
        regressors = np.asarray(self.regressors, dtype=float)
        if self.instruments is None:
            return regressors
        basis = orthonormal_columns(self.instruments)
        return basis @ (basis.T @ regressors)


def orthonormal_columns(columns: FloatArray) -> FloatArray:
    """A basis of the columns' span, whatever their units."""
    return linalg.orth(divide(columns, lengths(columns), 0.0)) if columns.size else columns


def not_linear() -> NoReturn:
    """The ``linear_rows`` of a model that has none."""
    raise NotApplicable("they are not both least-squares or 2SLS fits that hold their rows")


@dataclass(frozen=True, eq=False)
class FittedModel:
    """Estimates and their covariance, from any source. The arrays are copies.

    Attributes
    ----------
    layout : Layout
        Names of the response and coefficients, and a formula's terms.
    params, cov : ndarray
        Finite, and ``cov`` symmetric. It may be singular: see `require_nonsingular`.
    label, cov_label : str
        The model, such as "Logit", and its covariance, such as "HC1" or "40 clusters".
    nobs : int or None
    df : float
        Degrees of freedom of the source's t reference; infinite for a normal one.
    n_clusters : int or None
        For two ways of clustering, the smaller count; for a HAC covariance, `kernel_clusters`.
    constant : tuple of str
        The intercept, each equation's intercept, or the dummies that stand in for one.
    ancillary : tuple of str
        Variances, dispersions, thresholds and the like.
    unidentified : tuple of str
        Coefficients to which the source gave arbitrary values, because of a singular design.
    absorbed : tuple of str
        The factors whose fixed effects were removed.
    is_least_squares : bool
        Whether the source is a plain statsmodels OLS or WLS result that still has its rows.
    is_instrumented : bool
        Whether it is a 2SLS, LIML or GMM fit with endogenous regressors.
    predict : callable or None
        ``predict(params, ...)`` passes its other arguments to the source's ``predict``.
    linear_rows : callable
        Returns `LinearRows`, or raises `NotApplicable` with the reason that there are none.
    """

    layout: Layout
    params: FloatArray
    cov: FloatArray
    label: str = "Estimate"
    cov_label: str = "given"
    nobs: int | None = None
    df: float = math.inf
    n_clusters: int | None = None
    constant: tuple[str, ...] = ()
    ancillary: tuple[str, ...] = ()
    unidentified: tuple[str, ...] = ()
    absorbed: tuple[str, ...] = ()
    is_least_squares: bool = False
    is_instrumented: bool = False
    predict: Predictor | None = field(default=None, repr=False)
    linear_rows: Callable[[], LinearRows] = field(default=not_linear, repr=False)

    def __post_init__(self) -> None:
        params, cov = np.array(self.params, dtype=float), np.array(self.cov, dtype=float)
        _check_estimates(self.layout.index, params, cov)
        object.__setattr__(self, "params", params)
        object.__setattr__(self, "cov", (cov + cov.T) / 2)

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients' names."""
        return self.layout.names

    @property
    def std_errs(self) -> FloatArray:
        """The coefficients' standard errors."""
        return np.sqrt(np.diag(self.cov))

    @property
    def slopes(self) -> BoolArray:
        """Which coefficients are neither constant nor ancillary."""
        return ~self.layout.index.isin([*self.constant, *self.ancillary])

    def require_nonsingular(self, contrasts: FloatArray | None = None) -> None:
        """Raise ValueError unless the covariance is positive definite, whatever the units.

        With ``contrasts``, independent rows of weights, only those combinations are checked.
        """
        cov = self.cov if contrasts is None else contrasts @ self.cov @ contrasts.T
        errors = np.sqrt(np.abs(np.diag(cov)))
        values, vectors = np.linalg.eigh(divide(cov, np.outer(errors, errors), 0.0))
        null = values <= SINGULARITY * values[-1]
        if not null.any():
            return
        involved = np.abs(vectors[:, null]).max(axis=1) > 1e-4
        if contrasts is not None:
            involved = contrasts[involved].any(axis=0)
        cure = "Drop collinear columns, and coefficients that are fixed."
        if values[0] < -1e-6:
            cure = "Some combination has a negative variance, as two-way clustering can give."
        elif self.n_clusters and self.n_clusters <= len(cov):
            cure = f"{self.n_clusters} clusters are too few for so many. Use fewer coefficients."
        raise ValueError(
            f"The covariance must be positive definite; it is singular or worse, with rank "
            f"{np.count_nonzero(~null)} of {len(cov)}, in {listing(self.layout.index[involved])}. "
            + cure
        )


def _check_estimates(names: pd.Index, params: FloatArray, cov: FloatArray) -> None:
    count = len(names)
    if not count or params.shape != (count,) or cov.shape != (count, count):
        raise ValueError(
            "Expected a vector of one or more coefficients and a square covariance matrix with a "
            f"row for each; got shapes {params.shape} and {cov.shape}."
            + " For independent estimates pass np.diag(std_errs**2)."
            * (cov.shape == (count,))
        )
    if not names.is_unique:
        twice = listing(names[names.duplicated()].unique())
        raise ValueError(f"Coefficients need distinct names; got {twice} more than once.")
    if not (finite := np.isfinite(params)).all():
        raise ValueError(
            f"The coefficients must be finite; got NaN or infinity for {listing(names[~finite])}. "
            "Check that the fit converged."
        )
    variances = np.diag(cov)
    faulty: BoolArray = ~np.isfinite(variances) | (variances < 0)
    if (faulty := faulty if faulty.any() else ~np.all(np.isfinite(cov), axis=0)).any():
        raise ValueError(
            "The covariance must be finite, with no negative variance; it is not for "
            f"{listing(names[faulty])}. Those may be fixed, on a boundary or not identified. "
            "Refit without them, or pass (params, cov) for the other coefficients."
        )
    uneven = np.abs(cov - cov.T) > ASYMMETRY * np.outer(*[np.sqrt(variances)] * 2)
    if uneven.any():
        row, column = np.argwhere(uneven)[0]
        raise ValueError(
            f"The covariance must be symmetric; for {names[row]} and {names[column]} it has "
            f"{cov[row, column]:g} and {cov[column, row]:g}. Pass the whole matrix."
        )


def kernel_clusters(periods: int, lags: float) -> int:
    """The clusters that a Bartlett kernel is worth (Lazarus, Lewis, Stock and Watson, 2018)."""
    return int(min(1.5 * periods / (lags + 1) + 1, periods))


def require_convergence(converged: object, label: str) -> None:
    """Refuse a fit whose optimiser stopped early."""
    if not converged:
        raise ValueError(
            f"The {label} fit did not converge, so its estimates and covariance cannot be trusted. "
            "Refit with more iterations or another optimiser, or rescale the regressors."
        )


def codes_by_way(groups: ArrayLike | None) -> list[IntArray]:
    """For each way of clustering, the rows' clusters, numbered in order of appearance."""
    if groups is None:
        return []
    columns = np.asarray(groups)
    return [pd.factorize(column)[0] for column in columns.reshape(len(columns), -1).T]


def count_clusters(clusters: Sequence[IntArray]) -> int | None:
    """The number of clusters, the smaller of two, or None."""
    return min((int(codes.max()) + 1 for codes in clusters), default=None)


def covariance_label(name: str, n_clusters: int | None) -> str:
    """The source's name for its covariance, with the number of clusters."""
    if n_clusters is None:
        return name
    return f"{name}, " * (name.lower() not in ("cluster", "clustered")) + f"{n_clusters} clusters"


def covariance_kind(name: str, kinds: dict[str, str]) -> str:
    """The `LinearRows.kind` of a covariance, by the source's name for it."""
    if name not in kinds:
        raise NotApplicable(f"it is not computed under the covariance {name!r}")
    return kinds[name]
