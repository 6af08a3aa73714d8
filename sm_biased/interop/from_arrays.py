"""Reads a pair ``(params, cov)``."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..utility.arrays import FloatArray
from ..utility.checks import listing
from .coefficient_roles import named_constants, named_layout
from .record import FittedModel


def read_pair(params: object, cov: object) -> FittedModel:
    """Names come from either member, or are x1, x2, ... If both have names, they are matched."""
    params = pd.Series(params) if isinstance(params, Mapping) else params
    if isinstance(cov, Mapping) and all(isinstance(row, Mapping) for row in cov.values()):
        cov = pd.DataFrame(cov)
    if isinstance(params, pd.DataFrame) and params.shape[1] == 1:
        params = params.iloc[:, 0]
    values, matrix = np.atleast_1d(_numbers("params", params)), _numbers("cov", cov)
    matrix = matrix.reshape(1, 1) if matrix.size == 1 else matrix
    axes = [_names(axis) for axis in cov.axes] if isinstance(cov, pd.DataFrame) else [None, None]
    own = _names(params.index) if isinstance(params, pd.Series) else None
    names = own or axes[1] or axes[0] or [f"x{number + 1}" for number in range(len(values))]
    if len(set(names)) == len(names) and matrix.shape == (len(names), len(names)):
        # A matrix that is labelled on one side only has the same order on the other.
        rows, columns = (_positions(axis or other, names) for axis, other in (axes, axes[::-1]))
        matrix = matrix[np.ix_(rows, columns)]
    return FittedModel(named_layout("y", names), values, matrix, constant=named_constants(names))


def _numbers(name: str, given: object) -> FloatArray:
    try:
        if not np.iscomplexobj(np.asarray(given)):
            return np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"In (params, cov), {name} must hold real numbers; got {given!r:.80}.")


def _names(index: pd.Index) -> list[str] | None:
    """None for the numbers that pandas gives to unlabelled data."""
    return None if index.equals(pd.RangeIndex(len(index))) else [str(label) for label in index]


def _positions(labels: list[str] | None, names: list[str]) -> list[int]:
    if labels is not None and set(labels) != set(names):
        raise ValueError(
            f"The covariance must be labelled with the coefficients' names, {listing(names)}; "
            f"got {listing(labels)}. To match them by position, pass an array."
        )
    return [(labels or names).index(name) for name in names]
