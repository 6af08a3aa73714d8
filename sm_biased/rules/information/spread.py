"""How uncertain a prior is: its standard deviations or covariance, checked and whitened."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...core.loss import psd_root
from ...restrictions.relations import spell
from ...restrictions.restriction import Restriction
from ...utility.arrays import FloatArray, lengths
from ...utility.checks import listing


@dataclass(frozen=True, eq=False)
class Spread:
    """A covariance ``matrix`` or its ``roots``, the standard deviations; the other is None.

    ``names`` are those of the user's two arguments, for error messages.
    """

    matrix: ArrayLike | None
    roots: ArrayLike | None
    names: tuple[str, str] = ("cov", "sd")

    def check(self) -> None:
        """Refuse what is wrong whatever the design."""
        if (self.matrix is None) == (self.roots is None):
            got = "neither" if self.matrix is None else "both"
            raise ValueError(f"Give exactly one of {self.names[1]} and {self.names[0]}; got {got}.")
        name, given = self._given
        most, others = (2, ", or a matrix") if self.roots is None else (1, "")
        try:
            values = np.asarray(given, dtype=float)
        except (TypeError, ValueError):
            values = np.array(np.nan)
        usable = values.size and values.ndim <= most and np.isfinite(values).all()
        if not usable or (values.ndim < 2 and values.min() < 0):
            raise ValueError(
                f"{name} must be a finite number that is not negative, or one for each "
                f"restriction{others}; got {given!r}."
            )

    @property
    def _given(self) -> tuple[str, Any]:
        return (self.names[0], self.matrix) if self.roots is None else (self.names[1], self.roots)

    def root(self, restriction: Restriction) -> FloatArray:
        """B, with ``B.T @ B`` the covariance of the rows of the restriction."""
        name, given = self._given
        labels = tuple(spell(row, restriction.names) for row in restriction.matrix)
        if isinstance(given, pd.Series | pd.DataFrame) and given.index.inferred_type == "string":
            if sorted(given.index) != sorted(set(labels)):
                raise ValueError(
                    f"{name} is labelled {listing(given.index)}, but the restrictions are on "
                    f"{listing(labels)}. Use those labels, or an array in that order."
                )
            given = given[list(labels)] if given.ndim == 1 else given
        shape = np.shape(given)
        if shape not in ((), (len(labels),), (len(labels),) * 2):
            raise ValueError(
                f"{name} has shape {shape}, but there are {len(labels)} restrictions: "
                f"{listing(restriction.rows)}. Give one number, or one for each."
            )
        if len(shape) == 2:
            return psd_root(name, given, labels)
        values = np.broadcast_to(np.asarray(given, dtype=float), len(labels))
        return np.diag(np.sqrt(values) if self.roots is None else values)


def split_rows(restriction: Restriction, root: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Recombine the rows of ``[R r]`` into exact ones and ones with independent unit errors."""
    system, deviations = np.column_stack([restriction.matrix, restriction.value]), lengths(root)
    noisy = deviations > 0
    exact, scaled = system[~noisy], system[noisy] / deviations[noisy, None]
    if np.count_nonzero(root) == np.count_nonzero(root.any(axis=1)):
        return exact, scaled  # Uncorrelated rows stay apart, however unlike their sizes.
    _, values, rotation = np.linalg.svd(root[:, noisy] / deviations[noisy])
    rank = int(np.sum(values > 1e-7 * values[0]))
    certain = np.where(np.abs(rotation[rank:]) > 1e-12, rotation[rank:], 0.0)
    implied = product(certain, scaled)
    white = rotation[:rank] / values[:rank, None] @ scaled
    return np.vstack([exact, implied[implied.any(axis=1)]]), white


def product(left: FloatArray, right: FloatArray) -> FloatArray:
    """``left @ right``, with zero for entries that cancel but for rounding."""
    result = left @ right
    return np.where(np.abs(result) > 1e-12 * (np.abs(left) @ np.abs(right)), result, 0.0)
