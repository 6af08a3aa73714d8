"""Equality restrictions, from any of the forms in which users give them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from .arrays import BoolArray, FloatArray
from .checks import check_count, suggest
from .layout import Layout, Term
from .relations import Relation, find_symbol, parse_relations, spell
from .terms import parse_terms

if TYPE_CHECKING:
    from .design import Design

RestrictionLike: TypeAlias = str | Sequence[Any] | Mapping[str, float] | FloatArray | None


@dataclass(frozen=True, eq=False)
class Restriction:
    """``matrix @ params = value``, row for row as given, redundant rows included."""

    matrix: FloatArray
    value: FloatArray
    names: tuple[str, ...]
    echo: tuple[str, ...] = ()

    @cached_property
    def rows(self) -> list[str]:
        """Each row as text."""
        return [
            f"{spell(row, self.names)} = {value:.10g}"
            for row, value in zip(self.matrix, self.value)
        ]

    @property
    def labels(self) -> tuple[str, ...]:
        """The restrictions as parsed, with whole terms left whole."""
        return self.echo or tuple(self.rows)


def parse_restriction(given: RestrictionLike, design: Design) -> Restriction:
    """Read text, a smaller formula, a list of those, ``{name: value}``, ``(R, r)`` or ``R``."""
    if isinstance(given, Mapping):
        given = [f'Q("{name}") = {float(value)!r}' for name, value in given.items()]
    texts: Any = [given] if isinstance(given, str) else given
    if not (isinstance(texts, list | tuple) and texts and all(isinstance(t, str) for t in texts)):
        return _from_matrix(given, design.names)
    relations = [relation for text in texts for relation in _read(text, design)]
    for relation in relations:
        if relation.operator != "=":
            raise ValueError(
                f"A restriction must be an equality; got {relation.label}. "
                "For inequalities use rules.Inequality."
            )
    return Restriction(
        np.vstack([relation.matrix for relation in relations]),
        np.concatenate([relation.value for relation in relations]),
        design.names,
        tuple(relation.label for relation in relations),
    )


def polynomial_lag(lags: Sequence[str], degree: int) -> str:
    """The restriction that lag coefficients lie on a polynomial (Almon, 1965).

    Parameters
    ----------
    lags : sequence of str
        Names of the coefficients, in order of equally spaced lags.
    degree : int
        0 makes them equal, 1 puts them on a line, 2 on a parabola.

    Examples
    --------
    >>> polynomial_lag(["x0", "x1", "x2", "x3"], degree=1)
    'x0 - 2*x1 + x2 = 0, x1 - 2*x2 + x3 = 0'
    """
    names = [] if isinstance(lags, str) else list(lags)
    order = check_count("degree", degree) + 1
    if len(names) <= order:
        raise ValueError(
            f"A polynomial of degree {degree} restricts a list of at least {order + 1} names; "
            f"got {lags!r}."
        )
    weights = np.array([(-1.0) ** step * math.comb(order, step) for step in range(order + 1)])
    return ", ".join(f"{spell(weights, names[start:])} = 0" for start in range(len(names) - order))


def _read(text: str, design: Design) -> list[Relation]:
    response, tilde, _ = text.partition("~")
    if tilde and response.replace(" ", "") in ("", design.layout.endog_name.replace(" ", "")):
        return _smaller_model(text, design)
    return parse_relations(text, design.layout)


def _smaller_model(formula: str, design: Design) -> list[Relation]:
    """Zero the terms that the smaller model's column space does not hold."""
    layout = design.layout
    parsed = parse_terms(formula)
    if parsed.absorbed or parsed.instruments:
        raise ValueError(f"A smaller model lists only terms; leave the bar out of {formula!r}.")
    kept, terms = np.zeros(len(design.names), dtype=bool), []
    constant = () in parsed.right
    for name in map(":".join, filter(None, parsed.right)):
        columns = None
        with suppress(ValueError):
            columns = find_symbol(name, layout).columns
        term = next((term for term in layout.terms if tuple(term.columns) == columns), None)
        if term is None:
            raise ValueError(
                f"{name!r} in {formula!r} is not a term of the full formula, as each term of a "
                "smaller model must be: write a * b there rather than a:b or a / b. "
                + suggest(name, (term.name for term in layout.terms))
            )
        terms.append(term)
        # On its own a term is coded in full, and so spans its margins over categorical factors.
        numeric = set(term.factors) - set(term.categorical)
        constant |= not numeric
        for other in layout.terms:
            kept[other.columns] |= numeric <= set(other.factors) <= set(term.factors)
    for term in terms:
        _require_margins(term, layout, kept, formula)
    axes, relations = np.eye(len(kept)), []
    if constant and design.constant is not None:
        # Without an intercept column, the dropped dummies keep one common level.
        shared = np.flatnonzero((design.constant != 0) & ~kept)
        kept[shared] = True
        for column in shared[1:]:
            row = (
                axes[column]
                - design.constant[column] / design.constant[shared[0]] * axes[shared[0]]
            )
            relations.append(
                Relation(row[None], "=", np.zeros(1), f"{spell(row, design.names)} = 0")
            )
    for term in layout.terms:
        if dropped := [column for column in term.columns if not kept[column]]:
            count = f" ({len(dropped)} coefficients)" if len(dropped) > 1 else ""
            label = f"{term.name} = 0{count}"
            relations.append(Relation(axes[dropped], "=", np.zeros(len(dropped)), label))
    if not relations:
        raise ValueError(
            f"The model {formula!r} is no smaller than the full one. Leave out a term."
        )
    return relations


