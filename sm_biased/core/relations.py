"""Linear equations and inequalities read from text.

Names are recognised here, whatever their spacing, and replaced by plain placeholders; patsy then
does the algebra.
"""

import itertools
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from patsy import DesignInfo, PatsyError

from .arrays import FloatArray
from .checks import suggest
from .layout import Layout

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PLACEHOLDER = r"§\d+§"
_OPERATOR = r"(<=|>=|==|=|<|>)"
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2264": "<=", "\u2265": ">=", "\u00d7": "*"})


@dataclass(frozen=True, eq=False)
class Relation:
    """``matrix @ params`` is ``operator`` (``=``, ``<=`` or ``>=``) ``value``, row by row.

    A relation about a whole term has a row for each of its columns.
    """

    matrix: FloatArray
    operator: str
    value: FloatArray
    label: str


@dataclass(frozen=True)
class Symbol:
    """A coefficient or a whole term, under its proper name."""

    name: str
    columns: tuple[int, ...]


def parse_relations(text: str, layout: Layout) -> list[Relation]:
    """Read clauses such as ``a + b = 1, c = d = 0, 0 <= e <= 1``. A bare ``a`` means ``a = 0``."""
    coded, symbols = _encode(text, layout)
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
    coded, symbols = _encode(name, layout)
    if not re.fullmatch(_PLACEHOLDER, coded.strip()):
        raise ValueError(f"Expected the name of one coefficient or term; got {name!r}.")
    return symbols[0]


def _vocabulary(layout: Layout) -> dict[str, Symbol]:
    """Every accepted spelling. Proper names come last, so that they win over aliases."""
    proper = {term.name: Symbol(term.name, tuple(term.columns)) for term in layout.terms}
    proper |= {name: Symbol(name, (column,)) for column, name in enumerate(layout.names)}
    aliases = {}
    for name, symbol in proper.items():
        aliases[f'Q("{name}")'] = aliases[f"{name}[T.True]"] = symbol
        if name in ("const", "Intercept"):
            aliases["const"] = aliases["Intercept"] = symbol
        elif wrapped := re.fullmatch(r"""Q\(['"](.*)['"]\)""", name):
            aliases[wrapped[1]] = symbol
    for term in layout.terms:
        symbol = proper[term.name]
        if 1 < len(term.factors) <= 4:
            aliases |= dict.fromkeys(map(":".join, itertools.permutations(term.factors)), symbol)
        elif term.categorical and (inner := re.match(r"(?:C\()?(\w+)[^:]*$", term.name)):
            aliases[inner[1]] = aliases[f"C({inner[1]})"] = symbol
    return aliases | proper


def _squeeze(text: str) -> str:
    return re.sub(r"\s", "", text).replace("'", '"')


def _pattern(name: str) -> str:
    """Spaces are free inside brackets and around colons, so ``a - b`` is never a column ``a-b``."""
    pieces, depth = [], 0
    for token in re.findall(r"\w+|\s+|.", name):
        depth += token in "(["
        piece = "['\"]" if token in "'\"" else re.escape(token)
        if token.isspace():
            piece = r"\s*" if depth else r"\s+"
        elif depth or token == ":":
            piece = rf"\s*{piece}" + (r"\s*" if token == ":" else "")
        pieces.append(piece)
        depth -= token in ")]" and depth > 0
    return "".join(pieces) + (r"(?![\w.(\[])" if re.search(r"\w$", name) else r"(?!\[)")


def _encode(text: str, layout: Layout) -> tuple[str, list[Symbol]]:
    """Replace each name in ``text`` by a placeholder, and refuse what is not a name or algebra."""
    squeezed, vocabulary = _squeeze(text), _vocabulary(layout)
    present = [name for name in vocabulary if name.strip() and _squeeze(name) in squeezed]
    present.sort(key=lambda name: (-len(_squeeze(name)), name not in text))
    patterns = [(name, re.compile(_pattern(name.strip()))) for name in present]
    algebra = re.compile(rf"{_NUMBER}|[-+*/()=<>,;\s\u2212\u2264\u2265\u00d7]")
    symbols: list[Symbol] = []
    coded, position = "", 0
    while position < len(text):
        found = next(((n, m) for n, p in patterns if (m := p.match(text, position))), None)
        if found:
            name, match = found
            if re.fullmatch(_NUMBER, name):
                raise ValueError(
                    f"In {text!r}, {name} could be a number or the column of that name. Write "
                    f'Q("{name}") for the column, or {float(name):e} for the number.'
                )
            if vocabulary[name] not in symbols:
                symbols.append(vocabulary[name])
            times = "*" if re.search(r"[\d.]\s*$", coded) else ""
            coded += f"{times}§{symbols.index(vocabulary[name])}§"
            position = match.end()
        elif token := algebra.match(text, position):
            number = re.fullmatch(_NUMBER, token[0])
            coded += repr(float(token[0])) if number else token[0].translate(_TYPOGRAPHY)
            position = token.end()
        else:
            word = re.split(r"(?<![(\[])[\s=<>,;+*/-](?![^(\[]*[)\]])", text[position:])[0]
            known = dict.fromkeys([*layout.names, *(term.name for term in layout.terms)])
            raise ValueError(
                f"{word!r} in {text!r} is not a coefficient or term of the model. "
                + suggest(word, known)
            )
    return coded, symbols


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
    return Relation(matrix, operator, np.full(len(matrix), value), label)
