"""The terms that a formula's text stands for.

patsy parses the text. Its operators are expanded here, by patsy's rules, because patsy takes time
in the square of the number of terms and cannot stop at a limit.
"""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass

from patsy import PatsyError
from patsy.parse_formula import ParseNode, parse_formula

from ..utility.layout import MAX_COLUMNS

# The code of each factor in a term. The intercept has none.
Factors = tuple[str, ...]
# Terms in order, keyed so that a:b and b:a are one.
_Terms = dict[frozenset[str], Factors]

QUOTED_TEXT = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""


@dataclass(frozen=True)
class FormulaParts:
    """The parts of ``left ~ right | absorbed | instruments``. The last is left as text."""

    left: list[Factors]
    right: list[Factors]
    absorbed: list[Factors]
    instruments: str | None


def parse_terms(formula: str) -> FormulaParts:
    """Read a formula. A bar divides it into parts, unless it is inside a call such as ``I()``."""
    main, *parts = _split(formula, "|")
    instruments = parts.pop() if parts and "~" in parts[-1] else None
    if len(parts) > 1 or not all(map(str.strip, parts)):
        raise ValueError(
            f"Cannot read the bars in {formula!r}: the form is 'y ~ x | a + b'. For \"or\" write "
            "I(a | b)."
        )
    parts = [":".join(_split(part, "^")) for part in parts]  # fixest's a^b is patsy's a:b.
    absorbed = [term for part in parts for term in _sides(f"~ {part}")[1] if term]
    for code in (code for term in absorbed for code in term if re.fullmatch(r"\w+\[+\w+\]+", code)):
        raise ValueError(
            f"Only intercepts can be absorbed, and {code} asks for slopes that vary. Add them "
            "left of the bar, as C(firm):x."
        )
    return FormulaParts(*_sides(main), absorbed, instruments)


def _split(text: str, sign: str) -> list[str]:
    """The pieces between those signs that are outside all brackets and quotes."""
    cuts, depth = [-1], 0
    for token in re.finditer(rf"{QUOTED_TEXT}|[][(){{}}|^]", text):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == sign and not depth:
            cuts.append(token.start())
    return [text[start + 1 : end] for start, end in zip(cuts, [*cuts[1:], len(text)])]


def _sides(text: str) -> tuple[list[Factors], list[Factors]]:
    try:
        *before, after = parse_formula(_hide_marks(text)).args
        left, left_intercept = _expand(before[0]) if before else ({}, None)
        right, intercept = _expand(after)
    except PatsyError as error:
        hint = "\nFor a power write **, not ^." if "^" in text else ""
        raise ValueError(f"Cannot read the formula: {_show_marks(str(error))}{hint}") from None
    return (
        [(), *left.values()] if left_intercept else list(left.values()),
        list(right.values()) if intercept is False else [(), *right.values()],
    )


def _hide_marks(text: str) -> str:
    """Python allows accents and vowel signs in a name, but its tokenizer may stop at them."""

    def hide(found: re.Match[str]) -> str:
        return f"_mark{ord(found[0])}_" if f"a{found[0]}".isidentifier() else found[0]

    return re.sub(r"[^\w\x00-\x7f]", hide, text)


def _show_marks(text: str) -> str:
    return re.sub(r"_mark(\d{3,6})_", lambda found: chr(int(found[1])), text)


def _expand(node: ParseNode) -> tuple[_Terms, bool | None]:
    """The terms, and whether the intercept is added (True), removed (False) or not mentioned."""
    steps = []
    while node.type in ("+", "-") and len(node.args) == 2:  # A long sum is too deep to recurse on.
        steps.append((node.type == "+", node.args[1]))
        node = node.args[0]
    terms, intercept = _expand_operand(node)
    for adds, operand in reversed(steps):
        others, has_intercept = _expand(operand)
        if operand.type == "ZERO":
            intercept = not adds
        elif has_intercept:
            intercept = adds
        if adds:
            _add(terms, others.values())
        else:
            for key in others:
                terms.pop(key, None)
    return terms, intercept


def _expand_operand(node: ParseNode) -> tuple[_Terms, bool | None]:
    if node.type in ("ZERO", "ONE"):
        return {}, node.type == "ONE"
    if not node.args:
        return _add({}, [(_factor_code(node),)]), None
    if node.type == "+":
        return _expand(node.args[0])
    if node.type == "-":
        if node.args[0].type not in ("ZERO", "ONE"):
            raise PatsyError("a minus sign needs terms before it; for a negative write I(-x)", node)
        return {}, node.args[0].type == "ZERO"
    if node.type == "~":
        raise PatsyError("~ can only be used once", node)
    left = _interactable(node.args[0])
    if node.type == "**":
        return _power(left, node.args[1]), None
    right = _interactable(node.args[1])
    if node.type == ":":
        return _add({}, _products(left, right)), None
    if node.type == "*":
        return _add(_add({}, left + right), _products(left, right)), None
    nesting = tuple(code for term in left for code in term)
    return _add(_add({}, left), _products([nesting], right)), None


def _factor_code(node: ParseNode) -> str:
    code = _show_marks(node.token.extra)
    if code.isidentifier():  # Also inf and nan, which patsy takes for numbers.
        return code
    if node.type == "NUMBER":
        raise PatsyError("a number other than 0 and 1 belongs after ** or inside I()", node)
    if len(_split(code, "|")) > 1:
        raise ValueError(
            f"The formula has a bar inside brackets, in {code!r}. There are no random effects: for "
            'a dummy per level write C(g), and for "or" write I(a | b).'
        )
    try:
        ast.parse(code, mode="eval")
    except SyntaxError:
        raise ValueError(
            f"Cannot read {_show_marks(node.token.origin.relevant_code())!r} in the formula. Write "
            'Q("...") round a name with spaces or signs.'
        ) from None
    return code


def _interactable(node: ParseNode) -> list[Factors]:
    terms, intercept = _expand(node)
    if intercept:
        raise PatsyError("the intercept cannot interact with anything", node)
    return list(terms.values())


def _power(base: list[Factors], exponent: ParseNode) -> _Terms:
    text = "" if exponent.args else exponent.token.extra
    if not (text.isdecimal() and int(text)):
        raise PatsyError("** needs a whole number from 1; for a power write I(x**0.5)", exponent)
    terms, highest = _add({}, base), base
    for _ in range(1, min(len(base), int(text))):
        highest = list(_add({}, _products(base, highest)).values())
        _add(terms, highest)
    return terms


def _products(left: list[Factors], right: list[Factors]) -> Iterable[Factors]:
    return (tuple(dict.fromkeys(first + second)) for first in left for second in right)


def _add(terms: _Terms, others: Iterable[Factors]) -> _Terms:
    """Put new terms at the end of ``terms``, and return it."""
    for term in others:
        terms.setdefault(frozenset(term), term)
        if len(terms) > MAX_COLUMNS:
            raise ValueError(
                f"A design may have at most {MAX_COLUMNS:,} columns; this formula has more terms "
                "than that. Leave some out."
            )
    return terms
