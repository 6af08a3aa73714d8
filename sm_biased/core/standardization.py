"""The columns that ridge and its kin penalise, which do not depend on how factors are coded."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..utility.arrays import BoolArray, FloatArray, IntArray, lengths
from ..utility.layout import Term
from .basis import Basis, column_basis
from .design import Design


@dataclass(frozen=True, eq=False)
class Recoding:
    """New columns for a ``term``: the user's columns at ``inputs``, times ``matrix``.

    If ``is_basis``, only their span has a meaning: another coding would rotate them.
    """

    term: Term
    inputs: IntArray
    matrix: FloatArray
    is_basis: bool = False


@dataclass(frozen=True, eq=False)
class Standardization:
    """The m penalised columns Z: centred, of unit length, and with every level of each factor.

    The user's columns that are ``plain`` come first, and then those of each of the ``recodings``.

    Attributes
    ----------
    factor : ndarray, p by m
        Takes coefficients on Z to the slopes' scores; ``factor.T @ factor`` is Z'Z.
    units : ndarray, (m,)
        What each column was divided by.
    sources : ndarray, (m,)
        The user's column from which each is made, or the first of a recoded term's.
    """

    factor: FloatArray
    units: FloatArray
    sources: IntArray
    plain: IntArray
    recodings: tuple[Recoding, ...]

    def expand(self, design: Design, coefficients: FloatArray) -> FloatArray:
        """Columns of coefficients on Z as the user's coefficients, intercept included."""
        start, slopes = len(self.plain), np.zeros((len(design.names), coefficients.shape[1]))
        slopes[self.plain] = coefficients[:start]
        units = np.ones(len(slopes))
        units[self.plain] = self.units[:start]
        slopes /= units[:, None]
        for recoding in self.recodings:
            part = slice(start, start := start + recoding.matrix.shape[1])
            slopes[recoding.inputs] += recoding.matrix / self.units[part] @ coefficients[part]
        # The coefficients that are not slopes, such as the intercept, keep their scores unchanged.
        first = design.rank - design.n_slopes
        moved = np.flatnonzero(design.root[:, :first].any(axis=1))
        slopes[moved] -= design.root[moved, :first] @ (design.factor[:first] @ slopes)
        return slopes

    @property
    def pools(self) -> IntArray:
        """A number for each column of Z, which only the columns of an arbitrary basis share."""
        pools = np.arange(len(self.sources))
        for recoding in self.recodings:
            if recoding.is_basis:
                members = self.sources == recoding.term.columns.start
                pools[members] = np.argmax(members)
        return pools

    def terms(self, design: Design) -> IntArray:
        """The term to which each column of Z belongs, numbered from 0."""
        if not design.layout.formula_terms:
            return np.arange(len(self.sources))
        starts = [term.columns.start for term in design.layout.formula_terms]
        return np.unique(np.searchsorted(starts, self.sources, "right"), return_inverse=True)[1]


def standardize(design: Design, scaling: str = "correlation") -> Standardization:
    """Z for a scaling: ``"correlation"``, or ``"none"``, which only centres."""
    return design.memo("standardize", scaling, lambda: _standardize(design, scaling))


def _standardize(design: Design, scaling: str) -> Standardization:
    slopes, is_plain = _slopes(design), design.slope_columns.copy()
    recoded = (_recode(design, term) for term in design.layout.formula_terms if term.categorical)
    recodings = tuple(recoding for recoding in recoded if recoding)
    for recoding in recodings:
        is_plain[recoding.term.columns] = False
    sources = plain = np.flatnonzero(is_plain)
    factor = slopes.take(plain, axis=1)
    if recodings:
        factor = np.hstack([factor, *(slopes[:, new.inputs] @ new.matrix for new in recodings)])
        firsts = (np.full(new.matrix.shape[1], new.term.columns.start) for new in recodings)
        sources = np.concatenate([plain, *firsts])
    units = lengths(factor) if scaling == "correlation" else np.ones(len(sources))
    factor /= units
    return Standardization(factor, units, sources, plain, recodings)


def _slopes(design: Design) -> FloatArray:
    """The columns, purged of the constant and of anything else that is not a slope."""
    return design.factor[design.rank - design.n_slopes :]


