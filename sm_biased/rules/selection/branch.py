"""Exact search for the best subset, by branch and bound on triangular factors.

Terms are decided in order of importance. A node holds the triangular factor of the undecided
columns and the response, with the terms taken so far projected out. Its last diagonal entry gives
the least RSS that any completion can reach (Furnival and Wilson, 1974; Gatu and Kontoghiorghes,
2006). Nodes at one depth have one shape, so thousands, from any draws, advance in a single step.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...utility.arrays import BoolArray, FloatArray, IntArray, triangular
from ...utility.checks import NotApplicable
from .candidates import DEPENDENT, Candidates, Walk

BATCH_CELLS = 400_000
MAX_NODES = 100_000_000  # The limit per draw: subsets that all fit alike leave nothing to prune.

Badness = Callable[[FloatArray, FloatArray], FloatArray]


class Nodes(NamedTuple):
    """Partial subsets, along the last axis of each field. ``taken`` has a bit for each term."""

    factor: FloatArray
    draw: IntArray
    taken: IntArray
    n_terms: IntArray
    size: FloatArray

    def where(self, index: BoolArray | slice) -> "Nodes":
        return Nodes._make(field[..., index] for field in self)


class Search:
    """Finds the subset with the least ``badness(extra RSS, size)`` for each row of ``scores``.

    If ``count`` is given, only subsets of that many terms compete.
    """

    def __init__(
        self, candidates: Candidates, scores: FloatArray, badness: Badness, count: int | None
    ):
        self.candidates, self.scores, self.badness, self.count = candidates, scores, badness, count
        self.order = _importance(candidates, scores[0])
        self.bits = 1 << np.arange(len(self.order))
        self.best, self.taken = np.full(len(scores), np.inf), np.zeros(len(scores), dtype=np.intp)

    def run(self) -> BoolArray:
        """The chosen terms, draws by terms."""
        columns = np.concatenate([self.candidates.spans[term] for term in self.order])
        # Rows of zeros keep the factor square in a singular design.
        matrix = self.candidates.matrix[:, columns]
        padding = len(columns) + 1 - len(matrix)
        basis, upper = np.linalg.qr(np.pad(matrix, [(0, padding), (0, 1)]))
        responses = self.scores @ self.candidates.rotation @ basis[: len(matrix)]
        step = max(BATCH_CELLS // upper.size, 1)
        for draws in np.split(np.arange(len(responses)), range(step, len(responses), step)):
            factor = np.repeat(upper[..., None], len(draws), axis=-1)
            factor[:, -1] = responses[draws].T
            none = np.zeros_like(draws)
            size = np.full(len(draws), float(self.candidates.base_size))
            self._explore(Nodes(factor, draws, none, none, size))
        return self.taken[:, None] & self.bits > 0

    def _explore(self, root: Nodes) -> None:
        self._record(root)
        leading = root
        for term in self.order:  # The leading terms make good subsets, so pruning starts early.
            leading = self._take(leading, term)
        stack, budget = [(0, root)], MAX_NODES * len(root.draw)
        while stack:
            depth, nodes = stack.pop()
            if (budget := budget - len(nodes.draw)) < 0:
                raise NotApplicable(
                    f"BestSubset gave up after {MAX_NODES:,} subsets, because so many fit almost "
                    "equally well. Use Stepwise, or force some terms in with keep."
                )
            term = self.order[depth]
            needed = self.bits[self.candidates.needs[term]].sum()
            allowed = nodes.where(nodes.taken & needed == needed) if needed else nodes
            factor = nodes.factor
            for _ in self.candidates.spans[term]:
                factor = _without_first(factor)
            children = (self._take(allowed, term), nodes._replace(factor=factor))
            if (depth := depth + 1) < len(self.order):
                alive = [child.where(self._promising(child, depth)) for child in children]
                nodes = Nodes(*(np.concatenate(pair, axis=-1) for pair in zip(*alive)))
                step = max(BATCH_CELLS // len(factor) ** 2, 1)
                starts = range(0, len(nodes.draw), step)
                stack += [(depth, nodes.where(slice(start, start + step))) for start in starts]

    def _take(self, nodes: Nodes, term: int) -> Nodes:
        factor, size = nodes.factor, nodes.size + self.candidates.tie_breakers[term]
        for _ in self.candidates.spans[term]:
            if self.candidates.singular:
                new = np.abs(factor[0, 0]) > DEPENDENT
                factor, size = np.where(new, factor[1:, 1:], _without_first(factor)), size + new
            else:
                factor, size = factor[1:, 1:], size + 1
        taken = Nodes(factor, nodes.draw, nodes.taken | self.bits[term], nodes.n_terms + 1, size)
        self._record(taken)
        return taken

    def _record(self, nodes: Nodes) -> None:
        """Let each node compete as it stands, with no further terms."""
        response = nodes.factor[:, -1]
        values = self.badness(np.einsum("in,in->n", response, response), nodes.size)
        if self.count is not None:
            values[nodes.n_terms != self.count] = np.inf
        better = np.flatnonzero(values < self.best[nodes.draw])
        np.minimum.at(self.best, nodes.draw[better], values[better])
        winners = better[values[better] == self.best[nodes.draw[better]]]
        self.taken[nodes.draw[winners]] = nodes.taken[winners]

    def _promising(self, nodes: Nodes, depth: int) -> BoolArray:
        """Whether adding terms could beat the best subset so far."""
        more = 1 if self.count is None else self.count - nodes.n_terms
        size = nodes.size if self.candidates.singular else nodes.size + more
        size = np.minimum(size, self.candidates.design.rank)
        hopeful = self.badness(nodes.factor[-1, -1] ** 2, size) < self.best[nodes.draw]
        return hopeful & (more > 0) & (more <= len(self.order) - depth)


def _without_first(factor: FloatArray) -> FloatArray:
    """The triangular factors after deleting the first column, by Givens rotations."""
    if factor.shape[-1] < 2 * len(factor):  # Too few to repay a loop over the rows.
        return np.moveaxis(triangular(np.moveaxis(factor[:, 1:], -1, 0)), 0, -1)
    result, carried = np.zeros_like(factor[1:, 1:]), factor[0, 1:]
    for row in range(len(result)):
        below = factor[row + 1, row + 1 :]
        length = np.sqrt(carried[0] ** 2 + below[0] ** 2)
        empty = length == 0
        cosine, sine = (carried[0] + empty) / (length + empty), below[0] / (length + empty)
        result[row, row:] = cosine * carried + sine * below
        carried = cosine * below[1:] - sine * carried[1:]
    return result


def _importance(candidates: Candidates, scores: FloatArray) -> list[int]:
    """The terms in the reverse order of backward elimination, which puts margins first."""
    walk, order = Walk(candidates, scores, full=True), []
    for _ in candidates.terms:
        extras, sizes = walk.neighbours()
        costs = (extras - walk.extra) / candidates.widths
        can_leave = walk.chosen & candidates.movable(walk.chosen)
        term = int(np.argmin(np.where(can_leave, costs, np.inf)))
        walk.move(term, extras[term], sizes[term])
        order.append(term)
    return order[::-1]
