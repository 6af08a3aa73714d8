"""Inverses, exact and approximate, of the singular matrix that elimination leaves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import SuperLU, splu

from ...utility.arrays import FloatArray, IntArray, divide
from .cross_tables import CrossTable
from .level_codes import indicator

Operator = Callable[[FloatArray], FloatArray]

# Factorise at once if that takes no more operations than a few dozen iterations would.
CHEAP_PER_CELL, CHEAP_ANYWAY = 400, 3e7
FEW_LEVELS = 100  # For these, finding a good order takes longer than factorising in any.
# Relative to a level's scale: what rounding may leave of a zero, and a shift safely above that.
ROUNDING, SHIFT = 1e-14, 1e-11


@dataclass(frozen=True, eq=False)
class LevelMatrix:
    """A positive semi-definite matrix with a row and a column for each level.

    Levels in one of the ``blocks`` belong to one factor and one connected group. If all belong
    to one factor the matrix is the Laplacian of a graph, and singular once for each block.
    ``scale`` is the size of the numbers that each row was computed from.
    """

    matrix: sparse.csr_array
    blocks: IntArray
    scale: FloatArray
    is_laplacian: bool

    @classmethod
    def of_laplacian(cls, matrix: sparse.csr_array, blocks: IntArray) -> "LevelMatrix":
        """A Laplacian, whose scale is its own diagonal."""
        diagonal = matrix.diagonal()
        return cls(matrix, blocks, np.where(diagonal > 0, diagonal, 1.0), True)

    @cached_property
    def _envelope(self) -> tuple[IntArray, FloatArray]:
        """An order of elimination, and how many cells each row of the factor can then have."""
        if (size := len(self.scale)) <= FEW_LEVELS:
            return np.arange(size), np.arange(1, size + 1, dtype=float)
        # Levels that meet very many others, as years do firms, would spoil a band: they go last.
        is_hub = np.diff(self.matrix.indptr) > 5 * np.sqrt(size)
        order, widths = np.flatnonzero(~is_hub), np.zeros(0)
        if len(order):
            band = self.matrix[order][:, order] if is_hub.any() else self.matrix
            band = band + sparse.eye_array(len(order))
            within = csgraph.reverse_cuthill_mckee(band, symmetric_mode=True)
            place = np.argsort(within)
            reach = np.minimum.reduceat(place[band.indices], band.indptr[:-1])
            order, widths = order[within], 1.0 + place - reach + is_hub.sum()
        return np.append(order, np.flatnonzero(is_hub)), np.append(widths, range(is_hub.sum()))

    @property
    def factor_cells(self) -> float:
        """An estimate, from above, of the cells in a triangular factor."""
        return float(self._envelope[1].sum())

    @property
    def factor_work(self) -> float:
        """The same for the operations that factorising takes."""
        return float(np.square(self._envelope[1]).sum())

    @property
    def is_cheap(self) -> bool:
        """Whether factorising is quicker than iterating could be."""
        return self.factor_work <= CHEAP_PER_CELL * self.matrix.nnz + CHEAP_ANYWAY

    @cached_property
    def inverse(self) -> Operator:
        """A generalised inverse by sparse factorisation, with each redundant level held at zero."""
        order, redundant = self._envelope[0], np.zeros(len(self.scale))
        if self.is_laplacian:
            heaviest = np.argsort(-self.scale, kind="stable")
            redundant[heaviest[np.unique(self.blocks[heaviest], return_index=True)[1]]] = 1
        else:
            # Factorise with two tiny ridges. A pivot that grows with the ridge marks a redundant
            # level.
            trials = [self._factorise(times * SHIFT * self.scale) for times in (1, 10)]
            small, large = (trial.U.diagonal()[trial.perm_c] for trial in trials)
            redundant[order[large > 5 * small]] = 1
        return self.ridge_inverse((redundant + 0.05 * ROUNDING) * self.scale)

    def ridge_inverse(self, ridge: FloatArray) -> Operator:
        """The inverse after adding to the diagonal."""
        order, factor = self._envelope[0], self._factorise(ridge)
        back = np.argsort(order)
        return lambda values: factor.solve(values[order])[back]

    def _factorise(self, ridge: FloatArray) -> SuperLU:
        order = self._envelope[0]
        shifted = self.matrix + sparse.diags_array(ridge)
        shifted = shifted if len(order) <= FEW_LEVELS else shifted[order][:, order]
        return splu(
            shifted.tocsc(), "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )

    def multilevel(self) -> Operator:
        """An approximate inverse at a cost linear in the cells, by aggregation multigrid.

        Dividing by the diagonal corrects errors between neighbours. Errors that change slowly
        along a chain are left to a smaller matrix, in which close levels are merged.
        """
        if self.is_cheap:
            return self.inverse
        matrix = self.matrix
        totals = abs(matrix).sum(axis=1)
        # Once a whole group is merged its row is only rounding, and must not be divided by.
        is_genuine = totals > (0.0 if self.is_laplacian else SHIFT) * self.scale
        damped = divide(1.4 * is_genuine, totals, 0.0)[:, None]
        count, merged = csgraph.connected_components(self._strongest_links(), directed=False)
        if count == len(merged):
            return lambda values: damped * values
        gather = indicator(merged, np.ones(len(merged)), count).tocsr()
        blocks = np.empty(count, np.intp)
        blocks[merged] = self.blocks
        smaller, scale = gather @ matrix @ gather.T, gather @ self.scale
        smaller = laplacian(-smaller) if self.is_laplacian else smaller
        coarse = LevelMatrix(smaller, blocks, scale, self.is_laplacian).multilevel()

        def cycle(values: FloatArray) -> FloatArray:
            guess = damped * values
            guess += coarse(gather @ (values - matrix @ guess))[merged]
            return guess + damped * (values - matrix @ guess)

        return cycle

    def _strongest_links(self) -> sparse.coo_array:
        """A graph that joins each level to the one in its block that it is most tied to."""
        cells = self.matrix.tocoo()
        rows, columns = cells.row, cells.col
        # Ties are broken at random, or else a whole chain would merge into one level.
        luck = np.random.default_rng(0).uniform(1, 2, len(self.scale))
        strength = -cells.data * luck[columns] * (self.blocks[rows] == self.blocks[columns])
        strongest = np.zeros(len(luck))
        np.maximum.at(strongest, rows, strength)
        best = (strength == strongest[rows]) & (strength > 0)
        return sparse.coo_array((np.ones(best.sum()), (rows[best], columns[best])), cells.shape)


def pair_inverse(table: CrossTable) -> Operator:
    """An approximate inverse of the cross products of two factors' dummies, and no others'.

    With the sign of one factor changed they are the Laplacian of the graph that the table makes.
    """
    cells = table.whole()
    links = sparse.block_array([[None, cells], [cells.T, None]], format="csr")
    blocks = csgraph.connected_components(links, directed=False)[1]
    inverse = LevelMatrix.of_laplacian(laplacian(links), blocks).multilevel()
    signs = np.repeat([1.0, -1.0], cells.shape)[:, None]
    return lambda values: signs * inverse(signs * values)


def laplacian(links: sparse.csr_array) -> sparse.csr_array:
    """The Laplacian of a graph. Its diagonal is summed from the links, so that nothing cancels."""
    links = links - sparse.diags_array(links.diagonal())
    return (sparse.diags_array(links.sum(axis=1)) - links).tocsr()
