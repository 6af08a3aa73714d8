"""Absorbed factors expanded to columns, for a covariance that needs the whole hat matrix."""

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
    """D'D, A'D and the diagonal of A'A, for the weighted dummies D and A of `EffectColumns`."""

    own: sparse.csr_array
    across: sparse.csr_array
    weights: FloatArray

    def merge(self, other: "LevelProducts") -> "LevelProducts":
        return LevelProducts(*(a + b for a, b in zip(vars(self).values(), vars(other).values())))


@dataclass(frozen=True, eq=False)
class EffectColumns:
    """Absorbed factors expanded to orthonormal columns, ``(D - A @ means) @ root``.

    A has the dummies of the factor ``kept_absorbed``, if any, and D those of the other factors.
    ``sizes`` has a bound on each factor's codes.
    """

    sizes: tuple[int, ...]
    kept_absorbed: int | None
    root: FloatArray
    means: sparse.csr_array

    @classmethod
    def from_reader(cls, read: Reader, kept_absorbed: int | None) -> "EffectColumns":
        """Expand the factors of all a reader's rows. In memory it is done once for each design."""
        find = partial(cls._find, read, read.level_counts, kept_absorbed)
        if read.in_memory is None:
            return find()
        return read.design.memo(f"effect columns {kept_absorbed}", read.in_memory.rows.codes, find)

    @classmethod
    def expand_all(cls, rows: Rows) -> FloatArray:
        """The columns for every factor, as if these were all the rows."""
        sizes = tuple(int(codes.max()) + 1 for codes in rows.codes)
        return cls._find(lambda accumulate: accumulate(Piece(rows)), sizes, None).at(rows)

    @classmethod
    def _find(
        cls,
        read: Callable[[Callable[[Piece], LevelProducts]], LevelProducts],
        sizes: tuple[int, ...],
        kept_absorbed: int | None,
    ) -> "EffectColumns":
        products = read(cls(sizes, kept_absorbed, np.zeros(0), sparse.csr_array((0, 0)))._products)
        means = sparse.diags_array(divide(1.0, products.weights, 0.0)) @ products.across
        used = np.flatnonzero(products.own.diagonal())
        scales = products.own.diagonal()[used] ** -0.5
        gram = (products.own - products.across.T @ means)[used][:, used].toarray()
        values, vectors = np.linalg.eigh(gram * np.outer(scales, scales))
        root = np.zeros((products.own.shape[0], np.count_nonzero(kept := values > 1e-10)))
        root[used] = scales[:, None] * vectors[:, kept] / np.sqrt(values[kept])
        return cls(sizes, kept_absorbed, root, sparse.csr_array(means))

    def _dummies(self, rows: Rows, values: FloatArray) -> sparse.csr_array:
        """The dummies D, with each row's value in place of its ones."""
        expanded = [factor for factor in range(len(self.sizes)) if factor != self.kept_absorbed]
        starts = np.cumsum([0, *(self.sizes[factor] for factor in expanded)])
        columns = np.column_stack([rows.codes[factor] for factor in expanded]) + starts[:-1]
        cells = (
            np.repeat(values, len(expanded)),
            columns.ravel(),
            np.arange(len(rows) + 1) * len(expanded),
        )
        return sparse.csr_array(cells, (len(rows), starts[-1]))

    def _products(self, piece: Piece) -> LevelProducts:
        rows, roots = piece.rows, piece.rows.whiten(np.ones(len(piece.rows)))
        dummies = self._dummies(rows, roots)
        own = dummies.T.tocsr() @ dummies
        if self.kept_absorbed is None:
            return LevelProducts(own, sparse.csr_array((1, own.shape[0])), np.zeros(1))
        codes, size = rows.codes[self.kept_absorbed], self.sizes[self.kept_absorbed]
        across = indicator(codes, roots, size).tocsr() @ dummies
        return LevelProducts(own, across, totals(codes, roots**2, size))

    def at(self, rows: Rows) -> FloatArray:
        """The columns at some rows, whitened."""
        columns = self._dummies(rows, np.ones(len(rows))) @ self.root
        if self.kept_absorbed is not None:
            levels, codes = np.unique(rows.codes[self.kept_absorbed], return_inverse=True)
            columns -= (self.means[levels] @ self.root)[codes]
        return rows.whiten(columns)
