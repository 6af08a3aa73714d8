"""The terms among which a search chooses, and the fits of their subsets."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import qr, solve_triangular

from ...core.design import Design
from ...restrictions.selecting import find_symbol
from ...utility.arrays import BoolArray, FloatArray, IntArray, divide, lengths

# In a singular design, a column of unit length adds nothing if it lies this close to the others.
DEPENDENT = 1e-11


class Candidates:
    """The terms that may leave a design, with those that must stay projected out.

    Attributes
    ----------
    terms : list of Term
    needs : ndarray of bool, terms by terms
        Whether the row's term may be in a model only with the column's.
    spans : list of ndarray
        Where each term's columns lie in ``matrix``.
    matrix : ndarray
        The terms' columns, scaled and purged of those that stay. ``scores @ rotation`` is the
        response in the same coordinates.
    base_size : int
        The rank of the columns that stay.
    dependent : list of bool
        Whether each term has a part in an exact dependency.
    tie_breakers : ndarray
        A tiny amount added to each term's size, so that equivalent subsets of a singular design are
        told apart by the order of their terms and not by rounding.
    """

    def __init__(self, design: Design, keep: Sequence[str], hierarchy: bool):
        self.design, self.singular = design, design.rank < len(design.names)
        terms = [term for term in design.layout.terms if len(term.columns)]
        factors = [set(term.factors) for term in terms]
        needs = np.array(
            [[hierarchy and set() < low < high for low in factors] for high in factors]
        )
        forced = np.zeros(len(design.names), dtype=bool)
        if design.constant is not None:
            forced |= design.constant != 0
        forced[list(design.focus)] = True
        for name in keep:
            forced[list(find_symbol(name, design.layout).columns)] = True
        stays = np.array([forced[term.columns].any() for term in terms])
        stays |= needs[stays].any(axis=0)
        self.terms = [term for term, stay in zip(terms, stays) if not stay]
        self.needs = needs[np.ix_(~stays, ~stays)]
        self.widths = np.array([len(term.columns) for term in self.terms], dtype=int)
        self.spans = [np.arange(end - n, end) for end, n in zip(self.widths.cumsum(), self.widths)]
        self.dependent = [not design.identified[term.columns].all() for term in self.terms]
        self.tie_breakers = (1e-8 if self.singular else 0.0) * np.arange(1, len(self.terms) + 1)
        self._free = np.array([column for term in self.terms for column in term.columns], dtype=int)
        self._unit = divide(design.factor, lengths(design.factor), 0.0)
        base = self._independent(self.columns(np.zeros(len(self.terms), dtype=bool)))
        self.base_size = len(base)
        self.rotation = np.linalg.qr(self._unit[:, base], mode="complete")[0][:, len(base) :]
        self.matrix = self.rotation.T @ self._unit[:, self._free]

    def columns(self, chosen: BoolArray) -> BoolArray:
        """The design's columns in the model with the chosen terms, over leading axes."""
        used = np.ones((*chosen.shape[:-1], len(self.design.names)), dtype=bool)
        used[..., self._free] = np.repeat(chosen, self.widths, axis=-1)
        return used

    def _independent(self, used: BoolArray) -> IntArray:
        """A basis among the used columns, the constant first so that a QR centres without loss."""
        columns = np.flatnonzero(used)
        if self.singular and len(columns):
            upper, order = qr(self._unit[:, columns], mode="r", pivoting=True)
            columns = columns[order[: np.sum(np.abs(np.diag(upper)) > DEPENDENT)]]
        return columns[np.argsort(self.design.slope_columns[columns], kind="stable")]

    def fit(self, chosen: BoolArray, scores: FloatArray) -> tuple[FloatArray, FloatArray, int]:
        """Coefficients and extra RSS of one subset for draws of the scores, and its rank."""
        columns = self._independent(self.columns(chosen))
        basis, upper = np.linalg.qr(self.design.factor[:, columns])
        params, fitted = np.zeros((*scores.shape[:-1], len(self.design.names))), scores @ basis
        if len(columns):
            params[..., columns] = solve_triangular(upper, fitted.T).T
        return params, np.sum((scores - fitted @ basis.T) ** 2, axis=-1), len(columns)

    def vectors(self, chosen: BoolArray) -> FloatArray:
        """The dual vector of each column in a subset, and the residual of each outside it."""
        columns = self._independent(self.columns(chosen))
        basis, upper = np.linalg.qr(self._unit[:, columns])
        vectors = self._unit - basis @ (basis.T @ self._unit)
        if len(columns):
            vectors[:, columns] = solve_triangular(upper, basis.T).T
        return self.rotation.T @ vectors[:, self._free]

    def movable(self, chosen: BoolArray) -> BoolArray:
        """Which terms can enter or leave without parting an interaction from its margins."""
        return np.where(
            chosen, ~self.needs[chosen].any(axis=0), ~self.needs[:, ~chosen].any(axis=1)
        )


class Walk:
    """A subset that changes one term at a time, for one draw of the scores.

    This is the sweep operator, applied to X and not to X'X. ``vectors`` holds, for each column in
    the model, its row of the pseudo-inverse (its dual vector), and for each column outside, its
    residual. Either way the RSS changes by the squared projection of the response on a term's
    vectors, so a step costs one pass over them.
    """

    def __init__(self, candidates: Candidates, scores: FloatArray, full: bool):
        self.candidates, self.scores = candidates, scores
        self.chosen = np.full(len(candidates.terms), full)
        self.response, self.vectors = scores @ candidates.rotation, candidates.vectors(self.chosen)
        self.inside = np.full(self.vectors.shape[1], full)
        self.extra = 0.0 if full else float(self.response @ self.response)
        largest = candidates.design.rank + candidates.tie_breakers.sum()
        self.size = float(largest if full else candidates.base_size)

    def neighbours(self) -> tuple[FloatArray, FloatArray]:
        """The extra RSS and the size of the model after each term enters or leaves."""
        candidates, signs = self.candidates, np.where(self.chosen, -1, 1)
        squares = np.einsum("ij,ij->j", self.vectors, self.vectors)
        changes = divide((self.response @ self.vectors) ** 2, squares, 0.0)
        changes = changes[candidates.widths.cumsum() - 1]
        for term in np.flatnonzero(candidates.widths > 1):
            basis = np.linalg.qr(self.vectors[:, candidates.spans[term]])[0]
            changes[term] = np.sum((self.response @ basis) ** 2)
        extras = np.maximum(self.extra - signs * changes, 0)
        sizes = self.size + signs * (candidates.widths + candidates.tie_breakers)
        # Refit these: dependent columns can replace each other.
        for term in np.flatnonzero(candidates.dependent):
            subset = self.chosen ^ (np.arange(len(signs)) == term)
            _, extras[term], rank = candidates.fit(subset, self.scores)
            sizes[term] = rank + subset @ candidates.tie_breakers
        return extras, sizes

    def move(self, term: int, extra: float, size: float) -> None:
        """Let a term enter or leave, given its entries of `neighbours`."""
        self.chosen[term], self.extra, self.size = ~self.chosen[term], extra, size
        if self.candidates.singular:
            self.vectors = self.candidates.vectors(self.chosen)
            return
        matrix, vectors, inside = self.candidates.matrix, self.vectors, self.inside
        for column in self.candidates.spans[term]:
            vector = vectors[:, column].copy()
            inverse = vector / (vector @ vector)
            across = vector @ matrix if inside[column] else -matrix[:, column] @ vectors
            vectors += np.outer(
                inverse, np.where(inside == inside[column], -vector @ vectors, across)
            )
            vectors[:, column], inside[column] = inverse, ~inside[column]
