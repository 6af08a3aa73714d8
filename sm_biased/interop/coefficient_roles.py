"""Which coefficients form a term, which are the constant, and which the data do not determine."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg

from ..utility.arrays import FloatArray, divide, lengths
from ..utility.layout import Layout, Term
from .record import Foreign

CONSTANT = r"const(\[\d+\])?|\(?[Ii]ntercept\)?|intercept\..+"


def patsy_layout(response: str, names: Sequence[str], info: Foreign) -> Layout:
    """Terms from patsy's description of a design, whose columns may be only some of ``names``."""
    terms = []
    for term, parts in info.term_codings.items():
        columns = info.column_names[info.term_slices[term]]
        start = names.index(columns[0]) if columns and columns[0] in names else 0
        if not columns or list(names[start : start + len(columns)]) != columns:
            continue  # The model dropped it, as Cox's drops the intercept.
        levels = {factor: info.factor_infos[factor].categories for factor in term.factors}
        categorical = tuple(factor.name() for factor in levels if levels[factor] is not None)
        factors = tuple(factor.name() for factor in levels)
        found = Term(term.name(), range(start, start + len(columns)), factors, categorical)
        if len(factors) == len(categorical) == len(parts) == 1:
            (factor,) = term.factors
            contrast = parts[0].contrast_matrices[factor].matrix.copy()
            found = replace(found, contrast=contrast, levels=tuple(map(str, levels[factor])))
        terms.append(found)
    return _completed(response, names, terms)


def named_layout(response: str, names: Sequence[str]) -> Layout:
    """Terms as formulaic spells them in column names, such as ``C(g)[T.b]:x`` or ``year::2001``."""
    terms, start = [], 0
    for factors, run in itertools.groupby(names, lambda name: tuple(_factors(name))):
        columns = range(start, start := start + len(list(run)))
        codes = tuple(code for code, _ in factors)
        categorical = tuple(code for code, has_levels in factors if has_levels)
        name = ":".join(codes)
        terms.append(Term(name, columns, () if name == "Intercept" else codes, categorical))
    # A term must be one run of columns, or a restriction on it would miss some.
    spelled = [term.name for term in terms]
    return _completed(response, names, (t for t in terms if spelled.count(t.name) == 1))


def _factors(name: str) -> Iterator[tuple[str, bool]]:
    """Each factor in a column's name, without its level, and whether it is categorical."""
    outer, depth = "", 0  # The name with whatever is inside brackets blanked out.
    for letter in name:
        depth -= letter in ")]"
        outer += "_" if depth > 0 else letter
        depth += letter in "(["
    for match in re.finditer(r"([^:]+?)(\[_*\]|::[^:]*)?(?::|$)", outer):
        code, level = name[slice(*match.span(1))], name[slice(*match.span(2))]
        is_basis = code.endswith(")") and not code.startswith("C(") and level[1:-1].isdigit()
        yield code, bool(level) and not is_basis


def _completed(response: str, names: Sequence[str], terms: Iterable[Term]) -> Layout:
    """Each coefficient outside the terms, such as a variance, is a term of its own."""
    plain = Layout(response, tuple(names))
    holder = {column: term for term in terms for column in term.columns}
    ordered = dict.fromkeys(holder.get(column, own) for column, own in enumerate(plain.terms))
    return replace(plain, formula_terms=tuple(ordered))


def named_constants(names: Iterable[str]) -> tuple[str, ...]:
    """The names that libraries give to a constant, where there is no design to look at."""
    return tuple(n for n in names if re.fullmatch(CONSTANT, n))


def constant_columns(names: Sequence[str], exog: FloatArray) -> tuple[str, ...]:
    """The constant column of a design, else the columns that add up to one, if any do."""
    found = (np.ptp(exog, axis=0) == 0) & (exog[0] != 0)
    if not found.any():
        scaled = divide(exog, lengths(exog), 0.0)
        weights = np.linalg.lstsq(scaled, np.ones(len(exog)))[0]
        found = (np.abs(weights) > 1e-6 * np.abs(weights).max()) & np.allclose(scaled @ weights, 1)
    return tuple(itertools.compress(names, found))


def unidentified_columns(names: Sequence[str], exog: FloatArray) -> tuple[str, ...]:
    """The columns that take part in an exact dependence."""
    factor = np.linalg.qr(divide(exog, lengths(exog), 0.0), mode="r")
    involved = np.abs(linalg.null_space(factor, rcond=1e-12)) > 1e-6
    return tuple(itertools.compress(names, involved.any(axis=1)))
