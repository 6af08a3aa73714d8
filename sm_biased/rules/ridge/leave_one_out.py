"""Exact leave-one-out errors of ridge, for many penalties in one blocked pass over the rows."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev

from ...core.arrays import EPSILON, FloatArray, lengths
from ...core.canonical import Canonical
from ...core.checks import NotApplicable
from ...core.design import Design
from ...core.outcome import Outcome
from ...core.rows import BLOCK_CELLS
from .canonical_fit import CanonicalFit
from .search import SEARCHES, search_grid

# The criterion is analytic within pi of the real log k axis, so on an interval this wide a
# polynomial through so many Chebyshev points reproduces it to about eleven digits.
WINDOW_WIDTH = 1.6
WINDOW_POINTS = chebyshev.chebpts2(13)


@dataclass(frozen=True, eq=False)
class Press:
    """Sums over the rows of r r, r d and d d.

    r is a row's deleted residual under least squares, and d the change that each penalty makes in
    it. Keeping them apart preserves the small differences that decide k.
    """

    base: float
    cross: FloatArray
    square: FloatArray
    interpolates: bool

    @property
    def excess(self) -> FloatArray:
        """The prediction sum of squares less ``base``."""
        return 2 * self.cross + self.square


def press(design: Design, components: Canonical, outcome: Outcome, k: FloatArray) -> Press:
    """Leave each row out in turn, refitting the intercept but keeping the columns' scales."""
    rows = outcome.require_rows("Leave-one-out")
    if rows.sigma_root is not None:
        raise NotApplicable(
            "Leave-one-out needs independent rows, and sigma makes them correlated. "
            "Use 'gcv' or 'reml', or give weights if only the variances differ."
        )
    fit = CanonicalFit.of(design, components, outcome)
    count, means = fit.rank, design.moments.means
    # A row with leverage 1 has no deleted residual at k = 0, but it has a limit.
    removed = fit.removed(np.maximum(k, 1e-60 * fit.eigenvalues.min(initial=1.0)))
    shifts = removed * fit.departure
    imposed = components.basis[:, count:] @ components.departure(outcome.scores)[count:]
    residual = -design.row_scores @ (outcome.scores - imposed)
    residual[[0, -1]] += means[-1], 1.0
    axes = design.row_scores @ np.hstack([components.basis[:, :count], components.free_basis])
    projection = np.vstack([axes.T, residual])
    condition = np.linalg.norm(design.scales * lengths(design.root, axis=1))
    rounding = min(64 * EPSILON * (condition + math.sqrt(design.rank)), 1e-6)

    base, interpolates, cross, square = 0.0, False, np.zeros(len(k)), np.zeros(len(k))
    for _, block in rows.blocks(means):
        scores = projection @ block.T
        squares = np.square(scores[:-1])
        slack = 1 - squares.sum(axis=0)
        if (exact := slack <= rounding).any():
            _require_penalized(squares[:count, exact].sum(axis=0) > rounding)
            slack[exact], interpolates = 0.0, True
        deleted = np.divide(scores[-1], slack, out=np.zeros_like(slack), where=~exact)
        base += deleted @ deleted
        step = BLOCK_CELLS // len(block) + 1
        for some in (slice(start, start + step) for start in range(0, len(k), step)):
            freed = removed[some] @ squares[:count]
            change = shifts[some] @ scores[:count]
            change -= freed * deleted
            freed += slack
            change /= freed
            cross[some] += change @ deleted
            square[some] += np.einsum("ij,ij->i", change, change)
    return Press(base, cross, square, interpolates)


def _require_penalized(reached: FloatArray) -> None:
    if not reached.all():
        raise NotApplicable(
            "Leave-one-out is undefined: an unpenalised coefficient rests on a single row, which "
            "cannot be predicted from the others. Penalise that term, drop the row, or use 'gcv'."
        )


def leave_one_out_penalty(design: Design, components: Canonical, outcome: Outcome) -> FloatArray:
    """The k in [0, inf] with the least leave-one-out error.

    A coarse grid brackets every minimum, and a polynomial on a window around each locates it. The
    first pass already has a window at GCV's choice, which in a large sample makes it the last.
    """
    fit = CanonicalFit.of(design, components, outcome)
    nodes, values = search_grid(fit, per_decade=3, tail_step=2), np.empty(0)
    guess = float(SEARCHES["gcv"].choose(fit))
    middle = math.log(guess) if 0 < guess < math.inf else nodes[len(nodes) // 2]
    windows = [(middle - WINDOW_WIDTH / 2, middle + WINDOW_WIDTH / 2)]
    curves: list[Chebyshev] = []
    while windows:
        points = [(low + high + (high - low) * WINDOW_POINTS) / 2 for low, high in windows]
        nodes = np.concatenate([nodes, *points])
        excess = press(design, components, outcome, np.exp(nodes[len(values) :])).excess
        values = np.concatenate([values, excess])
        for x, y in zip(points, excess[-np.size(points) :].reshape(len(points), -1)):
            if np.ptp(x) <= 1.001 * WINDOW_WIDTH:
                curves.append(Chebyshev.fit(x, y, len(x) - 1))
        order = np.unique(nodes.round(9), return_index=True)[1]
        brackets = _brackets(nodes[order], values[order])
        windows = [span for span in brackets if not any(_covers(c, *span) for c in curves)]

    candidates = [(values[order[0]], 0.0), (values[order[-1]], math.inf)]
    for low, high in brackets:
        curve = next(curve for curve in curves if _covers(curve, low, high))
        turns = np.clip(curve.deriv().roots().real, low, high)
        candidates += zip(curve(turns), np.exp(turns))
    return np.array(min(candidates)[1])


def _brackets(nodes: FloatArray, values: FloatArray) -> list[tuple[float, float]]:
    """The neighbours of each node that lies below them by more than rounding."""
    before, middle, after = values[:-2], values[1:-1], values[2:]
    dips = (middle <= before) & (middle < after)
    dips &= np.maximum(before, after) - middle > 1e-13 * np.abs(middle)
    return list(zip(nodes[:-2][dips], nodes[2:][dips]))


def _covers(curve: Chebyshev, low: float, high: float) -> bool:
    return curve.domain[0] - 1e-8 <= low and high <= curve.domain[1] + 1e-8
