"""Rows collapsed to matches: the pairs of a worker and a firm that occur."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, depth_first_order

from ...utility.arrays import BoolArray, FloatArray, IntArray, totals


@dataclass(frozen=True, eq=False)
class Matches:
    """The worker, the firm and the total weight of each match, in order of worker and firm."""

    workers: IntArray
    firms: IntArray
    weights: FloatArray

    @classmethod
    def of_rows(
        cls, workers: IntArray, firms: IntArray, weights: FloatArray
    ) -> tuple["Matches", IntArray]:
        """The matches, and which of them each row belongs to."""
        width = firms.max() + 1
        pairs, of_row = np.unique(workers * width + firms, return_inverse=True)
        return cls(pairs // width, pairs % width, totals(of_row, weights)), of_row

    def take(self, kept: BoolArray) -> "Matches":
        """Some of the matches, with their workers and firms numbered afresh."""
        workers, firms = renumbered(self.workers[kept]), renumbered(self.firms[kept])
        return Matches(workers, firms, self.weights[kept])

    @cached_property
    def of_mover(self) -> BoolArray:
        """Whether each match's worker is also seen at another firm."""
        return np.bincount(self.workers)[self.workers] > 1

    @cached_property
    def worker_weights(self) -> FloatArray:
        return totals(self.workers, self.weights)

    @cached_property
    def firm_weights(self) -> FloatArray:
        return totals(self.firms, self.weights)

    @cached_property
    def shares(self) -> FloatArray:
        """Each match's share of its worker's weight."""
        return self.weights / self.worker_weights[self.workers]

    @cached_property
    def information(self) -> FloatArray:
        """The weight that each firm has left once its workers' effects are fitted."""
        return totals(self.firms, self.weights * (1 - self.shares))

    @cached_property
    def neighbours(self) -> sparse.csr_array:
        """Movers by firms, scaled so that its cross product is a symmetric average along moves."""
        moved, shape = self.of_mover, (len(self.worker_weights), len(self.firm_weights))
        workers, firms, weights = self.workers[moved], self.firms[moved], self.weights[moved]
        scales = np.sqrt(self.worker_weights[workers] * totals(firms, weights)[firms])
        return sparse.csr_array((weights / scales, (workers, firms)), shape)

    def after_worker_means(self, variances: FloatArray) -> FloatArray:
        """The variances of independent, whitened errors, once their workers' means are removed."""
        means = totals(self.workers, self.shares * variances)[self.workers]
        return (1 - 2 * self.shares) * variances + self.shares * means

    def leave_out_set(self, eligible: BoolArray) -> BoolArray:
        """Which matches lie in the largest set of firms that no one worker holds together."""
        kept, n_firms = eligible.copy(), len(self.firm_weights)
        while (links := kept & self.of_mover).any():
            nodes = renumbered(self.workers[links])
            ends = self.firms[links], n_firms + nodes
            size = n_firms + nodes[-1] + 1
            graph = sparse.csr_array((np.ones(len(nodes)), ends), shape=(size, size))
            graph = graph + graph.T
            groups = connected_components(graph, directed=False)[1][:n_firms]
            is_in_largest = groups == np.bincount(groups).argmax()
            kept &= is_in_largest[self.firms]
            cuts = _cut_nodes(graph, root=int(is_in_largest.argmax()))[n_firms:]
            if not cuts.any():
                return kept
            kept[links] &= ~cuts[nodes]
        return links


def renumbered(codes: IntArray) -> IntArray:
    """The same codes in the same order, with no number unused."""
    return np.cumsum(np.bincount(codes) > 0)[codes] - 1


def _cut_nodes(graph: sparse.csr_array, root: int) -> BoolArray:
    """The articulation points, other than the root, of its component (Hopcroft and Tarjan 1973)."""
    order, parents = depth_first_order(graph, root)
    visited = np.zeros(len(parents), np.intp)
    visited[order] = np.arange(len(order))
    # From here on a node is named by its place in the search.
    parents, neighbours = visited[parents[order[1:]]], graph[order]
    earliest = np.minimum.reduceat(visited[neighbours.indices], neighbours.indptr[:-1]).tolist()
    for node, parent in zip(range(len(order) - 1, 0, -1), parents[::-1].tolist()):
        if earliest[node] < earliest[parent]:
            earliest[parent] = earliest[node]
    # A node is a cut if nothing below one of its children links to anything above it.
    is_cut = np.zeros(len(visited), bool)
    is_cut[order[parents[np.array(earliest[1:]) >= parents]]] = True
    return is_cut
