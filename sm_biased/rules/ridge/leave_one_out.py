"""Exact leave-one-out errors of ridge, for many penalties in one blocked pass over the rows."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev

from ...core.canonical import Canonical
from ...core.design import Design
from ...core.outcome import Outcome
from ...least_squares.absorbed.leverages import effect_leverages
from ...least_squares.regression_design import as_regression
from ...utility.arrays import EPSILON, FloatArray, divide, lengths
from ...utility.checks import NotApplicable
from .canonical_fit import CanonicalFit, slices
from .search import SEARCHES, search_grid

# The criterion is analytic within pi of the real log k axis, so on an interval this wide a
# polynomial through so many Chebyshev points reproduces it to about eleven digits.
WINDOW_WIDTH = 1.6
WINDOW_POINTS = chebyshev.chebpts2(13)


@dataclass(frozen=True, eq=False)
class Press:
    """The prediction sum of squares (PRESS) for each penalty, in three parts.

    With r a row's deleted residual under least squares, and d the change that a penalty makes in
    it, ``base``, ``cross`` and ``square`` are the sums of r r, r d and d d. Keeping them apart
    preserves the small differences that decide k. Draws are on the last axis. ``interpolates``
    says whether least squares fits some row exactly.
    """

    base: FloatArray
    cross: FloatArray
    square: FloatArray
    interpolates: bool

    @property
    def excess(self) -> FloatArray:
        """The prediction sum of squares less ``base``."""
        return 2 * self.cross + self.square


def press(
    design: Design,
    components: Canonical,
    outcome: Outcome,
    k: FloatArray,
    residuals: FloatArray | None = None,
) -> Press:
    """Leave each row out in turn, refitting the intercept but keeping the columns' scales.

    Draws bring their own OLS ``residuals``; those of a single fit are read from its rows.
    """
    rows, design = outcome.require_rows("Leave-one-out"), as_regression(design, "Leave-one-out")
    if rows.sigma_root is not None:
        raise NotApplicable(
            "Leave-one-out needs independent rows, and sigma makes them correlated. "
            "Use 'gcv' or 'reml', or give weights if only the variances differ."
        )
    fit = CanonicalFit.of(design, components, outcome)
    count, means = fit.rank, design.moments.means
    # A row with leverage 1 has no deleted residual at k = 0, but it has a limit.
    removed = fit.removed(np.maximum(k, 1e-60 * fit.eigenvalues.min(initial=1.0)))
    departure = np.atleast_2d(components.departure(outcome.scores))
    axes = design.row_scores @ np.hstack(
        [components.basis[:, :count], components.free_basis, components.basis[:, count:]]
    )
    if residuals is None:
        residual = -design.row_scores @ outcome.scores
        residual[[0, -1]] += means[-1], 1.0
        axes = np.column_stack([axes, residual])
    estimated, draws = count + fit.n_free, len(departure)
    condition = np.linalg.norm(design.scales * lengths(design.root, axis=1))
    rounding = min(64 * EPSILON * (condition + math.sqrt(design.rank)), 1e-6)

    base, interpolates = np.zeros(draws), False
    cross, square = np.zeros((2, len(k), draws))
    for span, block in rows.blocks(means):
        projected = axes.T @ block.T
        squares = np.square(projected[:estimated])
        slack = 1 - squares.sum(axis=0)  # One less each row's leverage.
        if rows.codes:
            # A row that absorbed effects fit exactly has an error of zero whatever k is.
            absorbed = effect_leverages(design, rows)[span]
            slack -= np.where(absorbed < 1 - 1e-8, absorbed, 0.0)
        if (exact := slack <= rounding).any():
            if not np.all(squares[:count, exact].sum(axis=0) > rounding):
                raise NotApplicable(
                    "Leave-one-out is undefined: an unpenalised coefficient rests on a single row, "
                    "which cannot be predicted from the others. Penalise that term, drop the row, "
                    "or use 'gcv'."
                )
            slack[exact], interpolates = 0.0, True
        errors = projected[-1:] if residuals is None else residuals[:, span]
        if estimated < design.rank:  # Restrictions add to the residuals what they take off the fit.
            errors = errors + departure[:, count:] @ projected[estimated : design.rank]
        deleted = np.divide(errors, slack, out=np.zeros(errors.shape), where=~exact)
        base += np.vecdot(deleted, deleted)
        for some in slices(len(k), deleted.size):
            freed = (removed[some] @ squares[:count])[:, None]
            shifts = removed[some, None] * departure[:, :count]
            change = shifts.reshape(len(shifts) * draws, count) @ projected[:count]
            change = change.reshape(-1, *deleted.shape)
            change -= freed * deleted
            freed += slack
            change /= freed
            cross[some] += np.vecdot(change, deleted)
            square[some] += np.vecdot(change, change)
    shape = (len(k), *fit.rss.shape)
    return Press(base.reshape(shape[1:]), cross.reshape(shape), square.reshape(shape), interpolates)


def leave_one_out_penalty(
    design: Design, components: Canonical, outcome: Outcome, fit: CanonicalFit
) -> FloatArray:
    """The k in [0, inf] with the least leave-one-out error.

    A coarse grid brackets every minimum, and a polynomial on a window around each locates it. The
    first pass already has a window at GCV's choice, which in a large sample makes it the last.
    Simulated draws need fewer digits, and share one pass over a finer grid.
    """
    if fit.residuals is not None:
        nodes = search_grid(fit, per_decade=5, tail_step=1)
        excess = press(design, components, outcome, np.exp(nodes), fit.residuals).excess
        return _grid_minimum(np.exp(nodes), excess, fit.eigenvalues)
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
        stationary = np.clip(curve.deriv().roots().real, low, high)
        candidates += zip(curve(stationary), np.exp(stationary))
    return np.array(min(candidates)[1])


def _grid_minimum(grid: FloatArray, values: FloatArray, eigenvalues: FloatArray) -> FloatArray:
    """Each column's best k, from a parabola through its lowest point and those beside it."""
    lowest = values.argmin(axis=0)
    around = np.clip(lowest, 1, len(grid) - 2) + np.array([[-1], [0], [1]])
    # The error is nearly quadratic in the share removed from a component with an eigenvalue near k.
    nearest = np.clip(grid[lowest], eigenvalues[-1], eigenvalues[0])
    shares = grid[around] / (grid[around] + nearest)
    left, right = (shares[1:] + shares[:-1]) / 2
    falling, rising = np.diff(np.take_along_axis(values, around, 0), 1, 0) / np.diff(shares, 1, 0)
    best = left + (right - left) * np.clip(divide(falling, falling - rising, 0.5), 0, 1)
    edges = [lowest == 0, lowest == len(grid) - 1]
    return np.select(edges, [0.0, np.inf], nearest * best / (1 - best))


def _brackets(nodes: FloatArray, values: FloatArray) -> list[tuple[float, float]]:
    """The neighbours of each node that lies below them by more than rounding."""
    before, middle, after = values[:-2], values[1:-1], values[2:]
    dips = (middle <= before) & (middle < after)
    dips &= np.maximum(before, after) - middle > 1e-13 * np.abs(middle)
    return list(zip(nodes[:-2][dips], nodes[2:][dips]))


def _covers(curve: Chebyshev, low: float, high: float) -> bool:
    return curve.domain[0] - 1e-8 <= low and high <= curve.domain[1] + 1e-8
