"""Collinearity diagnostics of Belsley, Kuh and Welsch (1980), and variance inflation factors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .core.canonical import canonical, spectrum
from .core.design import Design
from .core.standardization import standardize
from .utility.arrays import FloatArray, divide, lengths, triangular
from .utility.layout import labels

INDEX_LIMIT = 30
PROPORTION_LIMIT = 0.5
# Up to an index of 10,000, cross products give the indexes to about eight digits.
LEAST_EIGENVALUE = 1e-8


@dataclass(frozen=True, eq=False)
class Collinearity:
    """How nearly the regressors depend on each other, whatever their units.

    Attributes
    ----------
    condition_indexes : ndarray
        Ascending. They come from uncentred columns of unit length, the constant included, so they
        depend on the origins of the variables. An exact dependency has an infinite index.
    proportions : DataFrame
        The share of each coefficient's variance (columns) that belongs to each index (rows).
    vif : Series
        Variance inflation factors of the slopes, centred if the model has a constant. Dummies
        that together stand in for the constant have none.
    gvif : Series
        Fox and Monette's (1992) generalised VIF of each term but the constant. It equals the VIF
        for a single column, and does not depend on how a factor without interactions is coded.
    adjusted_gvif : Series
        ``gvif`` to the power 1 / (2 df), for a term with df columns: the inflation of a typical
        standard error, which is comparable across terms.
    centered_index : float
        The largest condition index of the centred slopes; uncentred without a constant.
    dependencies : list of list of str
        The variables in each near dependency: two or more proportions above 0.5 at an index
        above 30.
    dependency_indexes : list of float
        The condition index of each of those.
    """

    condition_indexes: FloatArray
    proportions: pd.DataFrame
    vif: pd.Series
    gvif: pd.Series
    adjusted_gvif: pd.Series
    centered_index: float
    dependencies: list[list[str]]
    dependency_indexes: list[float]

    @property
    def eigenvalue_ratio(self) -> float:
        """The largest eigenvalue of X'X over the least, after scaling columns to unit length.

        It is the square of the largest condition index. Judge and Bock's condition number is the
        same ratio without the scaling: the square of statsmodels' ``condition_number``.
        """
        return float(self.condition_indexes[-1] ** 2)


def diagnose(design: Design) -> Collinearity:
    """The diagnostics of a design."""
    indexes, shares, dependencies = belsley(design)
    return Collinearity(
        indexes,
        pd.DataFrame(shares, pd.Index(indexes, name="condition index"), design.layout.index),
        *_inflation_tables(design),
        centered_index(design),
        [names for _, names in dependencies],
        [index for index, _ in dependencies],
    )


def belsley(design: Design) -> tuple[FloatArray, FloatArray, list[tuple[float, list[str]]]]:
    """The condition indexes, the shares of variance, and each dependency's index and columns."""
    names, size = np.array(design.names, dtype=object), design.base.sizes
    _, values, vectors = spectrum(divide(design.factor, size, 0.0), LEAST_EIGENVALUE)
    exact = (design.null * np.where(size > 0, size, 1.0)[:, None]).T
    exact = (exact / lengths(exact, axis=1)[:, None]) ** 2
    # A coefficient in an exact dependency owes all of its unbounded variance to it.
    shares = np.vstack([(vectors / values).T ** 2 * design.identified, exact])
    shares /= shares.sum(axis=0)
    indexes = np.concatenate([values[0] / values, np.full(len(exact), np.inf)])
    involved = np.vstack([shares[: design.rank] > PROPORTION_LIMIT, exact > 0])
    flagged = np.isinf(indexes) | ((indexes > INDEX_LIMIT) & (involved.sum(axis=1) >= 2))
    rows = np.flatnonzero(flagged)
    return indexes, shares, [(float(indexes[row]), names[involved[row]].tolist()) for row in rows]


def _inflation_tables(design: Design) -> tuple[pd.Series, pd.Series, pd.Series]:
    """The VIF of each slope, and each term's generalised VIF, plain and adjusted."""
    vif = np.where(design.identified, (lengths(design.root, axis=1) * design.scales) ** 2, np.inf)
    if design.constant is not None:
        vif[(design.constant != 0) & design.identified] = np.nan
    slopes = design.slope_columns
    terms = [term for term in design.layout.terms if any(slopes[at] for at in term.columns)]
    gvif = vif[[term.columns.start for term in terms]]
    adjusted = np.sqrt(gvif)
    for at, term in enumerate(terms):
        if len(term.columns) > 1:
            log_gvif, df = _log_gvif(design, term.columns)
            with np.errstate(over="ignore"):
                gvif[at], adjusted[at] = np.exp([log_gvif, log_gvif / (2 * df)])
    index = labels(tuple(term.name for term in terms))
    return (
        pd.Series(vif[slopes], design.layout.index[slopes], name="vif"),
        pd.Series(gvif, index, name="gvif"),
        pd.Series(adjusted, index, name="adjusted_gvif"),
    )


def _log_gvif(design: Design, columns: range) -> tuple[float, int]:
    """The log of det(centred cross products) det(covariance) for a term's columns, and its df."""
    if not design.identified[columns].all():
        return np.inf, len(columns)
    first = int(design.has_constant)
    centred, root = design.factor[first:, columns], design.root[columns, first:].copy()
    if design.constant is not None and (constant := design.constant[columns]).any():
        if np.count_nonzero(design.constant) > np.count_nonzero(constant):
            return np.nan, len(columns)
        # These dummies stand in for the constant, so measure them from one of them.
        base = np.argmax(np.abs(constant))
        root -= np.outer(constant / constant[base], root[base])
        centred, root = np.delete(centred, base, axis=1), np.delete(root, base, axis=0)
    diagonals = np.abs([np.diag(triangular(part)) for part in (centred, root.T)])
    return 2 * float(np.log(diagonals).sum()), len(root)


def centered_index(design: Design) -> float:
    """The largest condition index of the centred slopes."""
    if design.rank < len(design.names):
        return np.inf
    if not design.n_slopes:
        return 1.0
    if not standardize(design).recodings:  # Reuse ridge's components, which are the same.
        eigenvalues = canonical(design).eigenvalues
        return float(np.sqrt(eigenvalues[0] / eigenvalues[-1]))
    slopes = divide(design.factor[int(design.has_constant) :], design.scales, 0.0)
    squares = np.linalg.eigvalsh(slopes @ slopes.T)
    if squares[0] > LEAST_EIGENVALUE * squares[-1]:
        return float(np.sqrt(squares[-1] / squares[0]))
    return float(np.linalg.cond(slopes))
