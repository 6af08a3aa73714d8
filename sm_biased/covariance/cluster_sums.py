"""What is kept of each cluster. A cluster may have rows in several pieces of the data."""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pandas as pd

from ..core.rows import Blocks, residual_coefficients
from ..least_squares.absorbed.level_codes import add_by_level
from ..least_squares.orthonormal import leverage_probe, orthonormal_rows
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray, IntArray, squared_lengths, totals
from .base import Piece, Reader
from .sketch import Sketch, by_size, canonical_order

GATHER_CELLS = 1_000_000


def _joined(first: pd.Index, second: pd.Index) -> tuple[pd.Index, IntArray]:
    """All the labels, the first's in their places, and where the second's now are."""
    codes, labels = first.append(second).factorize()
    return labels, codes[len(first) :]


@dataclass(frozen=True, eq=False)
class ClusterRows:
    """Orthonormal rows with their ``units``, as places in ``labels``.

    A cluster with more rows than columns is replaced by a square root of its cross products, which
    is all that its behaviour under normal errors depends on.
    """

    regressors: FloatArray
    units: IntArray
    labels: pd.Index

    @classmethod
    def of(cls, design: RegressionDesign, wanted: pd.Index | None, piece: Piece) -> "ClusterRows":
        """The rows of the clusters ``wanted``, or of all."""
        assert piece.units is not None and piece.labels is not None
        labels = piece.labels if wanted is None else wanted
        units = labels.get_indexer(piece.labels)[piece.units]
        positions = np.flatnonzero(units >= 0)
        positions = positions[np.argsort(units[positions], kind="stable")]
        parts = [
            cls(orthonormal_rows(design, piece.rows, some), units[some], labels).compressed()
            for some in np.array_split(positions, len(positions) * design.rank // GATHER_CELLS + 1)
        ]
        regressors = np.concatenate([part.regressors for part in parts])
        return cls(regressors, np.concatenate([part.units for part in parts]), labels).compressed()

    def compressed(self) -> "ClusterRows":
        rank = self.regressors.shape[1]
        large = np.bincount(self.units)[self.units] > rank
        if not large.any():
            return self
        regressors, units = [self.regressors[~large]], [self.units[~large]]
        positions = np.flatnonzero(large)
        for rows in by_size(self.units[large]):
            blocks = self.regressors[positions[rows]]
            products = blocks.swapaxes(1, 2) @ blocks
            # A tiny ridge keeps Cholesky from failing when a column is constant within a cluster.
            jitter = 1e-14 * np.trace(products, axis1=1, axis2=2) + 1e-300
            lower = np.linalg.cholesky(products + jitter[:, None, None] * np.eye(rank))
            regressors.append(lower.swapaxes(1, 2).reshape(-1, rank))
            units.append(np.repeat(self.units[positions[rows[:, 0]]], rank))
        return ClusterRows(np.concatenate(regressors), np.concatenate(units), self.labels)

    def only(self, wanted: pd.Index) -> "ClusterRows":
        """The rows of some clusters."""
        units = wanted.get_indexer(self.labels)[self.units]
        return ClusterRows(self.regressors[units >= 0], units[units >= 0], wanted)

    def merge(self, other: "ClusterRows") -> "ClusterRows":
        labels, places = _joined(self.labels, other.labels)
        units = np.concatenate([self.units, places[other.units]])
        return ClusterRows(
            np.vstack([self.regressors, other.regressors]), units, labels
        ).compressed()


@dataclass(frozen=True, eq=False)
class ClusterSums:
    """Each cluster's sum of ``scores`` and rough sum of ``leverages``.

    Its ``rows`` are kept too if they are ``needed``, or while they take so little memory that they
    may as well save a further reading of chunks.
    """

    scores: FloatArray
    leverages: FloatArray
    labels: pd.Index
    rows: ClusterRows | None = None
    needed: bool = False

    @classmethod
    def of(
        cls, design: RegressionDesign, params: FloatArray, survey: bool, piece: Piece
    ) -> "ClusterSums":
        units, means, probe = piece.units, design.moments.means, leverage_probe(design)
        assert units is not None and piece.labels is not None
        count, leverages = len(piece.labels), np.zeros(len(piece.rows))
        coefficients = residual_coefficients(params, means)

        def add(blocks: Blocks) -> FloatArray:
            sums = np.zeros((count, len(probe)))
            for span, block in blocks:
                add_by_level(sums, units[span], block, block @ coefficients)
                if survey:
                    leverages[span] = squared_lengths(block @ probe)
            return sums @ design.row_scores

        scores = reduce(np.add, piece.rows.map(add, means))
        is_small = min(len(leverages), count * design.rank) * design.rank < GATHER_CELLS
        rows = (
            ClusterRows.of(design, None, piece) if survey and piece.is_chunk and is_small else None
        )
        return cls(scores, totals(units, leverages, count), piece.labels, rows)

    def sketch(
        self,
        design: RegressionDesign,
        read: Reader,
        wanted: pd.Index,
        chances: FloatArray,
        multiplier: float,
    ) -> Sketch:
        """A sketch of the ``wanted`` clusters, each drawn with its chance.

        Their rows are read again unless they were kept.
        """
        found = (
            self.rows.only(wanted) if self.rows else read(partial(ClusterRows.of, design, wanted))
        )
        order = canonical_order(found.regressors, found.units)
        regressors, units = found.regressors[order], found.units[order]
        return Sketch(regressors, regressors * np.sqrt(multiplier), chances[units], (units,))

    def merge(self, other: "ClusterSums") -> "ClusterSums":
        labels, places = _joined(self.labels, other.labels)
        added = len(labels) - len(self.labels)
        scores = np.pad(self.scores, [(0, added), (0, 0)])
        leverages = np.pad(self.leverages, (0, added))
        scores[places] += other.scores
        leverages[places] += other.leverages
        rows = self.rows and other.rows and self.rows.merge(other.rows)
        rows = rows if rows and (self.needed or rows.regressors.size < GATHER_CELLS) else None
        return ClusterSums(scores, leverages, labels, rows, self.needed)
