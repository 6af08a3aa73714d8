"""The rows of a design in the coordinates of its scores, where X'X is the identity."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from ..core.moments import Moments
from ..core.rows import Rows, residual_coefficients
from ..utility.arrays import FloatArray, IntArray
from ..utility.products import times_triangular

PROBES = 8


class Rotation(Protocol):
    """A design, or a part of one: what it takes to centre its rows and make them orthonormal."""

    @property
    def moments(self) -> Moments: ...
    @property
    def row_scores(self) -> FloatArray: ...
    @property
    def rank(self) -> int: ...


def residual_blocks(
    design: Rotation, params: FloatArray, rows: Rows
) -> Iterator[tuple[slice, FloatArray, FloatArray]]:
    """Each block's position, residuals and centred rows, which ``design.row_scores`` rotates."""
    means = design.moments.means
    coefficients = residual_coefficients(params, means)
    for span, block in rows.blocks(means):
        yield span, block @ coefficients, block


def orthonormal_rows(design: Rotation, rows: Rows, positions: IntArray | None = None) -> FloatArray:
    """The whitened and rotated rows: all, or those at some positions."""
    if positions is not None and rows.sigma_root is None:
        return orthonormal_rows(design, rows.take(positions))
    rotated = np.empty((len(rows), design.rank))
    for span, block in rows.blocks(design.moments.means):
        times_triangular(block, design.row_scores, rotated[span])
    return rotated if positions is None else rotated[positions]


def leverage_probe(design: Rotation, count: int = PROBES) -> FloatArray:
    """A thin matrix that gives centred rows their leverages, roughly, as `squared_lengths`.

    A few random projections find the influential rows at a fraction of the cost of rotating all.
    """
    if design.rank <= 2 * count:
        return design.row_scores
    directions = np.linalg.qr(np.random.default_rng(0).standard_normal((design.rank, count)))[0]
    return design.row_scores @ directions * np.sqrt(design.rank / count)


def can_rotate_last(design: Rotation) -> bool:
    """Whether X'X is well enough conditioned to rotate summed products, and not each row."""
    spread = np.concatenate([[np.sqrt(design.moments.weight)], design.moments.spread])
    moderate = np.all((spread == 0) | ((spread > 1e-50) & (spread < 1e50)))
    return bool(moderate and np.sum((design.row_scores * spread[:, None]) ** 2) < 1e5)
