"""Estimates, standard errors and covariates as users hold them, lined up unit by unit."""

from collections.abc import Hashable, Mapping, Sized
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api import types

from ..inputs.columns import as_numbers, is_numeric, refuse_disguised_numbers
from ..inputs.selection import Selection
from ..utility.arrays import BoolArray, FloatArray, IntArray
from ..utility.checks import listing

ByUnit: TypeAlias = pd.Series | Mapping[Hashable, float] | ArrayLike
Covariates: TypeAlias = pd.DataFrame | Mapping[Hashable, ByUnit] | ByUnit

MAX_DUMMY_CELLS = 200_000_000
# A covariance may be this far from positive semidefinite, as a correlation.
ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Units:
    """The labels of the units, to which each argument is matched."""

    selection: Selection

    @classmethod
    def of(cls, estimates: ByUnit, *others: Covariates | None) -> "Units":
        """Labelled like the first argument that has labels, or else numbered."""
        first = _labelled(estimates)
        if not (isinstance(first, Sized) and types.is_list_like(first)):
            raise TypeError(f"estimates must be a Series, dict, list or array; got {first!r:.60}.")
        for other in (first, *map(_labelled, others)):
            for values in other.values() if isinstance(other, Mapping) else [other]:
                if isinstance(values, pd.Series | pd.DataFrame) and len(values) == len(first):
                    return cls(Selection(values.index, labelled=True))
        return cls(Selection(pd.RangeIndex(len(first)), labelled=False))

    @property
    def labels(self) -> pd.Index:
        return self.selection.index

    def numbers(self, values: ByUnit, name: str) -> FloatArray:
        """A number for each unit, NaN if it is missing. A single number serves them all."""
        if types.is_number(values):
            values = np.full(len(self.labels), values)
        column = self.selection.align(_labelled(values), name)
        if column.ndim > 1 and column.shape[1] != 1:
            raise ValueError(f"{name} must be one column; got {column.shape[1]}.")
        column = column if column.ndim == 1 else column.iloc[:, 0]
        if not is_numeric(column):
            raise ValueError(
                f"{name} must hold numbers; got {types.infer_dtype(column)} values, such as "
                f"{listing(column.dropna().astype(str)[:3])}. Convert them with pd.to_numeric."
            )
        return as_numbers(column, name)

    def frame(self, covariates: Covariates | None) -> pd.DataFrame:
        """The covariates, with a row for each unit."""
        if covariates is None:
            return pd.DataFrame(index=self.labels)
        covariates = _labelled(covariates)
        if isinstance(covariates, Mapping):
            columns = {
                name: self.selection.align(_labelled(column), f"The covariate {name!r}").array
                for name, column in covariates.items()
            }
            return pd.DataFrame(columns, self.labels)
        aligned = pd.DataFrame(self.selection.align(covariates, "covariates"))
        is_unnamed = aligned.columns.equals(pd.RangeIndex(aligned.shape[1]))
        return aligned.rename(columns=lambda number: f"x{number + 1}") if is_unnamed else aligned

    def covariance(self, cov: pd.DataFrame | ArrayLike) -> FloatArray:
        """A valid covariance in the order of the units. A unit's variance may be missing."""
        count = len(self.labels)
        if isinstance(cov, pd.DataFrame) and self.selection.labelled:
            cov = self.selection.align(self.selection.align(cov, "cov").T, "cov")
        if np.shape(cov) != (count, count):
            raise ValueError(
                f"cov needs a row and a column for each of the {count} estimates; got the shape "
                f"{np.shape(cov)}. For independent estimates pass std_errs instead."
            )
        matrix = pd.DataFrame(cov).to_numpy(float, na_value=np.nan)
        variances = np.diag(matrix)
        self.refuse(
            (variances <= 0) | np.isinf(variances),
            "The variances in cov must be positive and finite, and are not",
            "Zero usually marks a reference level. Leave those units out.",
        )
        known = ~np.isnan(variances)
        deviations = np.sqrt(variances[known])
        correlations = matrix[np.ix_(known, known)] / deviations / deviations[:, None]
        if not np.allclose(correlations, correlations.T, rtol=0, atol=1e-6):
            raise ValueError("cov must be symmetric, with no cell missing between known variances.")
        try:
            np.linalg.cholesky(correlations + ROUNDING * np.eye(len(deviations)))
        except np.linalg.LinAlgError:
            raise ValueError(
                "cov gives some combination of the estimates a negative variance, so it is no "
                "covariance. If it was rounded, pass it with all its digits."
            ) from None
        return (matrix + matrix.T) / 2

    def refuse(self, bad: BoolArray, problem: str, cure: str) -> None:
        """Raise if there are ``bad`` units, and name them."""
        if bad.any():
            raise ValueError(f"{problem} for these units: {listing(self.labels[bad], 5)}. {cure}")


def encode(covariates: pd.DataFrame) -> tuple[FloatArray, list[str]]:
    """The columns that vary and their names, with a dummy for each category but the first."""
    columns, names = [np.empty((len(covariates), 0))], []
    for name, column in covariates.items():
        if not is_numeric(column):
            codes, levels = _categories(column, str(name))
            columns.append(1.0 * (codes[:, None] == np.arange(1, len(levels))))
            names += [f"{name}[T.{level}]" for level in levels[1:]]
        elif not np.isfinite(values := as_numbers(column, name)).all():
            raise ValueError(
                f"The covariate {name!r} is infinite for these units: "
                f"{listing(column.index[np.isinf(values)], 5)}. Transform it, or drop them."
            )
        elif np.ptp(values):
            columns.append(values[:, None])
            names.append(str(name))
    return np.hstack(columns), names


def _categories(column: pd.Series, name: str) -> tuple[IntArray, pd.Index]:
    cure = "Convert it to numbers, or with astype('category') for a dummy per value."
    if not isinstance(column.dtype, pd.CategoricalDtype):
        if (kind := types.infer_dtype(column)) != "string":
            raise ValueError(f"The covariate {name!r} holds {kind} values. {cure}")
        try:
            refuse_disguised_numbers(column.unique()[:1000], name)
        except ValueError:
            raise ValueError(
                f"The covariate {name!r} holds text that looks like numbers or dates. {cure}"
            ) from None
    codes, levels = pd.factorize(column, sort=True)
    if len(levels) == len(column) or len(levels) * len(column) > MAX_DUMMY_CELLS:
        raise ValueError(
            f"The covariate {name!r} has too many categories: {len(levels):,} among "
            f"{len(column):,} units. If it names the units, make it the index; else merge some."
        )
    return codes, levels


def _labelled(values: Covariates | None) -> Covariates:
    """A dict from labels to values as a Series; anything else as it is."""
    if isinstance(values, Mapping) and not any(map(types.is_list_like, values.values())):
        return pd.Series(dict(values))
    return values
