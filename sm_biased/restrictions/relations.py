"""Linear equations and inequalities read from text."""

import math
import re
from dataclasses import dataclass

import numpy as np

from ..utility.arrays import FloatArray
from ..utility.checks import suggest
from ..utility.layout import Layout
from .algebra import FUNCTIONS, Token, evaluate
from .vocabulary import Symbol, Vocabulary

_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_SIGN = re.compile(
    r"(?:all_equal|sum|mean)(?=\s*\()|\*\*|[<>=]=|[-+*/()=<>,;\n[\]\u2212\u2264\u2265\u00d7]"
)
_SYNONYMS = str.maketrans("\u2212\u00d7[];\n", "-*(),,")
_COMPARISONS = {"=": "=", "==": "=", "<": "<=", "<=": "<=", ">": ">=", ">=": ">="}
_COMPARISONS |= {"\u2264": "<=", "\u2265": ">="}


@dataclass(frozen=True, eq=False)
class Relation:
    """``matrix @ params`` is ``operator`` (``=``, ``<=`` or ``>=``) ``value``, row by row.

    A relation about a whole term has a row for each of its columns. ``drops_term`` is True if it
    asks for a smaller model: one without that term, or with one coefficient for all of it.
    ``names`` are those that it uses, in order.
    """

    matrix: FloatArray
    operator: str
    value: FloatArray
    label: str
    drops_term: bool = False
    names: tuple[str, ...] = ()


def parse_relations(text: str, layout: Layout) -> list[Relation]:
    """Read clauses such as ``a + b = 1, c = d = 0, 0 <= e <= 1``. A bare ``a`` means ``a = 0``."""
    clauses = filter(None, _split(tokenize(text, Vocabulary(layout)), ","))
    try:
        relations = [one for clause in clauses for one in _read_clause(clause, layout.names)]
    except (ValueError, OverflowError) as error:
        raise ValueError(f"Cannot read {text!r} as linear in the coefficients: {error}.") from None
    if not relations:
        raise ValueError(f"Expected a restriction such as 'a + b = 1'; got {text!r}.")
    return relations


def spell(coefficients: FloatArray, names: tuple[str, ...] | list[str]) -> str:
    """A linear combination as text: ``a - 2*b``."""
    pieces = [
        ("- " if weight < 0 else "+ ") + ("" if abs(weight) == 1 else f"{abs(weight):.10g}*") + name
        for weight, name in zip(coefficients, names)
        if weight
    ]
    return re.sub(r"^- ", "-", " ".join(pieces).removeprefix("+ ")) or "0"


def tokenize(text: str, vocabulary: Vocabulary) -> list[Token]:
    """The names, numbers and signs of a text, with the * that ``2a`` and ``2(a + b)`` leave out."""
    tokens: list[Token] = []
    position, has_range = 0, re.search(r"\[[^\[\]]*:", text)
    while position < len(text):
        if text[position].isspace() and text[position] != "\n":
            position += 1
            continue
        ranged = vocabulary.match_range(text, position) if has_range else None
        token, position = ranged or _next_token(text, position, vocabulary)
        follows_factor = bool(tokens) and (isinstance(tokens[-1], float) or tokens[-1] == ")")
        if follows_factor and (isinstance(token, Symbol) or token in ("(", *FUNCTIONS)):
            tokens.append("*")
        tokens.append(token)
    return tokens


def _next_token(text: str, position: int, vocabulary: Vocabulary) -> tuple[Token, int]:
    """What starts at a position, and where it ends. Names come first, as they may hold signs."""
    if found := vocabulary.match(text, position):
        name, end = found
        if _NUMBER.fullmatch(name):
            raise ValueError(
                f"In {text!r}, {name} could be a number or the column of that name. Write "
                f'Q("{name}") for the column, or {float(name):e} for the number.'
            )
        return vocabulary.symbols[name], end
    if number := _NUMBER.match(text, position):
        return float(number[0]), number.end()
    if sign := _SIGN.match(text, position):
        return sign[0].translate(_SYNONYMS), sign.end()
    word = re.match(r"(?:\([^)]*\)+|\[[^]]*\]|[^\s=<>,;+*/)-])*", text[position:])
    layout = vocabulary.layout
    known = dict.fromkeys([*layout.names, *(term.name for term in layout.terms)])
    assert word is not None
    raise ValueError(
        f"{word[0]!r} in {text!r} is not a coefficient or term of the model. "
        + suggest(word[0], known)
    )


