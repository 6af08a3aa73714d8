"""Collinearity diagnostics of Belsley, Kuh and Welsch (1980)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .core.arrays import FloatArray, divide, lengths
from .core.design import Design

INDEX_LIMIT = 30
PROPORTION_LIMIT = 0.5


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
    centered_index: float
    dependencies: list[list[str]]
    dependency_indexes: list[float]

    @property
    def eigenvalue_ratio(self) -> float:
        """Judge and Bock's condition number: the square of the largest condition index."""
        return float(self.condition_indexes[-1] ** 2)


def diagnose(design: Design) -> Collinearity:
    """The diagnostics of a design."""
    names, size = np.array(design.names, dtype=object), design.moments.size[:-1]
    _, values, vectors = np.linalg.svd(divide(design.factor, size, 0.0), full_matrices=False)
    exact = (design.null * np.where(size > 0, size, 1.0)[:, None]).T
    exact = (exact / lengths(exact, axis=1)[:, None]) ** 2
    # A coefficient in an exact dependency owes all of its unbounded variance to it.
    shares = np.vstack([(vectors / values[:, None]) ** 2 * design.identified, exact])
    shares /= shares.sum(axis=0)
    indexes = np.concatenate([values[0] / values, np.full(len(exact), np.inf)])
    involved = np.vstack([shares[: design.rank] > PROPORTION_LIMIT, exact > 0])
    flagged = np.isinf(indexes) | ((indexes > INDEX_LIMIT) & (involved.sum(axis=1) >= 2))
    return Collinearity(
        indexes,
        pd.DataFrame(shares, pd.Index(indexes, name="condition index"), design.layout.index),
        _inflation(design),
        _centered_index(design),
        [names[row].tolist() for row in involved[flagged]],
        indexes[flagged].tolist(),
    )


def _inflation(design: Design) -> pd.Series:
    vif = np.where(design.identified, (lengths(design.root, axis=1) * design.scales) ** 2, np.inf)
    if design.constant is not None:
        vif[(design.constant != 0) & design.identified] = np.nan
    slopes = design.slope_columns
    return pd.Series(vif[slopes], design.layout.index[slopes], name="vif")


def _centered_index(design: Design) -> float:
    if design.rank < len(design.names):
        return np.inf
    slopes = divide(design.factor[int(design.has_constant) :], design.scales, 0.0)
    return float(np.linalg.cond(slopes)) if design.n_slopes else 1.0
