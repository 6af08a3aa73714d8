"""The columns into which patsy codes each term."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import patsy
import patsy.builtins

from ...restrictions.terms import Factors
from ...utility.arrays import FloatArray
from ..limits import check_cells, check_columns
from .kinds import FactorLevels, Kind

_NO_NAMES = patsy.EvalEnvironment([])


@dataclass(frozen=True, eq=False)
class Subterm:
    """``width`` products of the columns of some factors, each categorical one by its contrast."""

    factors: Factors
    contrasts: dict[str, FloatArray]
    width: int


def find_flags(terms: list[Factors], kinds: Mapping[str, Kind]) -> frozenset[str]:
    """The boolean columns for which zeros and ones give the same model as two levels do.

    They do when the model also holds the rest of every term that the boolean is in. ``x + x:b``
    has both slopes either way, whereas ``x:b`` alone would lose the slope where ``b`` is false.
    """
    levelled = {code for code, kind in kinds.items() if isinstance(kind, FactorLevels)}
    flags = {code for code in levelled if getattr(kinds[code], "origin", None) == "flag"}
    categorical, families = levelled - flags, defaultdict(list)
    for term in map(frozenset, terms if flags else ()):
        families[term - categorical].append(term)
    for term in map(frozenset, terms):
        for flag in flags & term:
            rest = term - {flag}
            if not any(rest <= other for other in families[rest - categorical]):
                # Code this one as a factor and start again: the others may then stay as numbers.
                as_factor = FactorLevels([False, True], None, "condition", fixed=True)
                return find_flags(terms, {**kinds, flag: as_factor})
    return frozenset(flags)


def code_terms(
    terms: list[Factors], kinds: Mapping[str, Kind], rows: int
) -> tuple[dict[Factors, list[Subterm]], tuple[str, ...]]:
    """Each term's columns, and their names, for a design of which ``rows`` must be held."""
    sizes = {code: k if isinstance(k, int) else len(k.levels) for code, k in kinds.items()}
    widths = {term: math.prod(sizes[code] for code in term) for term in terms}
    check_columns(sum(widths.values()), ":".join(max(widths, key=widths.__getitem__)))
    check_cells(rows, sum(widths.values()))
    factors = {code: patsy.LookupFactor(code) for code in kinds}
    example = {
        code: np.zeros((1, kind))
        if isinstance(kind, int)
        else patsy.builtins.C([], kind.contrast, kind.levels)
        for code, kind in kinds.items()
    }
    wanted = [patsy.Term([factors[code] for code in term]) for term in terms]
    try:
        (info,) = patsy.design_matrix_builders([wanted], lambda: iter([example]), _NO_NAMES)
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
    return codings, tuple(info.column_names)


def _codes(factors: Iterable[patsy.LookupFactor]) -> Factors:
    return tuple(factor.name() for factor in factors)
