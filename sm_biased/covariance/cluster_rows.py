"""What is kept of each cluster. A cluster may have rows in several pieces of the data."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd
from scipy import sparse

from ..core.rows import Blocks
from ..least_squares.absorbed.level_codes import add_by_level, indicator
from ..least_squares.absorbed.nesting import Nesting, cluster_keys
from ..least_squares.orthonormal import leverage_probe, orthonormal_rows
from ..utility.arrays import FloatArray, IntArray, squared_lengths, totals
from .effect_columns import EffectColumns
from .regression import Piece, Regression
from .sampling import by_size, stable_order

GATHER_CELLS = 1_000_000  # How many cells are copied at a time, or kept from a reading: 8 MB.


def _union(first: pd.Index, second: pd.Index) -> tuple[pd.Index, IntArray]:
    """The first labels followed by any new ones, and the codes that the second have among them."""
    codes, labels = first.append(second).factorize()
    return labels.rename(first.name), codes[len(first) :]


@dataclass(frozen=True, eq=False)
class ClusterRows:
    """The rows of some clusters, with each one's cluster as ``codes`` into ``labels``.

    ``values`` has ``width`` `regressors`, then with sampling weights as many columns of
    `influence`, then the `residuals` and the `constant`. They share a matrix so that they can be
    `compressed` together.
    """

    values: FloatArray
    codes: IntArray
    labels: pd.Index
    width: int

    @property
    def design_columns(self) -> FloatArray:
        """The regressors, with the influence if that differs."""
        return self.values[:, :-2]

    @property
    def regressors(self) -> FloatArray:
        """The orthonormal regressors Q, dummies included; with sampling weights, W^(-1/2) Q."""
        return self.design_columns[:, : self.width]

    @property
    def influence(self) -> FloatArray:
        """How each error moves the scores: Q itself; with sampling weights, W^(1/2) Q."""
        return self.design_columns[:, self.design_columns.shape[1] - self.width :]

    @property
    def residuals(self) -> FloatArray:
        return self.values[:, -2]

    @property
    def constant(self) -> FloatArray:
        """A column of ones, weighted and compressed as the residuals are."""
        return self.values[:, -1]

    @classmethod
    def of(
        cls,
        regression: Regression,
        wanted: pd.Index | None,
        effects: EffectColumns | None,
        sampling_weights: bool,
        piece: Piece,
    ) -> "ClusterRows":
        """Gather a piece's rows of the clusters ``wanted``, or of all."""
        labels = piece.labels if wanted is None else wanted
        codes = piece.codes_in(labels)
        indices = np.flatnonzero(codes >= 0)
        indices = indices[stable_order(codes[indices])]
        to_constant = np.eye(len(regression.row_scores), 1)
        columns = np.column_stack([regression.row_scores, regression.to_residuals, to_constant])
        extended = replace(regression, row_scores=columns)
        width = regression.rank + (effects.root.shape[1] if effects else 0)
        mean_weight = regression.moments.weight / regression.moments.nobs

        def gather(some: IntArray) -> "ClusterRows":
            values = orthonormal_rows(extended, piece.rows, some)
            regressors, rest = np.hsplit(values, [regression.rank])
            if effects:
                values = np.hstack([regressors, effects.at(piece.rows.take(some)), rest])
            if sampling_weights:
                regressors, weights = values[:, :width], piece.rows.own_weights
                roots = 1.0 if weights is None else np.sqrt(weights[some, None] / mean_weight)
                values = np.hstack([regressors / roots, regressors * roots, rest / roots])
            return cls(values, codes[some], labels, width).compressed()

        n_parts = len(indices) * (width + 2) // GATHER_CELLS + 1
        # Fill one array, to hold the rows only once. A cluster split between parts needs more room.
        count = (2 if sampling_weights else 1) * width + 2
        room = np.minimum(np.bincount(codes[indices]), count).sum() + (n_parts - 1) * count
        values, found, end = np.empty((room, count)), np.empty(room, dtype=np.intp), 0
        for part in map(gather, np.array_split(indices, n_parts)):
            span = slice(end, end := end + len(part.codes))
            values[span], found[span] = part.values, part.codes
        return cls(values[:end], found[:end], labels, width).compressed()

    def compressed(self) -> "ClusterRows":
        """With each cluster of more rows than columns replaced by a root of its cross products.

        Its contribution, and how that varies under normal errors, depend on nothing else.
        """
        count = self.values.shape[1]
        is_large = np.bincount(self.codes)[self.codes] > count
        if not is_large.any():
            return self
        values, codes = [self.values[~is_large]], [self.codes[~is_large]]
        indices, diagonal = np.flatnonzero(is_large), np.arange(count)
        design = np.s_[:, : self.design_columns.shape[1]]
        for rows in by_size(self.codes[is_large]):
            blocks = self.values[indices[rows]]
            grams = blocks.swapaxes(1, 2) @ blocks
            # A tiny ridge keeps Cholesky from failing when a column is constant within a cluster.
            # The design's columns share one, so that it does not depend on their rotation.
            sizes = grams[:, diagonal, diagonal]
            sizes[design] = sizes[design].sum(axis=1, keepdims=True) / 10
            grams[:, diagonal, diagonal] += 1e-13 * sizes + 1e-300
            values.append(np.linalg.cholesky(grams).swapaxes(1, 2).reshape(-1, count))
            codes.append(np.repeat(self.codes[indices[rows[:, 0]]], count))
        return replace(self, values=np.concatenate(values), codes=np.concatenate(codes))

    def sums(self, scales: FloatArray) -> "ClusterRows":
        """A row for each cluster: the sum of its rows times their ``scales``."""
        values = indicator(self.codes, scales, len(self.labels)) @ self.values
        return replace(self, values=values, codes=np.arange(len(values)))

    def only(self, wanted: pd.Index) -> "ClusterRows":
        """The rows of some clusters."""
        codes = wanted.get_indexer(self.labels)[self.codes]
        return ClusterRows(self.values[codes >= 0], codes[codes >= 0], wanted, self.width)

    def merge(self, other: "ClusterRows") -> "ClusterRows":
        labels, new_codes = _union(self.labels, other.labels)
        values = np.vstack([self.values, other.values])
        codes = np.concatenate([self.codes, new_codes[other.codes]])
        return ClusterRows(values, codes, labels, self.width).compressed()


