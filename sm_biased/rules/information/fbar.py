"""Projection on a polyhedron, and the F-bar distribution of its squared length."""

import itertools

import numpy as np
from scipy.optimize import nnls

from ...core.noncentral import f_pvalue
from ...core.reference import Reference
from ...utility.arrays import FloatArray, triangular

MAX_EXACT = 7  # Constraints up to which the weights are integrated rather than simulated.
SIMULATED_DRAWS = 20_000
SWEEPS = 30  # Passes of coordinate descent, after which unsettled draws are solved exactly.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(20)


def project(normals: FloatArray, slacks: FloatArray) -> FloatArray:
    """Multipliers of the shortest step with ``slacks + normals @ step >= 0``, for each draw.

    The step is ``multipliers @ normals``. This is Lawson and Hanson's (1974) reduction to
    non-negative least squares. If there is no such step, the rows at fault get multipliers.
    """
    multipliers = np.zeros(slacks.shape)
    if not slacks.size:
        return multipliers
    system = np.vstack([triangular(normals.T), np.zeros(len(normals))])
    unit, worst = np.eye(len(system))[-1], -slacks.min(axis=-1)
    for draw in map(tuple, np.argwhere(worst > 0)):
        system[-1] = -slacks[draw] / worst[draw]
        size = np.hypot(1, system[-1])  # A constraint that is far off must not set the tolerance.
        solution, distance = nnls(system / size, unit, maxiter=50 * len(normals))
        multipliers[draw] = solution / size * (worst[draw] / max(distance, 1e-16) ** 2)
    return multipliers


def slack_probabilities(normals: FloatArray) -> FloatArray:
    """The probability that 0, 1, ..., J independent constraints are slack, if all are equalities.

    Each set of slack rows contributes a product of two orthant probabilities (Kudo, 1963).
    """
    count = len(normals)
    if count > MAX_EXACT:
        noise = np.random.default_rng(0).standard_normal((SIMULATED_DRAWS, count))
        slack = np.sum(_rough_multipliers(normals, noise @ triangular(normals.T)) == 0, axis=-1)
        return np.bincount(slack, minlength=count + 1) / SIMULATED_DRAWS
    weights = np.zeros(count + 1)
    # Even and odd counts each have probability 1/2. That can spare the two costliest terms.
    spared = count % 2
    for bound in range(spared, count + 1 - spared):
        orders = [
            [*rows, *(row for row in range(count) if row not in rows)]
            for rows in itertools.combinations(range(count), bound)
        ]
        upper = triangular(normals[orders].swapaxes(1, 2))
        pushes, rest = np.linalg.inv(upper[:, :bound, :bound]), upper[:, bound:, bound:]
        both = _orthant(pushes @ pushes.swapaxes(1, 2)) * _orthant(rest.swapaxes(1, 2) @ rest)
        weights[count - bound] = both.sum()
    if spared:
        weights[[0, -1]] = 0.5 - weights[::2].sum(), 0.5 - weights[1::2].sum()
    return np.maximum(weights, 0) / weights.sum()


def _rough_multipliers(normals: FloatArray, slacks: FloatArray) -> FloatArray:
    """`project` for unit normals, to a few digits. Coordinate descent settles most draws."""
    gram, slacks = normals @ normals.T, slacks.T.copy()
    multipliers = np.zeros_like(slacks)
    for _ in range(SWEEPS):
        before = multipliers.copy()
        for row, products, slack in zip(multipliers, gram, slacks):
            np.maximum(row - slack - products @ multipliers, 0, out=row)
    moving = np.abs(multipliers - before).max(axis=0) > 1e-5
    multipliers.T[moving] = project(normals, slacks.T[moving])
    return multipliers.T


def _orthant(covariance: FloatArray) -> FloatArray:
    """The probability that centred normal variables are all positive, over leading axes.

    Plackett's (1954) identity integrates from independence, two dimensions lower at each step.
    """
    count = covariance.shape[-1]
    deviations = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1).clip(1e-300))
    correlation = (covariance / deviations[..., None] / deviations[..., None, :]).clip(-1, 1)
    total = np.full(covariance.shape[:-2], 0.5**count)
    # Crowd the nodes at the far end, where a nearly singular matrix makes the integrand steep.
    distance = (1 - _NODES) / 2
    fractions, weights = 1 - distance**3, 1.5 * distance**2 * _WEIGHTS
    for first, second in itertools.combinations(range(count), 2):
        end = correlation[..., first, second]
        angle, others = np.arcsin(end), np.delete(np.arange(count), [first, second])
        if count <= 3:
            total += angle / (2 * np.pi) * 0.5 ** (count - 2)
            continue
        path = (fractions * np.sinc(angle[..., None] * fractions / np.pi))[..., None, None]
        path = path / np.sinc(angle / np.pi)[..., None, None, None]
        matrix = path * correlation[..., None, :, :] + (1 - path) * np.eye(count)
        for row in (first, second):
            pivot = matrix[..., row : row + 1, row : row + 1].clip(1e-16)
            matrix = matrix - matrix[..., :, row, None] * matrix[..., None, row, :] / pivot
        total += angle / (2 * np.pi) * (_orthant(matrix[..., others[:, None], others]) @ weights)
    return total


def fbar_pvalue(statistic: FloatArray, weights: FloatArray, reference: Reference) -> FloatArray:
    """Upper tail of a mixture of j F(j, df), with ``weights`` for j = 0, 1, ..., J.

    ``reference`` is that of the joint test of all J, whose rescaling of the statistic carries over.
    """
    count, df = reference.df_num, reference.df_denom
    statistic = count * reference.equivalent(statistic / count)
    tails = [weights[j] * f_pvalue(statistic / j, j, df) for j in range(1, len(weights))]
    return np.where(statistic > 0, np.sum(tails, axis=0), 1.0)
