"""What is kept of a fitted model, and the checks that every source must pass."""

import math
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ..core.reference import ContrastReference
from ..utility.arrays import BoolArray, FloatArray, divide
from ..utility.checks import NotApplicable, listing
from ..utility.layout import Layout
from .rows import SERIAL, LinearRows, no_rows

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
    kind : str
        As in `Dependence`.
    nobs : int or None
    df : float
        Degrees of freedom of the source's t reference; infinite for a normal one.
    n_clusters : int or None
        For two ways of clustering, the smaller count.
    constant : tuple of str
        The intercept, each equation's intercept, or the dummies that stand in for one.
    ancillary : tuple of str
        Variances, dispersions, thresholds and the like.
    knows_slopes : bool
        Whether all the other coefficients are known to be slopes, which may be set to zero.
    unidentified : tuple of str
        Coefficients to which the source gave arbitrary values, because of a singular design.
    absorbed : tuple of str
        The factors whose fixed effects were removed.
    is_linear, is_instrumented : bool
        Whether the estimate is least squares or 2SLS, and whether it has endogenous regressors.
    is_stripped : bool
        Whether the user had the result drop its data.
    own_reference : ContrastReference or None
        For a fit of ours, that of its coefficients.
    predict : callable or None
        ``predict(params, ...)`` passes its other arguments to the source's ``predict``.
    is_feasible : callable
        Whether some coefficients lie in the model's parameter space.
    rows : callable
        Returns `LinearRows`, or raises `NotApplicable` with the reason that there are none.
    """

    layout: Layout
    params: FloatArray
    cov: FloatArray
    label: str = "Base"
    cov_label: str = "given"
    kind: str = "classical"
    nobs: int | None = None
    df: float = math.inf
    n_clusters: int | None = None
    constant: tuple[str, ...] = ()
    ancillary: tuple[str, ...] = ()
    knows_slopes: bool = True
    unidentified: tuple[str, ...] = ()
    absorbed: tuple[str, ...] = ()
    is_linear: bool = False
    is_instrumented: bool = False
    is_stripped: bool = False
    own_reference: ContrastReference | None = None
    predict: Predictor | None = field(default=None, repr=False)
    is_feasible: Callable[[FloatArray], bool] = field(default=lambda params: True, repr=False)
    rows: Callable[[], LinearRows] = field(default=no_rows, repr=False)

    def __post_init__(self) -> None:
        params, cov = np.array(self.params, dtype=float), np.array(self.cov, dtype=float)
        _check_estimates(self.layout.index, params, cov, self.constant if self.absorbed else ())
        object.__setattr__(self, "params", params)
        object.__setattr__(self, "cov", (cov + cov.T) / 2)

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients' names."""
        return self.layout.names

    @property
    def std_errs(self) -> FloatArray:
        """The coefficients' standard errors."""
        variances = np.diag(self.cov)
        return np.sqrt(np.where(variances < 0, np.nan, variances))

    @property
    def slopes(self) -> BoolArray:
        """Which coefficients are neither constant nor ancillary."""
        return ~self.layout.index.isin([*self.constant, *self.ancillary])

    def linear_rows(self) -> LinearRows:
        """The rows of a least-squares or 2SLS fit whose errors are not serially correlated."""
        if self.kind in SERIAL:
            raise NotApplicable(f"it is not computed under the covariance {self.kind.lower()!r}")
        if not self.is_linear or self.rows is no_rows:
            raise NotApplicable("they are not both least-squares or 2SLS fits that hold their rows")
        return self.rows()

    def definite_cov(self, restriction: FloatArray) -> FloatArray:
        """``cov``, made positive definite without a change to anything that is restricted.

        Few clusters, or effects that account for the constant, leave some other combination no
        variance given the restricted ones; two-way clustering can leave it a negative one.
        """
        is_estimated = np.diag(self.cov).all() and not self.unidentified
        self.require_nonsingular(restriction if is_estimated or self.absorbed else None)
        units = np.sqrt(np.abs(np.diag(self.cov)))
        units[units == 0] = 1.0
        cov, rows = self.cov / np.outer(units, units), restriction * units
        rows, free = np.split(np.linalg.qr(rows.T, mode="complete")[0].T, [len(rows)])
        given = cov - cov @ rows.T @ np.linalg.solve(rows @ cov @ rows.T, rows @ cov)
        variances, axes = np.linalg.eigh(free @ given @ free.T)
        lift = np.where(variances < SINGULARITY, 1e-8 - variances, 0.0)
        axes = units[:, None] * (free.T @ axes)
        return self.cov + axes * lift @ axes.T

    def require_nonsingular(self, contrasts: FloatArray | None = None) -> None:
        """Raise ValueError unless the covariance is positive definite, whatever the units.

        With ``contrasts``, independent rows of weights, only those combinations are checked.
        """
        cov = self.cov if contrasts is None else contrasts @ self.cov @ contrasts.T
        errors = np.sqrt(np.abs(np.diag(cov)))
        values, vectors = np.linalg.eigh(divide(cov, np.outer(errors, errors), 0.0))
        null = values <= SINGULARITY * values.max(initial=0.0)
        if not null.any():
            return
        involved = np.abs(vectors[:, null]).max(axis=1) > 1e-4
        if contrasts is not None:
            involved = contrasts[involved].any(axis=0)
        cure = "Drop collinear columns, and coefficients that are fixed."
        if values[0] < -1e-6:
            cure = (
                "Two-way clustering can give a negative variance: restrict fewer, or use one way."
            )
        elif self.n_clusters and self.n_clusters <= len(cov):
            cure = f"{self.n_clusters} clusters are too few for so many. Restrict fewer."
        raise ValueError(
            f"The covariance must be positive definite; it is singular or worse, with rank "
            f"{np.count_nonzero(~null)} of {len(cov)}, in {listing(self.layout.index[involved])}. "
            + cure
        )


