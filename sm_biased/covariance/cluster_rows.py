"""What is kept of each cluster. A cluster may have rows in several pieces of the data."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
from scipy import sparse

from ..core.rows import Blocks
from ..least_squares.absorbed.level_codes import add_by_level
from ..least_squares.absorbed.nesting import Nesting, cluster_keys
from ..least_squares.orthonormal import leverage_probe, orthonormal_rows
from ..utility.arrays import FloatArray, IntArray, squared_lengths, totals
from .effect_columns import EffectColumns
from .regression import Piece, Regression
from .sampling import by_size, stable_order

GATHER_CELLS = 1_000_000


def _joined(first: pd.Index, second: pd.Index) -> tuple[pd.Index, IntArray]:
    """All the labels, the first's in their places, and where the second's now are."""
    codes, labels = first.append(second).factorize()
    return labels.rename(first.name), codes[len(first) :]


@dataclass(frozen=True, eq=False)
class ClusterRows:
    """Whitened rows with their ``units``, as places in ``labels``.

    The columns are the orthonormal regressors, then the residual, and then the constant. A cluster
    with more rows than columns is replaced by a square root of its cross products, which is all
    that its estimate and its behaviour under normal errors depend on.
    """

    values: FloatArray
    units: IntArray
    labels: pd.Index

    @classmethod
    def of(
        cls,
        regression: Regression,
        wanted: pd.Index | None,
        effects: EffectColumns | None,
        unweighted: bool,
        piece: Piece,
    ) -> "ClusterRows":
        """The rows of the clusters ``wanted``, or of all, with any ``effects`` as regressors.

        If ``unweighted``, the rows are not whitened, and the regressors are followed by the same
        times the weights.
        """
        labels = piece.labels if wanted is None else wanted
        units = piece.places(labels)
        positions = np.flatnonzero(units >= 0)
        positions = positions[stable_order(units[positions])]
        constant = np.eye(len(regression.row_scores), 1)
        columns = np.column_stack([regression.row_scores, regression.to_residuals, constant])
        extended = Regression(regression.moments, columns, regression.params)

        mean_weight = regression.moments.weight / regression.moments.nobs

        def gather(some: IntArray) -> "ClusterRows":
            values = orthonormal_rows(extended, piece.rows, some)
            if effects:
                extra = effects.of(piece.rows.take(some))
                values = np.hstack([values[:, :-2], extra, values[:, -2:]])
            if unweighted and (weights := piece.rows.own_weights) is not None:
                roots = np.sqrt(weights[some, None] / mean_weight)
                regressors = values[:, :-2]
                values = np.hstack([regressors / roots, regressors * roots, values[:, -2:] / roots])
            elif unweighted:
                values = np.hstack([values[:, :-2], values])
            return cls(values, units[some], labels).compressed()

        width = extended.rank + (effects.root.shape[1] if effects else 0)
        parts = np.array_split(positions, len(positions) * width // GATHER_CELLS + 1)
        found = [gather(some) for some in parts]
        values = np.concatenate([part.values for part in found])
        return cls(values, np.concatenate([part.units for part in found]), labels).compressed()

    def compressed(self) -> "ClusterRows":
        width = self.values.shape[1]
        large = np.bincount(self.units)[self.units] > width
        if not large.any():
            return self
        values, units = [self.values[~large]], [self.units[~large]]
        positions, diagonal = np.flatnonzero(large), np.arange(width)
        for rows in by_size(self.units[large]):
            blocks = self.values[positions[rows]]
            products = blocks.swapaxes(1, 2) @ blocks
            # A tiny ridge keeps Cholesky from failing when a column is constant within a cluster.
            sizes = products[:, diagonal, diagonal]
            sizes[:, :-2] = sizes[:, :-2].sum(axis=1, keepdims=True) / 10
            products[:, diagonal, diagonal] += 1e-13 * sizes + 1e-300
            values.append(np.linalg.cholesky(products).swapaxes(1, 2).reshape(-1, width))
            units.append(np.repeat(self.units[positions[rows[:, 0]]], width))
        return ClusterRows(np.concatenate(values), np.concatenate(units), self.labels)

    def only(self, wanted: pd.Index) -> "ClusterRows":
        """The rows of some clusters."""
        units = wanted.get_indexer(self.labels)[self.units]
        return ClusterRows(self.values[units >= 0], units[units >= 0], wanted)

    def merge(self, other: "ClusterRows") -> "ClusterRows":
        labels, places = _joined(self.labels, other.labels)
        units = np.concatenate([self.units, places[other.units]])
        return ClusterRows(np.vstack([self.values, other.values]), units, labels).compressed()


@dataclass(frozen=True, eq=False)
class ClusterSums:
    """Each cluster's sum of regressors times residuals, its rough leverage, and its size.

    Of chunks the ``rows`` are kept too, while they take so little memory that they may as well save
    a further reading, and the ``nesting`` of any absorbed factors.
    """

    products: FloatArray
    leverages: FloatArray
    sizes: FloatArray
    labels: pd.Index
    is_weighted: bool
    rows: ClusterRows | None = None
    nesting: Nesting | None = None

    @classmethod
    def of(cls, regression: Regression, survey: bool, piece: Piece) -> "ClusterSums":
        """Without a ``survey`` the leverages are left at zero."""
        units, labels, rows = piece.units, piece.labels, piece.rows
        assert units is not None and labels is not None
        probe, coefficients = leverage_probe(regression), regression.to_residuals
        count, leverages = len(labels), np.zeros(len(rows))

        def add(blocks: Blocks) -> FloatArray:
            sums = np.zeros((count, len(probe)))
            for span, block in blocks:
                add_by_level(sums, units[span], block, block @ coefficients)
                if survey:
                    leverages[span] = squared_lengths(block @ probe)
            return sums @ regression.row_scores

        is_small = min(len(rows), count * regression.rank) * regression.rank < GATHER_CELLS
        keeps_rows = survey and piece.is_chunk and is_small
        has_effects = piece.is_chunk and rows.codes
        return cls(
            reduce(np.add, rows.map(add, regression.moments.means)),
            totals(units, leverages, count) if survey else np.zeros(count),
            np.bincount(units, minlength=count).astype(float),
            labels,
            rows.own_weights is not None,
            ClusterRows.of(regression, None, None, False, piece) if keeps_rows else None,
            Nesting.of(rows.codes, cluster_keys(labels)[units]) if has_effects else None,
        )

    def merge(self, other: "ClusterSums") -> "ClusterSums":
        labels, places = _joined(self.labels, other.labels)

        def added(mine: FloatArray, theirs: FloatArray) -> FloatArray:
            total = np.zeros((len(labels), *mine.shape[1:]))
            total[: len(mine)] = mine
            total[places] += theirs
            return total

        rows = self.rows and other.rows and self.rows.merge(other.rows)
        return ClusterSums(
            added(self.products, other.products),
            added(self.leverages, other.leverages),
            added(self.sizes, other.sizes),
            labels,
            self.is_weighted or other.is_weighted,
            rows if rows and rows.values.size < GATHER_CELLS else None,
            self.nesting and other.nesting and self.nesting.merge(other.nesting),
        )


@dataclass(frozen=True, eq=False)
class Total:
    """An array, dense or sparse, that is summed over the pieces."""

    value: FloatArray | sparse.csr_array

    def merge(self, other: "Total") -> "Total":
        return Total(self.value + other.value)


def level_weights(factor: int, count: int, labels: pd.Index, piece: Piece) -> Total:
    """The weight that each of an absorbed factor's ``count`` levels has in each cluster."""
    rows, cells = piece.rows, (piece.rows.codes[factor], piece.places(labels))
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    return Total(sparse.csr_array((weights, cells), (count, len(labels))))


def fitted_products(regression: Regression, sums: ClusterSums, piece: Piece) -> Total:
    """Each cluster's ``products`` times its own cross products of the orthonormal regressors."""
    units = piece.places(sums.labels)
    loadings = sums.products @ regression.row_scores.T

    def add(blocks: Blocks) -> FloatArray:
        total = np.zeros(loadings.shape)
        for span, block in blocks:
            fitted = np.einsum("ij,ij->i", block, loadings.take(units[span], axis=0))
            add_by_level(total, units[span], block, fitted)
        return total @ regression.row_scores

    return Total(reduce(np.add, piece.rows.map(add, regression.moments.means)))
