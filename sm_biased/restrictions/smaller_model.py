"""A restriction written as the formula of the model that it leaves."""

import itertools
from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from ..utility.arrays import BoolArray, FloatArray
from ..utility.checks import suggest
from ..utility.layout import Layout, Term
from .relations import Relation, spell
from .selecting import find_in
from .terms import parse_terms
from .vocabulary import Vocabulary

if TYPE_CHECKING:
    from ..core.coordinates import Coordinates


def smaller_model(formula: str, design: "Coordinates") -> list[Relation]:
    """Zero the terms that the smaller model's column space does not hold."""
    layout, (constant, kept) = design.layout, _constant_and_ancillary(design)
    terms, wants_constant = _find_terms(formula, layout)
    families = defaultdict(list)
    for term in layout.terms:
        families[term.numeric].append(term)
    for term in terms:
        # Alone, a:b gets a column for every cell, so it also spans a, b and the constant.
        wants_constant |= not term.numeric
        for other in families[term.numeric]:
            kept[other.columns] |= set(other.factors) <= set(term.factors)
    for term in terms:
        _require_margins(term, families[term.numeric], kept, formula)
    relations = []
    if wants_constant and constant is not None:
        # Without an intercept column, the dropped dummies keep one common level.
        shared = np.flatnonzero((constant != 0) & ~kept)
        kept[shared] = True
        for column in shared[1:]:
            row = np.zeros(len(kept))
            row[[column, shared[0]]] = 1.0, -constant[column] / constant[shared[0]]
            relations.append(_zero(row[None], f"{spell(row, layout.names)} = 0"))
    for term in layout.terms:
        if dropped := [column for column in term.columns if not kept[column]]:
            count = f" ({len(dropped)} coefficients)" if len(dropped) > 1 else ""
            rows = np.equal.outer(dropped, np.arange(len(kept))).astype(float)
            relations.append(_zero(rows, f"{term.name} = 0{count}"))
    if not relations:
        raise ValueError(f"The model {formula!r} is no smaller than the full one. Drop a term.")
    return relations


def _constant_and_ancillary(design: "Coordinates") -> tuple[FloatArray | None, BoolArray]:
    """The coefficients that give a column of ones, and those that no formula lists.

    The second are for another library's model: its dispersion or its cut points.
    """
    constant, ancillary = np.zeros(len(design.names)), ~design.slope_columns
    if design.base.is_least_squares:
        return design.constant, constant != 0
    for term in design.layout.terms:
        if term.categorical or not term.factors or term.name == "const":
            constant[term.columns] = ancillary[term.columns]
    return constant, ancillary & (constant == 0)


def _zero(rows: FloatArray, label: str) -> Relation:
    return Relation(rows, "=", np.zeros(len(rows)), label, drops_term=True)


def _find_terms(formula: str, layout: Layout) -> tuple[list[Term], bool]:
    """The full model's terms that the formula lists, and whether it has an intercept."""
    parsed, vocabulary = parse_terms(formula), Vocabulary(layout)
    if parsed.absorbed or parsed.instruments:
        raise ValueError(f"A smaller model lists only terms; leave the bar out of {formula!r}.")
    by_factors = {frozenset(term.factors): term for term in layout.terms}
    by_columns, terms = {tuple(term.columns): term for term in layout.terms}, []
    for factors in filter(None, parsed.right):
        name, term = ":".join(factors), by_factors.get(frozenset(factors))
        with suppress(ValueError):
            term = term or by_columns.get(find_in(vocabulary, name).columns)
        if term is None:
            raise ValueError(
                f"{name!r} in {formula!r} is not a term of the full formula, as each term of a "
                "smaller model must be: write a * b there rather than a:b or a / b. "
                + suggest(name, (term.name for term in layout.terms))
            )
        terms.append(term)
    return terms, () in parsed.right


def _require_margins(term: Term, family: list[Term], kept: BoolArray, formula: str) -> None:
    """Refuse to keep an interaction whose main effect exists only inside a dropped term.

    patsy codes a missing main effect into the first term that holds it. ``family`` lists the terms
    with the same numeric factors.
    """
    levelled = (*term.categorical, *term.flags)
    for size in range(0 if term.numeric else 1, len(levelled)):
        for margin in itertools.combinations(levelled, size):
            holder = next(t for t in family if set(t.flags) <= set(margin) <= set(t.factors))
            if not kept[holder.columns].all():
                name = ":".join([*margin, *sorted(term.numeric)])
                raise ValueError(
                    f"The smaller model {formula!r} needs the effect {name}, which the full model "
                    f"has only inside {holder.name}. Add {name} to the full formula as a term of "
                    "its own; that does not change the fit."
                )
