"""The total weight at each pair of levels of two factors, held sparsely."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ...utility.arrays import FloatArray, IntArray

Cells = tuple[NDArray[np.integer], NDArray[np.integer], FloatArray]  # Two codes and a weight.

# A table can have nearly as many cells as the data have rows. It is kept in stripes of this
# many levels, so that adding to it or computing with it never copies more than a stripe.
STRIPE = 2**16
# Rows wait until there are this many, because each merge rewrites the table.
BATCH = 2**21


@dataclass(frozen=True, eq=False)
class CrossTable:
    """Levels of one factor by levels of another."""

    stripes: list[sparse.csr_array]

    def __iter__(self) -> Iterator[tuple[slice, sparse.csr_array]]:
        start = 0
        for stripe in self.stripes:
            yield slice(start, start := start + stripe.shape[0]), stripe

    def cells(self) -> Iterator[Cells]:
        """The row, column and weight of the cells that are not empty, a stripe at a time."""
        for span, stripe in self:
            if stripe.nnz:
                listed = stripe.tocoo(copy=False)
                yield listed.row + span.start, listed.col, listed.data

    @cached_property
    def degrees(self) -> FloatArray:
        """The number of cells in each row."""
        return np.concatenate([np.diff(stripe.indptr) for stripe in self.stripes], dtype=float)

    def times(self, values: FloatArray) -> FloatArray:
        """``table @ values``."""
        return np.concatenate([stripe @ values for stripe in self.stripes])

    def transposed_times(self, values: FloatArray) -> FloatArray:
        """``table.T @ values``."""
        return np.asarray(sum(stripe.T @ values[span] for span, stripe in self))

    def whole(self) -> sparse.csr_array:
        """The table in one piece."""
        return sparse.vstack(self.stripes, format="csr")

    @cached_property
    def components(self) -> tuple[IntArray, IntArray]:
        """The connected group of each row and of each column. An empty row has -1."""
        count = self.stripes[0].shape[1]
        labels, anchors = np.arange(count), np.full(len(self.degrees), -1)
        for span, stripe in self:
            # A row joins all its columns to its first, so the search is among columns alone.
            degrees = np.diff(stripe.indptr)
            firsts = stripe.indices[stripe.indptr[:-1][degrees > 0]]
            anchors[span][degrees > 0] = firsts
            partners, enough = np.repeat(firsts, degrees[degrees > 0]), 20 * count
            # Try a few cells first: they often connect every column.
            for cells in (np.s_[:enough], np.s_[enough:]):
                if count == 1:
                    break
                ends = labels[partners[cells]], labels[stripe.indices[cells]]
                apart = ends[0] != ends[1]
                links = np.ones(apart.sum()), (ends[0][apart], ends[1][apart])
                count, merged = connected_components(sparse.coo_array(links, (count, count)), False)
                labels = merged[labels].astype(np.intp)
        return np.where(anchors < 0, -1, labels[anchors]), labels


class GrowingTable:
    """A cross table that rows are still being added to."""

    def __init__(self) -> None:
        self._table = CrossTable([])
        self._transposed = False  # Whether the stripes run over the second factor.
        self._last_codes = np.zeros(2)
        self._waiting: list[Cells] = []
        self._n_waiting = 0

    def add(
        self, first: NDArray[np.integer], second: NDArray[np.integer], weights: FloatArray
    ) -> None:
        """Add rows with these codes and weights, which are copied."""
        self._last_codes = np.maximum(self._last_codes, [first.max(), second.max()])
        rows, columns = self._last_codes[::-1] if self._transposed else self._last_codes
        # Keep the larger factor in the rows, and transpose while that is cheap.
        if columns > 1.5 * rows:
            self._transpose()
        self._queue(first, second, weights)

    def update(self, other: "GrowingTable") -> None:
        """Add the rows of ``other``."""
        for cells in chain(_oriented_cells(other._table, other._transposed), list(other._waiting)):
            self.add(*cells)

    def finish(self, shape: tuple[int, int], transposed: bool) -> CrossTable:
        """The table so far, with the second factor in its rows if ``transposed``."""
        if transposed != self._transposed:
            self._transpose()
        self._merge_waiting(shape)
        return self._table

    def _transpose(self) -> None:
        old = _oriented_cells(self._table, self._transposed)
        self._table, self._transposed = CrossTable([]), not self._transposed
        for cells in old:
            self._queue(*cells)

    def _queue(
        self, first: NDArray[np.integer], second: NDArray[np.integer], weights: FloatArray
    ) -> None:
        for start in range(0, len(first), BATCH):
            span = slice(start, start + BATCH)
            codes = first[span].astype(np.int32), second[span].astype(np.int32)
            self._waiting.append((*codes, weights[span].astype(float)))
            self._n_waiting += len(codes[0])
            if self._n_waiting >= BATCH:
                self._merge_waiting()

    def _merge_waiting(self, shape: tuple[int, int] = (0, 0)) -> None:
        """Replace the stripes one by one. Tables handed out earlier keep the old ones."""
        stripes, self._table = list(self._table.stripes), CrossTable([])
        empty = np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0)
        first, second, weights = map(np.concatenate, zip(empty, *self._waiting))
        rows, columns = (second, first) if self._transposed else (first, second)
        self._waiting, self._n_waiting = [], 0
        height = max(shape[0], rows.max(initial=0) + 1, sum(old.shape[0] for old in stripes))
        width = max(shape[1], columns.max(initial=0) + 1, *(old.shape[1] for old in stripes))
        new = sparse.csr_array((weights, (rows, columns)), shape=(height, width))
        for position, start in enumerate(range(0, height, STRIPE)):
            stripe = new[start : start + STRIPE]
            if position < len(stripes):
                old = copy.copy(stripes[position])
                old.resize(stripe.shape)
                stripes[position] = old + stripe if stripe.nnz else old
            else:
                stripes.append(stripe)
        self._table = CrossTable(stripes)


def _oriented_cells(table: CrossTable, transposed: bool) -> Iterator[Cells]:
    for rows, columns, weights in table.cells():
        yield (columns, rows, weights) if transposed else (rows, columns, weights)


@dataclass(frozen=True, eq=False)
class Crossings:
    """The weighted cross products of all the factors' dummies.

    ``order`` lists the factors from the most levels to the fewest, and ``tables`` has each pair
    in that order. ``weights`` is the total at each level of each factor.
    """

    order: list[int]
    weights: list[FloatArray]
    tables: dict[tuple[int, int], CrossTable]

    @cached_property
    def needed(self) -> list[int]:
        """The factors in order, less those that only group another's levels, as states do towns."""
        coarser = {second for (_, second), table in self.tables.items() if table.degrees.max() == 1}
        return [factor for factor in self.order if factor not in coarser]
