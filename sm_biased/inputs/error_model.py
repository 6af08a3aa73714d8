"""What the user says about the errors: weights, a known covariance, and clusters."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..utility.arrays import BoolArray, FloatArray, IntArray
from ..utility.checks import listing
from .columns import as_matrix
from .labels import label_codes, require_one_spelling
from .limits import check_sigma_rows
from .selection import Selection

# A column's name, or a value for each row.
ByRow: TypeAlias = str | ArrayLike | None
Groups: TypeAlias = ByRow  # Or a pair of them, for two ways.


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """Weights, a full ``sigma`` and cluster labels over a ``selection``; each may be None.

    ``frequencies`` are whole numbers or NaN, and the ``weights`` include them.
    """

    selection: Selection
    weights: FloatArray | None
    sigma: FloatArray | None
    groups: pd.DataFrame | None
    frequencies: FloatArray | None

    @classmethod
    def read(
        cls,
        selection: Selection,
        weights: ByRow,
        sigma: ByRow = None,
        groups: Groups = None,
        freq_weights: ByRow = None,
    ) -> "ErrorModel":
        """Check and align the model's arguments. A diagonal ``sigma`` becomes weights."""
        if weights is not None and sigma is not None:
            raise ValueError("Give weights or sigma, not both: weights are 1 / diag(sigma).")
        full, frequencies = None, None
        if weights is not None:
            weights = _read_weights(selection, weights, "weights", allow_zero=True)
        elif sigma is not None and np.ndim(sigma) == 2:
            full = _read_sigma(selection, sigma)
        elif sigma is not None:
            weights = 1 / _read_weights(selection, sigma, "sigma", allow_zero=False)
        labels = None if groups is None else read_groups(selection, groups)
        if freq_weights is not None:
            if full is not None:
                raise ValueError("Give freq_weights or a full sigma, not both.")
            frequencies = _read_frequencies(selection, freq_weights)
            weights = frequencies if weights is None else weights * frequencies
        return cls(selection, weights, full, labels, frequencies)

    @property
    def counts(self) -> IntArray | None:
        """How often each row occurs; 0 where that is missing."""
        return None if self.frequencies is None else np.nan_to_num(self.frequencies).astype(np.intp)

    def nobs(self, keep: BoolArray) -> int:
        """The observations that some of the rows stand for."""
        return int(keep.sum() if self.frequencies is None else self.frequencies[keep].sum())

    @property
    def counted(self) -> BoolArray:
        """Rows that do not have zero weight."""
        return np.ones(len(self.selection), bool) if self.weights is None else self.weights != 0

    @property
    def gaps(self) -> dict[str, BoolArray]:
        """Where weights and groups are missing, under names that no variable can have."""
        gaps = {} if self.weights is None else {"weights=": np.isnan(self.weights)}
        if self.groups is not None:
            gaps["groups="] = self.groups.isna().to_numpy().any(axis=1)
        return gaps

    def sigma_root(self, keep: BoolArray) -> FloatArray | None:
        """The Cholesky factor of sigma over the rows kept."""
        if self.sigma is None:
            return None
        sigma = self.sigma if keep.all() else self.sigma[np.ix_(keep, keep)]
        with suppress(np.linalg.LinAlgError):
            if np.isfinite(sigma).all() and np.abs(sigma - sigma.T).max() <= 1e-10 * sigma.max():
                return np.asarray(np.linalg.cholesky(sigma), dtype=float)
        raise ValueError("sigma must be finite, symmetric and positive definite; it is not.")


def _read_weights(
    selection: Selection, given: str | ArrayLike, name: str, allow_zero: bool
) -> FloatArray:
    if np.ndim(given) == 0 and not isinstance(given, str):
        given = np.full(len(selection), given)
    values = as_matrix(selection.align(given, name), name)
    if values.size != len(selection):
        raise ValueError(f"{name} must be one column; got shape {values.shape}.")
    values = values.ravel()
    bad = np.flatnonzero(np.isinf(values) | (values < 0 if allow_zero else values <= 0))
    if len(bad):
        raise ValueError(
            f"{name} must be finite and {'not negative' if allow_zero else 'positive'}; got "
            f"{values[bad[0]]} in row {selection.labels[bad[0]]}."
        )
    return values


def _read_frequencies(selection: Selection, given: str | ArrayLike) -> FloatArray:
    values = _read_weights(selection, given, "freq_weights", allow_zero=True)
    for row in np.flatnonzero(np.abs(values - values.round()) > 1e-9 * values)[:1]:
        raise ValueError(
            f"freq_weights count rows, and must be whole numbers; got {values[row]} in row "
            f"{selection.labels[row]}. For weights of precision or sampling use weights=."
        )
    if np.nansum(values) > 1e15:
        raise ValueError(f"freq_weights may sum to 1e15 at most; got {np.nansum(values):.3g}.")
    return values.round()


def _read_sigma(selection: Selection, given: ArrayLike) -> FloatArray:
    rows, columns = np.shape(given)
    check_sigma_rows(rows)
    if rows != columns:
        raise ValueError(f"sigma must be square or a vector; got {rows} by {columns}.")
    order: IntArray | pd.Series = np.arange(rows)
    if isinstance(given, pd.DataFrame):
        order = pd.Series(order, given.index)
        if not given.columns.equals(given.index) and set(given.columns) == set(given.index):
            given = given[given.index]
    order = selection.align(order, "sigma").to_numpy()
    return as_matrix(given, "sigma")[np.ix_(order, order)]


def read_groups(selection: Selection, given: object) -> pd.DataFrame:
    """Cluster labels over the selected rows, a column for each of one or two ways.

    The name of the frame's ``columns`` is what errors call them.
    """
    parts: Sequence[object] = [given]
    if isinstance(given, list | tuple) and len(given) <= 3 and len(given) != len(selection):
        parts = given
    ways = [pd.DataFrame(selection.align(part, "groups")) for part in parts]
    columns = [column.array for way in ways for _, column in way.items()]
    if len(columns) not in (1, 2):
        raise ValueError(f"groups must be one or two columns; got {len(columns)}.")
    names = listing(repr(name) for way in ways for name in way.columns if isinstance(name, str))
    frame = pd.DataFrame(dict(enumerate(columns)), index=selection.labels)
    return frame.rename_axis(columns=f"Column {names} of groups" if names else "groups")


def read_clusters(groups: pd.DataFrame) -> tuple[IntArray, tuple[pd.Index, ...]]:
    """A row of codes from zero for each column of `read_groups`, and the codes' labels."""
    name = str(groups.columns.name)
    codes, labels = zip(*(label_codes(column, name) for _, column in groups.items()))
    for way in labels:
        require_one_spelling(way, name)
    return np.array(codes), labels
