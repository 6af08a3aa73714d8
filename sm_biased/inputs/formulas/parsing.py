"""A formula on its way from text to an `Encoder`.

The steps are separate so that each can run over all the chunks of a source: `Formula.memorize`
until `Formula.finish_learning` has nothing to do, then `Formula.survey`, `Formula.check` and
`Formula.encoder`.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ...core.rows import check_repeats
from ...restrictions.terms import Factors, parse_terms
from ...utility.arrays import BoolArray
from ..limits import check_identifier
from ..variables import Variables
from .coding import code_terms, find_flags
from .digests import digest
from .encoder import Encoder, with_levels
from .evaluation import complete, evaluate
from .expression import Expression, columns_of
from .guards import Guard
from .kinds import (
    FactorLevels,
    Kind,
    kind_of,
    require_meant_levels,
    require_named_base,
    require_numeric_response,
)
from .names import NameResolver
from .other_rows import is_arithmetic
from .stateful import merged_states
from .values import Value


@dataclass(frozen=True, eq=False)
class Formula:
    """A parsed formula: the code of the ``response``, of each term's factors, and their meaning.

    ``absorbed`` has the terms right of a bar, by name, with each factor's code in ``C()``.
    """

    text: str
    response: str
    terms: list[Factors]
    expressions: dict[str, Expression]
    absorbed: dict[str, Factors]

    @classmethod
    def parse(
        cls, text: str, frame: pd.DataFrame, namespace: Mapping[str, Any], is_whole: bool = False
    ) -> "Formula":
        """Read ``text``, finding its names in the frame and then in ``namespace``.

        ``is_whole`` is True if the frame is all the data, so that a caller's array can be a column.
        """
        if not isinstance(text, str):
            raise TypeError(f"formula must be text such as 'y ~ x'; got {type(text).__name__}.")
        names = NameResolver(frame, namespace, is_whole)
        try:
            parsed = parse_terms(text)
            left, right = parsed.left, parsed.right
            absorbed = {":".join(term): tuple(map(_declared, term)) for term in parsed.absorbed}
            if absorbed:  # The effects span a constant, so dummies are coded as if there were one.
                right = [(), *filter(None, right)]
            if [len(term) for term in left] != [1] or not right:
                raise ValueError(
                    f"The formula needs one response left of ~ and a term right of it; got "
                    f"{text!r}. Write I(a + b) for a sum."
                )
            if () in right:  # Two coefficients cannot have one name.
                right = [("Q('Intercept')",) if t == ("Intercept",) else t for t in right]
            codes = dict.fromkeys(chain(*left, *right, *absorbed.values()))
            expressions = {code: names.resolve(code) for code in codes}
        except ValueError as error:
            if advice := names.advice(text):
                raise ValueError(f"{advice} {error}") from None
            raise
        if parsed.instruments:
            raise ValueError(
                f"{parsed.instruments.strip()!r} after a bar asks for instrumental variables. Fit "
                "them with linearmodels or pyfixest; then pass the result to smb.shrink, or to "
                "smb.adapt beside OLS."
            )
        return cls(text, left[0][0], right, expressions, absorbed)

    def survey(self, values: Mapping[str, Value], keep: BoolArray) -> dict[str, Kind]:
        """What the response and the factors of the regressors are in the rows to ``keep``."""
        codes = dict.fromkeys(chain([self.response], *self.terms))
        return {code: kind_of(values[code], keep) for code in codes if code in values}

    @property
    def columns(self) -> list[Hashable]:
        """The data columns that the formula reads."""
        return columns_of(self.expressions)

    @property
    def is_stateful(self) -> bool:
        """Whether any factor must learn from the data first."""
        return any(expression.is_stateful for expression in self.expressions.values())

    @property
    def needing_guards(self) -> dict[str, Expression]:
        """The factors that need a `Guard`, being more than arithmetic on columns."""
        return {code: item for code, item in self.expressions.items() if not is_arithmetic(item)}

    def memorize(self, variables: Variables) -> None:
        """Show the complete rows to the next transform of each stateful factor."""
        stateful = {code: item for code, item in self.expressions.items() if item.is_stateful}
        repeats: np.ndarray = complete(self.expressions, variables.table, variables.usable)
        if (counts := variables.errors.counts) is not None:
            check_repeats(int(counts.sum()), 1)
            repeats = repeats * counts
        evaluate(stateful, variables.table, repeats, "memorize")

    def merge(self, other: "Formula") -> "Formula":
        """This formula, having also learned from the rows that ``other`` has seen."""
        if other is not self:  # Chunks that are read in turn all teach the same one.
            for mine, theirs in zip(self.expressions.values(), other.expressions.values()):
                if mine.pending and theirs.pending:
                    kind, state = mine.pending
                    mine.pending = kind, merged_states(kind, state, theirs.pending[1], mine.code)
                mine.pending = mine.pending or theirs.pending
        return self

    def finish_learning(self) -> bool:
        """Close a pass of `memorize`; returns whether another is needed."""
        return sum(expression.finish_learning() for expression in self.expressions.values()) > 0

    def check(self, kinds: Mapping[str, Kind], rows: int) -> None:
        """Refuse factors that, in so many ``rows``, cannot be what the user meant."""
        require_numeric_response(kinds[self.response], self.response)
        for code, kind in kinds.items():
            if isinstance(kind, FactorLevels):
                if not kind.fixed:
                    require_meant_levels(kind, code)
                    check_identifier(code, len(kind.levels), rows, least=100)
                require_named_base(kind, code)

    def encoder(
        self, kinds: Mapping[str, Kind], guards: dict[str, Guard], rows: int = 0
    ) -> Encoder:
        """Have patsy code every term, given what each factor is and how many rows must be held."""
        unused = {
            code: frozenset(map(digest, kind.unused))
            for code, kind in kinds.items()
            if isinstance(kind, FactorLevels) and kind.unused
        }
        flags = find_flags(self.terms, kinds)
        kinds = {**kinds, **dict.fromkeys([*flags, self.response], 1)}
        codings, names = code_terms(self.terms, kinds, rows)
        if self.absorbed and len(names) > 1:
            codings, names = {term: parts for term, parts in codings.items() if term}, names[1:]
        described = {code: k if isinstance(k, int) else k.levels for code, k in kinds.items()}
        return Encoder(
            self.text,
            self.response,
            with_levels(self.expressions, described),
            described,
            codings,
            names,
            flags,
            unused,
            guards,
            self.absorbed,
        )


def _declared(code: str) -> str:
    return code if code.startswith("C(") and code.endswith(")") else f"C({code})"
