"""The tables that ``tools/adaptive_tables.py`` computes, and their grids."""

from functools import cache
from importlib import resources

import numpy as np
from scipy.interpolate import CubicSpline

from ...utility.arrays import FloatArray, IntArray

FILE_NAME = "adaptive_tables.npz"

BOUNDS = np.linspace(0, 9, 91)  # Bounds on the bias that an oracle may be told.
# Correlations are spaced by Fisher's z = atanh |rho|. The last is 0.999998.
SOFT_Z = np.linspace(0, 7, 701)
OPTIMAL_Z = np.concatenate([np.linspace(0, 3, 31), np.linspace(3.25, 7, 16)])
SHARES = np.linspace(0, 1, 15) ** 3  # How much of the uncapped rule's excess risk a cap allows.
KNOTS = np.linspace(0, 8, 33)  # Values of the statistic.
HALF_WIDTHS = np.linspace(0, 4, 17)  # An interval's half-width, in standard errors.

_SPLINE = CubicSpline(KNOTS, np.eye(len(KNOTS))[:, 1:], bc_type=("natural", "clamped"))


@cache
def table(name: str) -> FloatArray:
    """One table, read on first use."""
    with resources.files(__package__).joinpath(FILE_NAME).open("rb") as file:
        return np.load(file)[name].astype(float)


def fisher_z(rho: FloatArray) -> FloatArray:
    """The position of a correlation on the grids. Beyond their end the last rule is kept."""
    return np.arctanh(np.minimum(np.abs(rho), np.tanh(SOFT_Z[-1])))


def spline_basis(statistic: FloatArray) -> FloatArray:
    """Weights on the values at ``KNOTS[1:]`` of an odd spline that is flat beyond them."""
    return np.sign(statistic)[..., None] * _SPLINE(np.minimum(np.abs(statistic), KNOTS[-1]))


def locate(values: FloatArray, grid: FloatArray) -> tuple[IntArray, FloatArray]:
    """The cell of the grid that holds each value, and how far along the cell the value lies."""
    position = np.interp(values, grid, np.arange(len(grid)))
    cell = np.fmin(position, len(grid) - 2).astype(np.intp)  # A NaN stays in the fraction only.
    return cell, position - cell


def blend(name: str, z: FloatArray, share: FloatArray) -> FloatArray:
    """The row of a table of optimal rules, interpolated linearly in ``z`` and ``share``."""
    (row, down), (column, across) = locate(z, OPTIMAL_Z), locate(share, SHARES)
    values, down, across = table(name), down[..., None], across[..., None]
    low, high = (
        (1 - across) * values[at, column] + across * values[at, column + 1] for at in (row, row + 1)
    )
    return (1 - down) * low + down * high
