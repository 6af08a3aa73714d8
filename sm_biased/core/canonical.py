"""Principal components of the standardised slopes, in which ridge and its kin are diagonal."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import svd

from ..utility.arrays import FloatArray, IntArray, lengths
from ..utility.checks import choose
from .basis import WELL_CONDITIONED
from .design import Design
from .directions import Directions
from .hypothesis import Hypothesis
from .standardization import Standardization, standardize

SCALINGS = ("correlation", "none")
# Eigenvalues this close, relatively, are equal but for rounding.
TIED = 1e-9


@dataclass(frozen=True, eq=False)
class Canonical(Directions):
    """The p components of Z with nonzero ``eigenvalues``, largest first, as `Directions`.

    ``vectors`` (m by p) are the eigenvectors of Z'Z. The canonical coefficients alpha are the
    departures over the square roots of the eigenvalues. ``pools`` has an entry for each row of
    ``vectors``; see `Standardization.pools`.
    """

    eigenvalues: FloatArray
    vectors: FloatArray
    pools: IntArray

    @property
    def columns(self) -> FloatArray:
        """Each column of Z along the components, m by p."""
        return self.vectors * np.sqrt(self.eigenvalues)


def canonical(design: Design, scaling: str = "correlation") -> Canonical:
    """The principal components of `standardize`."""
    standard = standardize(design, choose("scaling", scaling, SCALINGS))
    return design.memo("canonical", standard, lambda: _decompose(design, standard))


def weak_components_zero(design: Design, components: Canonical, kept: int) -> Hypothesis:
    """The hypothesis that all but the first ``kept`` components are zero."""
    basis, offset = components.basis[:, kept:], components.offset[kept:]
    free_loadings = np.hstack([components.free_loadings, components.loadings[:, :kept]])
    return Hypothesis(
        basis=basis,
        offset=offset,
        loadings=components.loadings[:, kept:],
        free_basis=np.hstack([components.free_basis, components.basis[:, :kept]]),
        free_loadings=free_loadings,
        anchor=components.anchor,
        matrix=basis.T @ design.factor,
        value=offset,
        labels=(f"the {len(offset)} weakest components are zero",),
        fixed=~np.any(free_loadings, axis=1),
    )


def tie_starts(eigenvalues: FloatArray) -> IntArray:
    """Where each run of equal eigenvalues starts."""
    is_start = np.ones(len(eigenvalues), dtype=bool)
    is_start[1:] = eigenvalues[:-1] > (1 + TIED) * eigenvalues[1:]
    return np.flatnonzero(is_start)


def spectrum(
    factor: FloatArray, least: float = WELL_CONDITIONED
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The thin SVD of matrices no taller than wide: left vectors, values and right vectors.

    An eigendecomposition of the cross products is faster, except for a tiny matrix, but squares
    the condition number. It is used if the least eigenvalue over the largest exceeds ``least``.
    """
    if factor.shape[-2] > 15:
        squares, left = np.linalg.eigh(factor @ factor.mT)
        if np.all(squares[..., 0] > least * squares[..., -1]):
            values, left = np.sqrt(squares[..., ::-1]), left[..., ::-1].copy()
            return left, values, factor.mT @ (left / values[..., None, :])
    if factor.ndim == 2:
        sizes = lengths(factor)
        if sizes.max(initial=0.0) > 100 * sizes.min(initial=np.inf, where=sizes > 0):
            # Columns differ much in size. Sorting them and using gesvd keeps small values accurate.
            order = np.argsort(-sizes)
            vectors, values, left = svd(factor.T[order], full_matrices=False, lapack_driver="gesvd")
            return left.T, values, vectors[np.argsort(order)]
    left, values, right = np.linalg.svd(factor, full_matrices=False)
    return left, values, right.mT


def _decompose(design: Design, standard: Standardization) -> Canonical:
    left, values, vectors = spectrum(standard.factor)
    slopes = design.zero_slopes
    return Canonical(
        basis=np.vstack([np.zeros((design.rank - design.n_slopes, len(left))), left]),
        offset=slopes.offset,
        loadings=standard.expand(design, vectors / values),
        free_basis=slopes.free_basis,
        free_loadings=slopes.free_loadings,
        anchor=slopes.anchor,
        eigenvalues=values**2,
        vectors=vectors,
        pools=standard.pools,
    )
