"""Principal components of the standardised slopes, in which ridge and its kin are diagonal."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import svd

from .arrays import FloatArray, divide, lengths
from .checks import choose
from .design import Design
from .directions import Directions

SCALINGS = ("correlation", "none")


@dataclass(frozen=True, eq=False)
class Standardization:
    """The penalised columns Z: centred, of unit length, and with every level of each factor.

    Attributes
    ----------
    names : tuple of str
        The m columns of Z.
    expansion : ndarray, K by m
        Takes coefficients on Z to the user's, intercept included.
    factor : ndarray, p by m
        Takes them to the slopes' scores; ``factor.T @ factor`` is Z'Z.
    sources : tuple of range
        The user's columns from which each is made: one, or all those of a factor.
    """

    names: tuple[str, ...]
    expansion: FloatArray
    factor: FloatArray
    sources: tuple[range, ...]


@dataclass(frozen=True, eq=False)
class Canonical(Directions):
    """The p components of Z with nonzero ``eigenvalues``, largest first, as `Directions`.

    ``vectors`` (m by p) are the eigenvectors of Z'Z. The canonical coefficients alpha are the
    departures over the square roots of the eigenvalues.
    """

    eigenvalues: FloatArray
    vectors: FloatArray


def standardize(design: Design, scaling: str = "correlation") -> Standardization:
    """Z for a scaling: ``"correlation"``, or ``"none"``, which only centres."""
    scaling = choose("scaling", scaling, SCALINGS)
    return design.memo("standardize", scaling, lambda: _standardize(design, scaling))


def canonical(design: Design, scaling: str = "correlation") -> Canonical:
    """The principal components of `standardize`."""
    standard = standardize(design, scaling)
    return design.memo("canonical", standard, lambda: _decompose(design, standard))


def _standardize(design: Design, scaling: str) -> Standardization:
    slopes = design.factor[int(design.has_constant) :]
    names = list(design.names)
    sources = [range(column, column + 1) for column in range(len(names))]
    expansion, factor = np.eye(len(names)), slopes
    # Going backwards leaves the positions of the earlier terms as they are.
    for term in reversed(design.layout.formula_terms if design.has_constant else ()):
        if (indicators := _indicators(term.contrast)) is not None:
            columns = slice(term.columns.start, term.columns.stop)
            names[columns] = [f"{term.name}[{level}]" for level in term.levels]
            sources[columns] = [term.columns] * len(term.levels)
            expansion, factor = (
                np.hstack([m[:, : columns.start], m[:, columns] @ indicators, m[:, columns.stop :]])
                for m in (expansion, factor)
            )
    scales = lengths(factor)
    # The indicator of a level that no row has is zero but for rounding.
    varying = scales > 1e-10 * (design.scales @ np.abs(expansion))
    units = scales if scaling == "correlation" else 1.0
    return Standardization(
        tuple(name for name, varies in zip(names, varying) if varies),
        design.recentred(divide(expansion, units, 0.0)[:, varying]),
        divide(factor, units, 0.0)[:, varying],
        tuple(source for source, varies in zip(sources, varying) if varies),
    )


def _indicators(contrast: FloatArray | None) -> FloatArray | None:
    """Combinations of a factor's columns that give each level's indicator, up to a constant."""
    if contrast is None or not 0 <= len(contrast) - contrast.shape[1] <= 1:
        return None
    ones = np.ones((len(contrast), len(contrast) - contrast.shape[1]))
    return np.linalg.inv(np.hstack([ones, contrast]))[ones.shape[1] :]


def spectrum(factor: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The thin SVD of a matrix no taller than wide: left vectors, values and right vectors.

    Unless it is tiny, a well-conditioned one goes through its cross products, which is faster.
    """
    if len(factor) > 15:
        squares, left = np.linalg.eigh(factor @ factor.T)
        if squares[0] > 1e-5 * squares[-1]:
            values, left = np.sqrt(squares[::-1]), left[:, ::-1].copy()
            return left, values, factor.T @ left / values
    sizes = lengths(factor)
    if sizes.max(initial=0.0) > 100 * sizes.min(initial=np.inf):
        # In unequal units, sorting and QR iteration keep the digits of the small values.
        order = np.argsort(-sizes)
        vectors, values, left = svd(factor.T[order], full_matrices=False, lapack_driver="gesvd")
        return left.T, values, vectors[np.argsort(order)]
    left, values, right = np.linalg.svd(factor, full_matrices=False)
    return left, values, right.T


def _decompose(design: Design, standard: Standardization) -> Canonical:
    left, values, vectors = spectrum(standard.factor)
    slopes = design.zero_slopes
    return Canonical(
        basis=np.vstack([np.zeros((int(design.has_constant), len(left))), left]),
        offset=slopes.offset,
        loadings=standard.expansion @ (vectors / values),
        free_basis=slopes.free_basis,
        free_loadings=slopes.free_loadings,
        anchor=slopes.anchor,
        eigenvalues=values**2,
        vectors=vectors,
    )
