"""Quadratic losses."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..restrictions.selecting import find_columns
from ..utility.arrays import FloatArray, divide
from ..utility.checks import choose, listing
from .canonical import canonical
from .design import Design
from .directions import Directions

LossLike: TypeAlias = str | Sequence[str] | FloatArray

PREDICTION_LOSS = "prediction loss"
NAMED_LOSSES = {
    "prediction": PREDICTION_LOSS,
    "coefficients": "coefficient loss",
    "standardized": "standardized loss",
}


@dataclass(frozen=True, eq=False)
class Loss:
    """The loss ``|root @ error|**2`` of an error in the scores. ``label`` is for printing.

    ``is_prediction`` marks the loss that weighs all scores alike. ``is_named`` is False for a
    matrix, whose label does not tell it from another.
    """

    label: str
    root: FloatArray
    is_prediction: bool = False
    is_named: bool = True

    def risk(self, mse: FloatArray) -> float:
        """Expected loss, from an MSE matrix of the scores."""
        return float(np.trace(mse) if self.is_prediction else np.sum((self.root @ mse) * self.root))

    def weighted(self, directions: Directions) -> tuple[FloatArray, Directions]:
        """Directions along which the loss is a weighted sum of squares, heaviest weight first."""
        if self.is_prediction:
            return np.ones(directions.rank), directions
        _, values, rotation = np.linalg.svd(self.root @ directions.basis)
        weights = np.pad(values**2, (0, directions.rank - len(values)))
        return weights, directions.rotated(rotation.T)

    def dimension(self, directions: Directions) -> float:
        """The effective dimension: total weight over the largest. Stein rules need more than 2."""
        if self.is_prediction:
            return directions.rank
        along = self.root @ directions.basis
        along = divide(along, np.abs(along).max(initial=0.0), 0.0)  # Lest its squares overflow.
        thin = min(along, along.T, key=len)
        weights = np.linalg.eigvalsh(thin @ thin.T)
        return float(divide(weights.sum(), weights.max(initial=0.0), 0.0))


def check_loss(loss: LossLike) -> LossLike:
    """The proper spelling of a named loss. Anything else is checked when it meets a design."""
    with suppress(ValueError):
        return choose("loss", loss, NAMED_LOSSES) if isinstance(loss, str) else loss
    return loss


def resolve_loss(design: Design, loss: LossLike | None) -> Loss:
    """``"prediction"`` (X'X), ``"coefficients"`` (I), ``"standardized"``, names or a matrix.

    None stands for the design's focus, or for prediction loss if it has none.
    """
    if loss is None and design.focus:
        return design.memo("loss", None, lambda: loss_of_columns(design, design.focus))
    given = "prediction" if loss is None else check_loss(loss)
    return design.memo("loss", given, lambda: _resolve(design, given))


def loss_of_columns(design: Design, columns: Sequence[int]) -> Loss:
    """The sum of some coefficients' squared errors."""
    names = listing((design.names[column] for column in columns), 4)
    return Loss(f"the squared error of {names}", design.root[list(columns)])


def _resolve(design: Design, loss: LossLike) -> Loss:
    if not isinstance(loss, str | list | tuple) or not all(isinstance(name, str) for name in loss):
        root = psd_root("loss", loss, design.names) @ design.root
        return Loss("the given loss", root, is_named=False)
    if loss == "prediction":
        label = PREDICTION_LOSS if design.base.is_least_squares else "inverse-covariance loss"
        return Loss(label, np.eye(design.rank), is_prediction=True)
    if loss == "standardized":
        components = canonical(design)
        root = (components.basis / np.sqrt(components.eigenvalues)).T
        return Loss(NAMED_LOSSES["standardized"], root)
    if loss == "coefficients":
        return Loss(NAMED_LOSSES["coefficients"], design.root)
    try:
        return loss_of_columns(design, find_columns(loss, design.layout))
    except ValueError as error:
        options = ", ".join(map(repr, NAMED_LOSSES))
        raise ValueError(f"loss must be one of {options}, names or a matrix. {error}") from None


def square_matrix(name: str, given: ArrayLike, labels: tuple[str, ...]) -> FloatArray:
    """The user's finite matrix over ``labels``, in their order if it is a frame that has them."""
    if isinstance(given, pd.DataFrame) and set(given.columns) == set(given.index) == set(labels):
        given = given.loc[list(labels), list(labels)]
    matrix = np.asarray(given, dtype=float)
    if matrix.shape != (len(labels),) * 2 or not np.isfinite(matrix).all():
        raise ValueError(
            f"{name} must be a finite {len(labels)} by {len(labels)} matrix; "
            f"got shape {matrix.shape}."
        )
    return matrix


def psd_root(name: str, given: ArrayLike | pd.DataFrame, labels: tuple[str, ...]) -> FloatArray:
    """B with ``B.T @ B`` the user's symmetric positive semidefinite matrix over ``labels``."""
    matrix = square_matrix(name, given, labels)
    # Judge on the unit-diagonal form, so that the units of the coefficients do not matter.
    scales = np.sqrt(np.abs(np.diag(matrix)))
    scales[scales == 0] = 1.0
    unit = matrix / np.outer(scales, scales)
    values, vectors = np.linalg.eigh(unit)
    if np.abs(unit - unit.T).max() > 1e-8 or values[0] < -1e-8:
        raise ValueError(f"{name} must be symmetric and positive semidefinite; it is not.")
    positive = values > 1e-15 * values[-1]
    return (vectors[:, positive] * np.sqrt(values[positive])).T * scales
