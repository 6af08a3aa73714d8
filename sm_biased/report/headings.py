"""What estimators are called in print, and which of them need no column of their own."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..fit.base import Fit
from ..fit.regression import RegressionFit
from ..utility.arrays import FloatArray

HEADINGS = {
    "stein": "Stein",
    "multiple_stein": "Multi-Stein",
    "pretest": "Pre-test",
    "ridge": "Ridge",
    "restricted": "Restricted",
    "adaptive": "Adaptive",
}


def heading(fit: Fit, name: str) -> str:
    """An estimator's name in print."""
    if name == fit.base_name:
        return fit.design.base.label
    if name == "restricted" and not isinstance(fit, RegressionFit):
        # Only under least squares is the projection also the smaller model's own fit.
        return "Restricted (projection)"
    return HEADINGS.get(name, name)


def equal_groups(values: Mapping[str, FloatArray]) -> dict[str, list[str]]:
    """The first name of each set of equal arrays, with the later names that equal it."""
    groups: dict[str, list[str]] = {}
    for name, array in values.items():
        for first, others in groups.items():
            if _equal(array, values[first]):
                others.append(name)
                break
        else:
            groups[name] = []
    return groups


def _equal(first: FloatArray, second: FloatArray) -> bool:
    """Whether two arrays are equal up to rounding, with NaN in the same places."""
    differs = np.abs(first - second) > 1e-9 * np.abs(second)
    return not differs.any() and np.array_equal(np.isnan(first), np.isnan(second))


def merge_equal(frame: pd.DataFrame) -> pd.DataFrame:
    """Equal columns as one, under a heading such as "OLS = Pre-test"."""
    groups = equal_groups({name: column.to_numpy() for name, column in frame.items()})
    names = [" = ".join([first, *others]) for first, others in groups.items()]
    return frame[list(groups)].set_axis(names, axis=1)