def _recode(design: Design, term: Term) -> Recoding | None:
    """Columns for a term with levels that no coding affects; None if its own will do."""
    # The slopes are centred if there is a constant, and absorbed effects include one.
    is_centred = design.n_slopes < design.rank or design.base.absorbs_effects
    if len(term.factors) > 1 and (is_centred or design.layout.hasconst is None):
        return _pure_interaction(design, term)
    return _indicators(design, term) if is_centred else None


def _indicators(design: Design, term: Term) -> Recoding | None:
    """Combinations of a factor's columns that give each level's indicator, up to a constant."""
    contrast, inputs = term.contrast, np.array(term.columns, dtype=np.intp)
    if contrast is None or not 0 <= len(contrast) - contrast.shape[1] <= 1:
        return None
    ones = np.ones((len(contrast), len(contrast) - contrast.shape[1]))
    matrix = np.linalg.inv(np.hstack([ones, contrast]))[ones.shape[1] :]
    # The indicator of a level that no row has is zero but for rounding.
    spread = lengths(_slopes(design)[:, inputs] @ matrix)
    return Recoding(
        term, inputs, matrix[:, spread > 1e-10 * design.scales[inputs] @ np.abs(matrix)]
    )


def _pure_interaction(design: Design, term: Term) -> Recoding | None:
    """An orthonormal basis of what an interaction adds to its margins.

    The interaction's own columns change with the base levels, but what they add does not.
    """
    margins = _margins(design, term)
    if term.numeric and not any(other.numeric == term.numeric for other in margins):
        return None  # Every level has a slope of its own, so none serves as a base.
    given = _columns(margins)
    inputs = np.concatenate([given, _columns([term])])
    slopes, size = _slopes(design), design.base.sizes
    explained, whole = (column_basis(slopes[:, some], size[some]) for some in (given, inputs))
    # In the scores of the whole, what is added is the orthogonal complement of the margins.
    shared = whole.factor[:, : len(given)] @ explained.root
    added = np.linalg.qr(shared, mode="complete")[0][:, explained.rank :]
    return Recoding(term, inputs, whole.root @ added, is_basis=True)


def _margins(design: Design, term: Term) -> list[Term]:
    """The terms that a term's contrasts are measured from, such as ``a`` and ``b`` for ``a:b``."""
    terms, own = design.layout.formula_terms, set(term.factors)
    margins = [other for other in terms if set(other.factors) < own]
    seen = [set(), *(set(other.factors) for other in margins)]
    # A margin that is missing may be hidden in an earlier term, as a is in a:b + a:c.
    hiding = [
        other
        for other in terms[: terms.index(term)]
        if other.numeric == term.numeric and own & set(other.factors) not in seen
    ]
    return margins + hiding


def _columns(terms: list[Term]) -> IntArray:
    return np.array([column for term in terms for column in term.columns], dtype=np.intp)


def undetermined_rows(design: Design, exog: FloatArray, free: Sequence[int] = ()) -> BoolArray:
    """Whether each row's prediction is arbitrary, when all columns but the ``free`` are penalised.

    A penalty settles a dependency among its columns, with one exception: for a level or a
    combination of levels that the data lack, its answer depends on which level is the base. Rows
    with missing values are not marked.
    """
    undetermined = np.zeros(len(exog), dtype=bool)
    if design.rank == len(design.names):
        return undetermined
    terms = [term for term in design.layout.formula_terms if term.categorical]
    groups = [_columns([*_margins(design, term), term]) for term in terms]
    ones = np.ones((len(exog), int(design.has_constant)))
    for columns in [*groups, np.array(free, dtype=np.intp)]:
        if len(columns) == len(design.names):
            undetermined |= ~design.estimable(exog)
        elif len(columns):
            basis = design.memo("submodel", str(columns.tolist()), partial(_basis, design, columns))
            undetermined |= ~basis.null_space.estimable(np.hstack([ones, exog[:, columns]]))
    return undetermined & ~np.isnan(exog).any(axis=1)


def _basis(design: Design, columns: IntArray) -> Basis:
    """The basis of the model with only the constant, if there is one, and these columns."""
    ones = np.zeros((design.rank, int(design.has_constant)))
    if design.constant is not None:
        ones[0] = design.factor[0] @ design.constant
    matrix = np.hstack([ones, design.factor[:, columns]])
    return column_basis(matrix, lengths(matrix))
