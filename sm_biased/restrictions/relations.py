"""Linear equations and inequalities read from text.

Names are recognised here, whatever their spacing, and replaced by plain placeholders; patsy then
does the algebra.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from patsy import DesignInfo, PatsyError

from ..utility.arrays import FloatArray
from ..utility.checks import suggest
from ..utility.layout import Layout
from .vocabulary import Symbol, Vocabulary

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PLACEHOLDER = r"§\d+§"
_OPERATOR = r"(<=|>=|==|=|<|>)"
_ALGEBRA = re.compile(rf"{_NUMBER}|[-+*/()=<>,;\s\u2212\u2264\u2265\u00d7]")
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2264": "<=", "\u2265": ">=", "\u00d7": "*"})


@dataclass(frozen=True, eq=False)
class Relation:
    """``matrix @ params`` is ``operator`` (``=``, ``<=`` or ``>=``) ``value``, row by row.

    A relation about a whole term has a row for each of its columns. ``drops_term`` is True if it
    asks for the model without that term.
    """

    matrix: FloatArray
    operator: str
    value: FloatArray
    label: str
    drops_term: bool = False


def parse_relations(text: str, layout: Layout) -> list[Relation]:
    """Read clauses such as ``a + b = 1, c = d = 0, 0 <= e <= 1``. A bare ``a`` means ``a = 0``."""
    coded, symbols = _encode(text, Vocabulary(layout))
    relations = []
    for clause in filter(str.strip, re.split(r"[,;\n]", coded)):
        parts = re.split(_OPERATOR, clause)
        sides, operators = parts[::2], [sign[0].strip("=") + "=" for sign in parts[1::2]]
        pairs = list(zip(sides, operators, sides[1:]))
        if set(operators) <= {"="}:
            # Equating each side with the last lets terms of different widths share a chain.
            pairs = [(side, "=", sides[-1]) for side in sides[:-1]] or [(clause, "=", "0")]
        relations += [_relation(*pair, symbols, len(layout.names), text) for pair in pairs]
    if not relations:
        raise ValueError(f"Expected a restriction such as 'a + b = 1'; got {text!r}.")
    return relations


@contextmanager
def _deep_enough(text: str) -> Iterator[None]:
    """patsy recurses on each operator, so a few hundred terms would pass Python's limit."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + len(text))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def spell(coefficients: FloatArray, names: tuple[str, ...] | list[str]) -> str:
    """A linear combination as text: ``a - 2*b``."""
    pieces = [
        ("- " if weight < 0 else "+ ") + ("" if abs(weight) == 1 else f"{abs(weight):.10g}*") + name
        for weight, name in zip(coefficients, names)
        if weight
    ]
    return re.sub(r"^- ", "-", " ".join(pieces).removeprefix("+ ")) or "0"


def find_symbol(name: str, layout: Layout) -> Symbol:
    """The coefficient or term that ``name`` spells."""
    return find_in(Vocabulary(layout), name)


def find_in(vocabulary: Vocabulary, name: str) -> Symbol:
    """`find_symbol`, for looking up many names in one model."""
    if name in vocabulary.symbols:
        return vocabulary.symbols[name]
    coded, symbols = _encode(name, vocabulary)
    if not re.fullmatch(_PLACEHOLDER, coded.strip()):
        raise ValueError(f"Expected the name of one coefficient or term; got {name!r}.")
    return symbols[0]


def _encode(text: str, vocabulary: Vocabulary) -> tuple[str, list[Symbol]]:
    """Replace each name in ``text`` by a placeholder, and refuse what is not a name or algebra."""
    symbols: dict[Symbol, int] = {}
    coded, position, after_number = "", 0, False
    has_range = re.search(r"\[[^\[\]]*:", text)
    while position < len(text):
        if (
            has_range
            and not text[position].isspace()
            and (ranged := vocabulary.match_range(text, position))
        ):
            place, position = symbols.setdefault(ranged[0], len(symbols)), ranged[1]
            coded, after_number = f"{coded}{'*' * after_number}§{place}§", False
        elif found := vocabulary.match(text, position):
            name, position = found
            if re.fullmatch(_NUMBER, name):
                raise ValueError(
                    f"In {text!r}, {name} could be a number or the column of that name. Write "
                    f'Q("{name}") for the column, or {float(name):e} for the number.'
                )
            place = symbols.setdefault(vocabulary.symbols[name], len(symbols))
            coded, after_number = f"{coded}{'*' * after_number}§{place}§", False
        elif token := _ALGEBRA.match(text, position):
            number = bool(re.fullmatch(_NUMBER, token[0]))
            coded += repr(float(token[0])) if number else token[0].translate(_TYPOGRAPHY)
            position, after_number = token.end(), number or (after_number and token[0].isspace())
        else:
            word = re.split(r"(?<![(\[])[\s=<>,;+*/-](?![^(\[]*[)\]])", text[position:])[0]
            layout = vocabulary.layout
            known = dict.fromkeys([*layout.names, *(term.name for term in layout.terms)])
            raise ValueError(
                f"{word!r} in {text!r} is not a coefficient or term of the model. "
                + suggest(word, known)
            )
    return coded, list(symbols)


def _relation(
    left: str, operator: str, right: str, symbols: list[Symbol], count: int, text: str
) -> Relation:
    equation = f"{left} = {right}"
    placeholders = list(dict.fromkeys(re.findall(_PLACEHOLDER, equation)))
    if not placeholders:
        raise ValueError(
            f"A part of {text!r} names no coefficient. Commas separate restrictions, so write "
            "numbers with a decimal point and without thousands marks."
        )
    try:
        with _deep_enough(equation):
            parsed = DesignInfo(placeholders).linear_constraint(equation)
    except (PatsyError, ZeroDivisionError) as error:
        reason = getattr(error, "message", error)
        raise ValueError(f"Cannot read {text!r} as linear in the coefficients: {reason}.") from None
    used = [symbols[int(placeholder.strip("§"))] for placeholder in placeholders]
    weights, value = parsed.coefs[0], float(parsed.constants[0, 0]) + 0.0
    if not np.isfinite([*weights, value]).all():
        raise ValueError(f"The numbers in {text!r} must be finite.")
    widths = {len(symbol.columns) for symbol in used}
    if len(widths - {1}) > 1 or 0 in widths:
        raise ValueError(
            f"{text!r} combines terms with {' and '.join(map(str, sorted(widths)))} columns. "
            "Restrict them separately."
        )
    matrix = np.zeros((max(widths), count))
    for symbol, weight in zip(used, weights):
        matrix[np.arange(len(matrix)), list(symbol.columns)] += weight
    label = f"{spell(weights, [symbol.name for symbol in used])} {operator} {value:.10g}"
    if len(matrix) > 1:
        label += f" ({len(matrix)} coefficients)"
    drops_term = len(matrix) > 1 and len(used) == 1 and not value
    return Relation(matrix, operator, np.full(len(matrix), value), label, drops_term)
