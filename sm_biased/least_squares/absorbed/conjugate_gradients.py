"""Preconditioned conjugate gradients for a singular system and many right-hand sides."""

import numpy as np

from ...utility.arrays import FloatArray, divide
from .preconditioners import Operator

# A residual this small, beside data of unit length, may be nothing but their rounding.
NOISE = 1e-11


def column_products(left: FloatArray, right: FloatArray) -> FloatArray:
    """The inner product of each column with its counterpart."""
    return np.einsum("ij,ij->j", left, right)


def conjugate_gradients(
    times: Operator,
    precondition: Operator,
    clean: Operator,
    target: FloatArray,
    scale: FloatArray,
    tolerance: float,
    steps: int,
    may_stall: bool,
) -> tuple[FloatArray, bool]:
    """The best solution of ``times(x) = target`` found in ``steps``, and whether it converged.

    Residuals are measured after dividing their squares by ``scale``. ``clean`` removes from them
    the parts that no solution is known to reach. If there can be others, then ``may_stall``:
    rounding leaves a residual that further steps only make worse, and the search ends there.
    """
    residual, inverse_scale = clean(target), 1 / scale
    solution, direction, best, scratch = np.zeros((4, *target.shape))
    smallest, found_at = np.full(target.shape[1], np.inf), np.zeros(target.shape[1])
    previous, active = np.zeros(target.shape[1]), np.ones(target.shape[1], bool)
    for step in range(steps + 1):
        size = np.sqrt(inverse_scale @ np.square(residual, out=scratch))
        improved = active & (size < smallest)
        np.copyto(best, solution, where=True if improved.all() else improved)
        smallest[improved], found_at[improved] = size[improved], step
        active &= smallest > tolerance
        if may_stall:
            stalled = (size > 1e3 * smallest) | (step > 1.5 * found_at + 5)
            active &= ~(stalled & (smallest < NOISE))
        if step == steps or not active.any():
            break
        guess = precondition(residual)
        energy = column_products(residual, guess)
        direction *= divide(energy * active, previous, 0.0)
        direction += guess
        image, previous = times(direction), energy
        length = divide(energy * active, column_products(direction, image), 0.0)
        solution += np.multiply(length, direction, out=scratch)
        image *= -length
        image += residual
        residual = clean(image)
    return best, not active.any()
