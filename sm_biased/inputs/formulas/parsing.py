"""A formula on its way from text to an `Encoder`.

The steps are separate so that each can run over all the chunks of a source: `Formula.memorize`
until `Formula.finish_learning` has nothing to do, then `survey`, then `Formula.encoder`.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from ...core.arrays import BoolArray
from ...core.terms import parse_terms
from ..columns import refuse_disguised_numbers
from ..limits import check_cells, check_columns
from .encoder import Encoder, Subterm, evaluate, find_missing
from .expression import Expression, Table, Unlearned, columns_of
from .values import Categories, Value


@dataclass(frozen=True, eq=False)
class Levels:
    """The levels of a factor that occur in the rows used, in order."""

    levels: list[Any]
    contrast: Any
    declared: bool
    ordered: bool


# What a factor is: its levels, or its number of numeric columns.
Kind = Levels | int


@dataclass(frozen=True, eq=False)
class Formula:
    """A parsed formula: the code of the ``response``, of each term's factors, and their meaning."""

    text: str
    response: str
    terms: list[tuple[str, ...]]
    expressions: dict[str, Expression]
    absorbed: list[tuple[str, ...]]
    instruments: str | None

    @classmethod
    def parse(
        cls, text: str, frame: pd.DataFrame, namespace: Mapping[str, Any], by_row: bool = False
    ) -> "Formula":
        """Read ``text``, finding its names in the frame's columns and then in ``namespace``."""
        if not isinstance(text, str):
            raise TypeError(f"formula must be text such as 'y ~ x'; got {type(text).__name__}.")
        parsed = parse_terms(text)
        left, right = parsed.left, parsed.right
        if [len(term) for term in left] != [1] or not right:
            raise ValueError(
                f"The formula needs one response left of ~ and a term right of it; got {text!r}. "
                "Write I(a + b) for a sum."
            )
        codes = dict.fromkeys(code for term in left + right for code in term)
        expressions = {code: Expression.resolve(code, frame, namespace, by_row) for code in codes}
        return cls(text, left[0][0], right, expressions, parsed.absorbed, parsed.instruments)

    @property
    def columns(self) -> list[Hashable]:
        """The data columns that the formula reads."""
        return columns_of(self.expressions)

    @property
    def is_stateful(self) -> bool:
        """Whether any factor must learn from the data first."""
        return any(expression.is_stateful for expression in self.expressions.values())

    def memorize(self, table: Table, keep: BoolArray) -> None:
        """Show the complete rows among ``keep`` to the next transform of each stateful factor."""
        keep = keep & ~find_missing(evaluate(self.expressions, table, keep, "probe")[1], len(keep))
        for expression in self.expressions.values():
            if expression.is_stateful:
                try:
                    expression.evaluate(table, keep, "memorize")
                except Unlearned:
                    continue

    def finish_learning(self) -> bool:
        """Close a pass of `memorize`; returns whether another is needed."""
        return sum(expression.finish_learning() for expression in self.expressions.values()) > 0

    def encoder(self, kinds: Mapping[str, Kind], rows: int = 0) -> Encoder:
        """Have patsy code every term, given what each factor is and how many rows must be held."""
        if self.absorbed or self.instruments:
            raise ValueError("A bar in a formula is not supported. For \"or\" write I(a | b).")
        if kinds[self.response] != 1:
            raise ValueError(
                f"The response {self.response!r} must be one column of numbers; it holds "
                f"{'several' if isinstance(kinds[self.response], int) else 'text or categories'}."
            )
        sizes = {code: k if isinstance(k, int) else len(k.levels) for code, k in kinds.items()}
        widths = {
            ":".join(t): np.prod([sizes[code] for code in t], dtype=float) for t in self.terms
        }
        factors, example = {}, {}
        for code, kind in kinds.items():
            if isinstance(kind, int):
                factors[code], example[code] = patsy.LookupFactor(code), np.zeros((1, kind))
                continue
            if not kind.declared:
                refuse_disguised_numbers(kind.levels, code)
            factors[code] = patsy.LookupFactor(code)
            example[code] = patsy.builtins.C([], kind.contrast, kind.levels)
        check_columns(int(sum(widths.values())), max(widths, key=widths.__getitem__))
        check_cells(rows, int(sum(widths.values())))
        terms = [patsy.Term([factors[code] for code in term]) for term in self.terms]
        try:
            (info,) = patsy.design_matrix_builders([terms], lambda: iter([example]), _NO_NAMES)
        except patsy.PatsyError as error:
            raise ValueError(f"Cannot code the formula's factors: {error.message}.") from None
        codings = {
            _codes(term.factors): [
                Subterm(
                    _codes(part.factors),
                    {factor.name(): c.matrix for factor, c in part.contrast_matrices.items()},
                    part.num_columns,
                )
                for part in parts
            ]
            for term, parts in info.term_codings.items()
        }
        described = {code: k if isinstance(k, int) else k.levels for code, k in kinds.items()}
        names = tuple(info.column_names)
        return Encoder(self.text, self.response, self.expressions, described, codings, names)


_NO_NAMES = patsy.EvalEnvironment([])


def _codes(factors: Iterable[Any]) -> tuple[str, ...]:
    return tuple(factor.name() for factor in factors)


def survey(values: Mapping[str, Value], keep: BoolArray) -> dict[str, Kind]:
    """What each factor is in the rows that ``keep`` marks."""
    kinds: dict[str, Kind] = {}
    for code, value in values.items():
        if not isinstance(value, Categories):
            kinds[code] = 1 if value.ndim == 1 else value.shape[1]
            continue
        known = value.values.categories
        present = np.bincount(value.values.codes[keep], minlength=len(known)) > 0
        levels = known[present].tolist() if value.levels is None else list(value.levels)
        kinds[code] = Levels(levels, value.contrast, value.declared, value.ordered)
    return kinds
