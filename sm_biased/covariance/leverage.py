"""What the fit takes from the residuals of a row or a cluster, and how to give it back."""

import numpy as np

from ..utility.arrays import FloatArray, IntArray
from .sampling import by_size

SATURATED = 1e-9  # A leverage this close to 1 is 1 but for rounding.
# Without an adjustment for leverage, a residual this much smaller than its error shows nothing.
NEARLY_SATURATED = 0.01


def inflation(leverages: FloatArray, power: float) -> FloatArray:
    """``(1 - leverage) ** -power``. A leverage of 1 leaves no residual, and gets zero."""
    slack = 1 - leverages
    return np.where(slack > SATURATED, np.maximum(slack, SATURATED) ** -power, float(not power))


def is_hidden(leverages: FloatArray, power: float) -> np.ndarray:
    """Whether a leverage leaves too little of a residual for an adjustment by this power."""
    return 1 - leverages <= (SATURATED if power else NEARLY_SATURATED)


def residual_factors(
    regressors: FloatArray, influence: FloatArray, score_covariance: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Factors ``left`` and ``right`` such that the residuals' covariance is S - left @ right.T.

    For errors u of covariance S the residuals are u - Q R'u, where Q is ``regressors``.
    ``influence`` is SR, and ``score_covariance`` is R'SR.
    """
    other = influence - regressors @ score_covariance / 2
    return np.hstack([regressors, other]), np.hstack([other, regressors])


def adjust_clusters(
    left: FloatArray, right: FloatArray, codes: IntArray, power: float, *values: FloatArray
) -> tuple[FloatArray, FloatArray, IntArray]:
    """Multiply each cluster's ``values`` by (I - H)^(-power), with H its block of left @ right.T.

    Returns those side by side, then ``v @ left`` for each eigenvector v of an H that leaves no
    residual, and then the code of the cluster that owns each v. The inverse is Moore and Penrose's.
    """
    adjusted = np.empty((len(codes), sum(part.shape[1] for part in values)))
    hidden, owners = [left[:0]], [codes[:0]]
    traces = np.bincount(codes, np.einsum("ij,ij->i", left, right))
    for rows in by_size(codes):
        # No eigenvalue is above the trace, so most clusters need no decomposition.
        is_regular = traces[codes[rows[:, 0]]] < 1 - NEARLY_SATURATED
        rows = rows if values else rows[~is_regular]
        blocks = left[rows]
        hats = blocks @ (blocks if right is left else right[rows]).swapaxes(1, 2)
        slack = np.eye(rows.shape[1]) - hats
        plain = np.concatenate([blocks[..., :0], *(part[rows] for part in values)], axis=2)
        if power == 1 and (is_regular.all() or _is_definite(slack)):
            is_wide = plain.shape[2] > 2 * rows.shape[1]  # Multiplying is quicker than solving.
            adjusted[rows] = (
                np.linalg.inv(slack) @ plain if is_wide else np.linalg.solve(slack, plain)
            )
            continue
        leverages, axes = np.linalg.eigh(hats)
        rotated = axes.swapaxes(1, 2) @ plain
        adjusted[rows] = axes @ (inflation(leverages, power)[..., None] * rotated)
        cluster, axis = np.nonzero(is_hidden(leverages, power))
        hidden += [axes[one, :, each][None] @ blocks[one] for one, each in zip(cluster, axis)]
        owners.append(codes[rows[cluster, 0]])
    return adjusted, np.vstack(hidden), np.concatenate(owners)


def _is_definite(matrices: FloatArray) -> bool:
    try:
        np.linalg.cholesky(matrices - SATURATED * np.eye(matrices.shape[-1]))
    except np.linalg.LinAlgError:
        return False
    return True