def _check_estimates(
    names: pd.Index, params: FloatArray, cov: FloatArray, absorbed_constant: tuple[str, ...]
) -> None:
    count = len(names)
    if not count or params.shape != (count,) or cov.shape != (count, count):
        raise ValueError(
            "Expected a vector of one or more coefficients and a square covariance matrix with a "
            f"row for each; got shapes {params.shape} and {cov.shape}. For independent estimates "
            "pass np.diag(std_errs**2)."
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
    faulty: BoolArray = ~np.isfinite(variances) | ((variances < 0) & ~names.isin(absorbed_constant))
    if (faulty := faulty if faulty.any() else ~np.all(np.isfinite(cov), axis=0)).any():
        raise ValueError(
            "The covariance must be finite, with no negative variance; it is not for "
            f"{listing(names[faulty])}. Those may be fixed, on a boundary or not identified. "
            "Refit without them, or pass (params, cov) for the other coefficients."
        )
    uneven = np.abs(cov - cov.T) > ASYMMETRY * np.outer(*[np.sqrt(np.abs(variances))] * 2)
    if uneven.any():
        row, column = np.argwhere(uneven)[0]
        raise ValueError(
            f"The covariance must be symmetric; for {names[row]} and {names[column]} it has "
            f"{cov[row, column]:g} and {cov[column, row]:g}. Pass the whole matrix."
        )


def require_tested(name: str, tested: Container[str], what: str) -> None:
    """Refuse a model or a covariance that we have not been shown to read rightly."""
    if name not in tested:
        raise ValueError(
            f"The {what} {name!r} is not among those that sm_biased is tested to read. Pass the "
            "pair (params, cov) instead; its tests take that covariance as exact."
        )


def require_convergence(converged: object, label: str) -> None:
    """Refuse a fit whose optimiser stopped early."""
    if not converged:
        raise ValueError(
            f"The {label} fit did not converge, so its estimates and covariance cannot be trusted. "
            "Refit with more iterations or another optimiser, or rescale the regressors."
        )


def covariance_label(name: str, n_clusters: int | None) -> str:
    """The source's name for its covariance, with the number of clusters."""
    if n_clusters is None:
        return name
    if name.lower() in ("cluster", "clustered"):
        return f"{n_clusters} clusters"
    return f"{name}, {n_clusters} clusters"
