"""Absorbed factors written out as columns, for a covariance that needs the whole hat matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from ..core.rows import Rows
from ..least_squares.absorbed.level_codes import indicator
from ..utility.arrays import FloatArray, divide, totals
from .regression import Piece, Reader


@dataclass(frozen=True, eq=False)
class LevelProducts:
    """Cross products of the weighted dummies of some factors, and of those with another's."""

    own: sparse.csr_array
    across: sparse.csr_array
    weights: FloatArray

    def merge(self, other: "LevelProducts") -> "LevelProducts":
        return LevelProducts(*(a + b for a, b in zip(vars(self).values(), vars(other).values())))


@dataclass(frozen=True, eq=False)
class EffectColumns:
    """Absorbed factors written out as orthonormal columns, for the whole hat matrix.

    The factor ``inner``, if any, stays absorbed: the columns are net of their means at its levels.
    ``sizes`` has a bound on each factor's codes.
    """

    sizes: tuple[int, ...]
    inner: int | None
    root: FloatArray
    means: sparse.csr_array

    @classmethod
    def found(cls, read: Reader, inner: int | None) -> "EffectColumns":
        """For all of a reader's rows. In memory they are found once for each design."""
        find = partial(cls._find, read, read.level_counts, inner)
        if read.whole is None:
            return find()
        return read.design.memo(f"effect columns {inner}", read.whole.rows.codes, find)

    @classmethod
    def of_rows(cls, rows: Rows) -> FloatArray:
        """The columns of all the factors, as if these were all the rows."""
        sizes = tuple(int(codes.max()) + 1 for codes in rows.codes)
        return cls._find(lambda accumulate: accumulate(Piece(rows)), sizes, None).of(rows)

    @classmethod
    def _find(
        cls,
        read: Callable[[Callable[[Piece], LevelProducts]], LevelProducts],
        sizes: tuple[int, ...],
        inner: int | None,
    ) -> "EffectColumns":
        products = read(cls(sizes, inner, np.zeros(0), sparse.csr_array((0, 0)))._products)
        means = sparse.diags_array(divide(1.0, products.weights, 0.0)) @ products.across
        used = np.flatnonzero(products.own.diagonal())
        scales = products.own.diagonal()[used] ** -0.5
        gram = (products.own - products.across.T @ means)[used][:, used].toarray()
        values, vectors = np.linalg.eigh(gram * np.outer(scales, scales))
        root = np.zeros((products.own.shape[0], np.count_nonzero(kept := values > 1e-10)))
        root[used] = scales[:, None] * vectors[:, kept] / np.sqrt(values[kept])
        return cls(sizes, inner, root, sparse.csr_array(means))

    def _dummies(self, rows: Rows, values: FloatArray) -> sparse.csr_array:
        """With each row's value in place of its ones."""
        written = [factor for factor in range(len(self.sizes)) if factor != self.inner]
        starts = np.cumsum([0, *(self.sizes[factor] for factor in written)])
        columns = np.column_stack([rows.codes[factor] for factor in written]) + starts[:-1]
        cells = (
            np.repeat(values, len(written)),
            columns.ravel(),
            np.arange(len(rows) + 1) * len(written),
        )
        return sparse.csr_array(cells, (len(rows), starts[-1]))

    def _products(self, piece: Piece) -> LevelProducts:
        rows, roots = piece.rows, piece.rows.whiten(np.ones(len(piece.rows)))
        dummies = self._dummies(rows, roots)
        own = dummies.T.tocsr() @ dummies
        if self.inner is None:
            return LevelProducts(own, sparse.csr_array((1, own.shape[0])), np.zeros(1))
        codes, size = rows.codes[self.inner], self.sizes[self.inner]
        across = indicator(codes, roots, size).tocsr() @ dummies
        return LevelProducts(own, across, totals(codes, roots**2, size))

    def of(self, rows: Rows) -> FloatArray:
        """The columns at some rows, whitened."""
        columns = self._dummies(rows, np.ones(len(rows))) @ self.root
        if self.inner is not None:
            levels, places = np.unique(rows.codes[self.inner], return_inverse=True)
            columns -= (self.means[levels] @ self.root)[places]
        return rows.whiten(columns)
