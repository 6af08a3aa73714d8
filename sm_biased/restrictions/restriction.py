"""Equality restrictions, from any of the forms in which users give them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from ..utility.arrays import BoolArray, FloatArray
from ..utility.checks import check_count, suggest
from .relations import Relation, abridged, parse_relations, spell
from .selecting import Terms, read_names
from .smaller_model import smaller_model

if TYPE_CHECKING:
    from ..core.coordinates import Coordinates

RestrictionLike: TypeAlias = str | Sequence[Any] | Mapping[str, float] | FloatArray | None


@dataclass(frozen=True, eq=False)
class Restriction:
    """``matrix @ params = value``, row for row as given, redundant rows included.

    ``drops_terms`` marks the rows that ask for a smaller model, which a singular design may
    meet in part already.
    """

    matrix: FloatArray
    value: FloatArray
    names: tuple[str, ...]
    as_written: tuple[str, ...] = ()
    drops_terms: BoolArray | bool = False

    @cached_property
    def rows(self) -> list[str]:
        """Each row as text. These label the rows of a t test."""
        pairs = zip(self.matrix, self.value)
        return [f"{spell(row, self.names)} = {value:.10g}" for row, value in pairs]

    @property
    def labels(self) -> tuple[str, ...]:
        """The restrictions as parsed, with whole terms left whole."""
        return self.as_written or tuple(self.rows)

    def testable(self, null: FloatArray, loose: BoolArray | bool) -> Restriction:
        """An equivalent restriction, without what a singular design cannot test of ``loose`` rows.

        ``null`` holds the combinations of columns that vanish. If nothing would be left the
        restriction comes back whole, so that the refusal can name a row of it.
        """
        if not (null.size and np.any(loose)):
            return self
        loose = np.broadcast_to(loose, len(self.matrix))
        system = np.column_stack([self.matrix, self.value])
        for direction in null.T:  # Each exact dependency makes one restriction untestable.
            loads = loose * (system[:, :-1] @ direction)
            loads[np.abs(loads) <= 1e-7 * (np.abs(system[:, :-1]) @ np.abs(direction))] = 0.0
            if loads.any():
                pivot = np.abs(loads).argmax()
                rest = system - np.outer(loads / loads[pivot], system[pivot])
                system = np.where(np.abs(rest) > 1e-10 * np.abs(system), rest, 0.0)
        if not system[:, :-1].any():
            return self
        return replace(self, matrix=system[:, :-1], value=system[:, -1], as_written=self.labels)


def parse_restriction(given: RestrictionLike, design: Coordinates) -> Restriction:
    """Read text, a smaller formula, a list of those, ``{name: value}``, ``(R, r)`` or ``R``."""
    if isinstance(given, Mapping):
        given = [f"{_quoted(name, design)} = {float(value)!r}" for name, value in given.items()]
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
        _short_labels(relations),
        np.concatenate([[relation.drops_term] * len(relation.value) for relation in relations]),
    )


def polynomial_lag(lags: Sequence[str], degree: int) -> str:
    """Text for ``restriction``: that lag coefficients lie on a polynomial (Almon, 1965).

    Parameters
    ----------
    lags : sequence of str
        Names of the coefficients, in order of equally spaced lags.
    degree : int
        0 makes them equal, 1 puts them on a line, 2 on a parabola.

    Examples
    --------
    >>> smb.polynomial_lag(["x0", "x1", "x2", "x3"], degree=1)
    'x0 - 2*x1 + x2 = 0, x1 - 2*x2 + x3 = 0'
    """
    names = [] if isinstance(lags, str) else list(lags)
    order = check_count("degree", degree) + 1
    if len(names) <= order:
        raise ValueError(
            f"A polynomial of degree {degree} restricts a list of at least {order + 1} names; "
            f"got {lags!r}."
        )
    return ", ".join(_difference(names[at : at + order + 1]) for at in range(len(names) - order))


def all_equal(term: Terms) -> str:
    """Text for ``restriction``: that a term's coefficients are equal.

    Parameters
    ----------
    term : str or sequence of str
        A term such as ``"treat:C(school)"``, a range of its levels, or several names. A factor's
        base level has no coefficient: to make all its levels alike, restrict ``"C(school) = 0"``.

    Examples
    --------
    >>> model.fit(restriction=smb.all_equal(["AIRFLOW", "WATERTEMP"])).hypothesis.restrictions
    ('the 2 coefficients of AIRFLOW, WATERTEMP are equal',)
    """
    return f"all_equal({', '.join(read_names(term))})"


def _difference(names: Sequence[str]) -> str:
    """The text that sets these coefficients' highest difference to 0: ``a - 2*b + c = 0``."""
    weights = [(-1.0) ** step * math.comb(len(names) - 1, step) for step in range(len(names))]
    return f"{spell(np.array(weights), list(names))} = 0"


def _short_labels(relations: list[Relation]) -> tuple[str, ...]:
    """A label for each relation, but only one for a run of them from `polynomial_lag`."""
    runs = [[relations[0]]]
    for last, relation in pairwise(relations):
        is_shifted = len(last.names) > 1 and last.names[1:] == relation.names[:-1]
        if is_shifted and all(one.label == _difference(one.names) for one in (last, relation)):
            runs[-1].append(relation)
        else:
            runs.append([relation])
    labels = []
    for first, *others in runs:
        lags = abridged([*first.names, *(relation.names[-1] for relation in others)])
        degree = len(first.names) - 2
        shape = f"lie on a polynomial of degree {degree}" if degree else "are equal"
        labels.append(f"{lags} {shape}" if others else first.label)
    return tuple(labels)


def _quoted(name: str, design: Coordinates) -> str:
    """A name that cannot be taken for algebra, nor for another that is already in ``Q()``."""
    quoted = f'Q("{name}")'
    is_taken = quoted in design.names or f"Q('{name}')" in design.names
    return name if is_taken and name in design.names else quoted


def _read(text: str, design: Coordinates) -> list[Relation]:
    response, tilde, _ = text.partition("~")
    if tilde and response.replace(" ", "") in ("", design.layout.endog_name.replace(" ", "")):
        return smaller_model(text, design)
    return parse_relations(text, design.layout)


def _from_matrix(given: RestrictionLike, names: tuple[str, ...]) -> Restriction:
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
