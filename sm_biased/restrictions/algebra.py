"""Arithmetic on the names of coefficients, for as long as it stays linear."""

import math
from typing import TypeAlias

from .vocabulary import Symbol

Token: TypeAlias = Symbol | float | str
# The weight of each name, in the order in which they appear. That of None is the constant.
Linear: TypeAlias = dict[Symbol | None, float]

FUNCTIONS = ("sum", "mean")


def evaluate(tokens: list[Token], names: tuple[str, ...]) -> Linear:
    """The value of an expression such as ``2*(a + b)/3 - mean(C(year))``."""
    parser = _Parser(tokens, names)
    value = parser.sum()
    if parser.next is not None:
        raise ValueError("a bracket is unmatched" if parser.next == ")" else "a sign is missing")
    return value


class _Parser:
    """Each method consumes the longest expression of its kind."""

    def __init__(self, tokens: list[Token], names: tuple[str, ...]):
        self.rest, self.names = tokens[::-1], names

    @property
    def next(self) -> Token | None:
        return self.rest[-1] if self.rest else None

    def sum(self) -> Linear:
        total = self.product()
        while self.next in ("+", "-"):  # The sign is read as that of the next factor.
            for key, weight in self.product().items():
                total[key] = total.get(key, 0.0) + weight
        return total

    def product(self) -> Linear:
        left = self.factor()
        while self.next in ("*", "/"):
            sign, right = self.rest.pop(), self.factor()
            if sign == "/":
                left = _divided(left, right)
            elif _is_number(left):
                left = _scaled(right, left[None])
            elif _is_number(right):
                left = _scaled(left, right[None])
            else:
                raise ValueError("two coefficients are multiplied. An interaction is named a:b")
        return left

    def factor(self) -> Linear:
        if self.next in ("+", "-"):
            sign = -1.0 if self.rest.pop() == "-" else 1.0
            return _scaled(self.factor(), sign)
        base = self.operand()
        if self.next != "**":
            return base
        self.rest.pop()
        exponent = self.factor()
        if not (_is_number(base) and _is_number(exponent)):
            raise ValueError("only numbers have powers. A squared regressor is named I(x**2)")
        return {None: math.pow(base[None], exponent[None])}

    def operand(self) -> Linear:
        token = self.rest.pop() if self.rest else None
        if isinstance(token, float):
            return {None: token}
        if isinstance(token, Symbol):
            return {token: 1.0}
        if token in FUNCTIONS:
            return self.over_columns(self.operand(), average=token == "mean")
        if token != "(":
            raise ValueError("a name or a number is missing")
        inside = self.sum()
        if not self.rest or self.rest.pop() != ")":
            raise ValueError("a bracket is unmatched, or a sign is missing")
        return inside

    def over_columns(self, inside: Linear, average: bool) -> Linear:
        term, *others = inside
        if others or term is None or not term.columns:
            raise ValueError("sum and mean take one term, or a range of its levels")
        weight = inside[term] / len(term.columns) if average else inside[term]
        return {Symbol(self.names[column], (column,)): weight for column in term.columns}


def _is_number(value: Linear) -> bool:
    return list(value) == [None]


def _scaled(value: Linear, multiple: float) -> Linear:
    return {key: weight * multiple for key, weight in value.items()}


def _divided(top: Linear, bottom: Linear) -> Linear:
    if not _is_number(bottom):
        raise ValueError("it divides by a coefficient. To test that a / b is 2, write a = 2*b")
    if not bottom[None]:
        raise ValueError("it divides by zero")
    return {key: weight / bottom[None] for key, weight in top.items()}