def _require_margins(term: Term, layout: Layout, kept: BoolArray, formula: str) -> None:
    """patsy codes a margin into the first term that holds it, which may be one that is dropped."""
    numeric = set(term.factors) - set(term.categorical)
    kin = [
        other for other in layout.terms if set(other.factors) - set(other.categorical) == numeric
    ]
    for size in range(0 if numeric else 1, len(term.categorical)):
        for margin in itertools.combinations(term.categorical, size):
            holder = next(other for other in kin if set(margin) <= set(other.categorical))
            if not kept[holder.columns].all():
                name = ":".join([*margin, *sorted(numeric)])
                raise ValueError(
                    f"The smaller model {formula!r} needs the effect {name}, which the full model "
                    f"has only inside {holder.name}. Add {name} to the full formula as a term of "
                    "its own; that does not change the fit."
                )


def _from_matrix(given: Any, names: tuple[str, ...]) -> Restriction:
    pair: Any = given if isinstance(given, tuple) and len(given) == 2 else (given, 0.0)
    matrix, value = pair
    if isinstance(matrix, pd.Series):
        matrix = matrix.to_frame().T
    labelled = isinstance(matrix, pd.DataFrame) and isinstance(value, pd.Series)
    if labelled and value.index.is_unique and set(value.index) == set(matrix.index):
        value = value.loc[matrix.index]
    if isinstance(matrix, pd.DataFrame) and not set(map(str, matrix.columns)).isdisjoint(names):
        matrix = matrix.rename(columns=str)
        for name in set(matrix.columns) - set(names):
            raise ValueError(
                f"R has a column {name!r} that the model lacks. {suggest(name, names)}"
            )
        matrix = matrix.reindex(columns=names, fill_value=0.0)
    try:
        matrix = np.array(matrix, dtype=float, ndmin=2)
        value = np.array(value, dtype=float).ravel()
    except (TypeError, ValueError):
        raise ValueError(
            "A restriction must be text such as 'a + b = 1', a list of texts, or a tuple (R, r) "
            f"of numbers; got {given!r}."
        ) from None
    if matrix.ndim != 2 or matrix.shape[1] != len(names) or len(value) not in (1, len(matrix)):
        raise ValueError(
            f"R needs a column for each of the {len(names)} coefficients, and r a value for each "
            f"row of R; got shapes {matrix.shape} and {value.shape}."
        )
    if not (np.isfinite(matrix).all() and np.isfinite(value).all()):
        raise ValueError("R and r must be finite; got NaN or infinity.")
    return Restriction(matrix, np.broadcast_to(value, len(matrix)).copy(), names)