def _split(tokens: list[Token], *signs: str) -> list[list[Token]]:
    """The pieces between those signs that are outside all brackets."""
    pieces: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token == "(") - (token == ")")
        if token in signs and not depth:
            pieces.append([])
        else:
            pieces[-1].append(token)
    return pieces


def _read_clause(clause: list[Token], names: tuple[str, ...]) -> list[Relation]:
    if clause[0] == "all_equal" and clause[-1] == ")":
        return [_all_equal(clause[2:-1], names)]
    operators = [_COMPARISONS[t] for t in clause if isinstance(t, str) and t in _COMPARISONS]
    sides = _split(clause, *_COMPARISONS)
    if len(sides) <= len(operators):
        if clause[0] != "(" or clause[-1] != ")":
            raise ValueError("a bracket is unmatched")
        return _read_clause(clause[1:-1], names)  # statsmodels writes "(a = b), (c = 0)".
    if not operators:
        return [_relation(clause, "=", [0.0], names)]
    if set(operators) == {"="}:
        # Equating each side with the last lets terms of different widths share a chain.
        return [_relation(side, "=", sides[-1], names) for side in sides[:-1]]
    return [_relation(*parts, names) for parts in zip(sides, operators, sides[1:])]


def _relation(
    left: list[Token], operator: str, right: list[Token], names: tuple[str, ...]
) -> Relation:
    difference = evaluate(left, names)
    for key, weight in evaluate(right, names).items():
        difference[key] = difference.get(key, 0.0) - weight
    value = 0.0 - difference.get(None, 0.0)
    weights = {symbol: weight for symbol, weight in difference.items() if symbol is not None}
    if not weights:
        raise ValueError(
            "a part of it names no coefficient. Commas separate restrictions, so write numbers "
            "with a decimal point and without thousands marks"
        )
    if not all(map(math.isfinite, difference.values())):
        raise ValueError("its numbers must be finite")
    if not any(weights.values()):
        raise ValueError("the coefficients cancel, which leaves no variables")
    widths = {len(symbol.columns) for symbol in weights}
    if len(widths - {1}) > 1 or 0 in widths:
        raise ValueError(
            f"it combines terms with {' and '.join(map(str, sorted(widths)))} columns. "
            "Restrict them separately"
        )
    matrix = np.zeros((max(widths), len(names)))
    for symbol, weight in weights.items():
        matrix[np.arange(len(matrix)), list(symbol.columns)] += weight
    used = tuple(symbol.name for symbol in weights)
    label = f"{spell(np.array(list(weights.values())), used)} {operator} {value:.10g}"
    if len(matrix) > 1:
        label += f" ({len(matrix)} coefficients)"
    drops_term = len(matrix) > 1 and len(used) == 1 and not value
    return Relation(matrix, operator, np.full(len(matrix), value), label, drops_term, used)


def _all_equal(arguments: list[Token], names: tuple[str, ...]) -> Relation:
    symbols = [token for token in arguments if isinstance(token, Symbol)]
    columns = list(dict.fromkeys(column for symbol in symbols for column in symbol.columns))
    if len(columns) < 2 or _split(arguments, ",") != [[symbol] for symbol in symbols]:
        raise ValueError("all_equal takes the names of terms, with 2 or more coefficients in all")
    matrix = np.zeros((len(columns) - 1, len(names)))
    matrix[np.arange(len(matrix)), columns[1:]], matrix[:, columns[0]] = 1.0, -1.0
    label = f"the {len(columns)} coefficients of {abridged([s.name for s in symbols])} are equal"
    return Relation(matrix, "=", np.zeros(len(matrix)), label, drops_term=True)


def abridged(names: list[str]) -> str:
    """Names in order, without the middle of a long list."""
    return ", ".join(names if len(names) <= 4 else [*names[:2], "...", names[-1]])