@dataclass(frozen=True, eq=False)
class ClusterSums:
    """Each cluster's unadjusted contribution Q_g'e_g, its rough leverage, and its size.

    Chunks also give the ``nesting`` of any absorbed factors, and their ``rows`` while those are few
    enough to keep, which saves another reading.
    """

    contributions: FloatArray
    leverages: FloatArray
    sizes: FloatArray
    labels: pd.Index
    is_weighted: bool
    rows: ClusterRows | None = None
    nesting: Nesting | None = None

    @classmethod
    def of(cls, regression: Regression, with_leverages: bool, piece: Piece) -> "ClusterSums":
        """Sum one piece. Leverages are left at zero unless they are asked for."""
        codes, labels, rows = piece.codes, piece.labels, piece.rows
        assert codes is not None and labels is not None
        probe, coefficients = leverage_probe(regression), regression.to_residuals
        count, leverages = len(labels), np.zeros(len(rows))

        def add(blocks: Blocks) -> FloatArray:
            sums = np.zeros((count, len(probe)))
            for span, block in blocks:
                add_by_level(sums, codes[span], block, block @ coefficients)
                if with_leverages:
                    leverages[span] = squared_lengths(block @ probe)
            return sums @ regression.row_scores

        is_small = min(len(rows), count * regression.rank) * regression.rank < GATHER_CELLS
        keeps_rows = with_leverages and piece.is_chunk and is_small
        has_effects = piece.is_chunk and rows.codes
        return cls(
            reduce(np.add, rows.map(add, regression.moments.means)),
            totals(codes, leverages, count) if with_leverages else np.zeros(count),
            np.bincount(codes, minlength=count).astype(float),
            labels,
            rows.own_weights is not None,
            ClusterRows.of(regression, None, None, False, piece) if keeps_rows else None,
            Nesting.of(rows.codes, cluster_keys(labels)[codes]) if has_effects else None,
        )

    def merge(self, other: "ClusterSums") -> "ClusterSums":
        labels, new_codes = _union(self.labels, other.labels)

        def added(mine: FloatArray, theirs: FloatArray) -> FloatArray:
            total = np.zeros((len(labels), *mine.shape[1:]))
            total[: len(mine)] = mine
            total[new_codes] += theirs
            return total

        rows = self.rows and other.rows and self.rows.merge(other.rows)
        return ClusterSums(
            added(self.contributions, other.contributions),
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
    rows, cells = piece.rows, (piece.rows.codes[factor], piece.codes_in(labels))
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    return Total(sparse.csr_array((weights, cells), (count, len(labels))))


def first_order_terms(regression: Regression, sums: ClusterSums, piece: Piece) -> Total:
    """Q_g'Q_g Q_g'e_g for each cluster: what a small leverage adds to it, per unit of power."""
    codes = piece.codes_in(sums.labels)
    loadings = sums.contributions @ regression.row_scores.T

    def add(blocks: Blocks) -> FloatArray:
        total = np.zeros(loadings.shape)
        for span, block in blocks:
            fitted = np.einsum("ij,ij->i", block, loadings.take(codes[span], axis=0))
            add_by_level(total, codes[span], block, fitted)
        return total @ regression.row_scores

    return Total(reduce(np.add, piece.rows.map(add, regression.moments.means)))
