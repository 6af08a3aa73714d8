"""Coefficients picked by their names, or by the names of their terms."""

from collections.abc import Iterable
from typing import TypeAlias

from ..utility.layout import Layout
from .relations import tokenize
from .vocabulary import Symbol, Vocabulary

Terms: TypeAlias = str | Iterable[str]


def read_names(terms: Terms) -> list[str]:
    """One name or several, as a list."""
    names = list(terms) if isinstance(terms, Iterable) and not isinstance(terms, str) else [terms]
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError(f"Expected the names of coefficients or terms; got {terms!r}.")
    return names


def find_columns(terms: Terms, layout: Layout) -> tuple[int, ...]:
    """Positions of the coefficients named, in the order given and each once."""
    exact = {name: column for column, name in enumerate(layout.names)}
    found = (
        [exact[name]] if name in exact else find_symbol(name, layout).columns
        for name in read_names(terms)
    )
    return tuple(dict.fromkeys(column for columns in found for column in columns))


def find_symbol(name: str, layout: Layout) -> Symbol:
    """The coefficient or term that ``name`` spells."""
    return find_in(Vocabulary(layout), name)


def find_in(vocabulary: Vocabulary, name: str) -> Symbol:
    """`find_symbol`, for looking up many names in one model."""
    if name in vocabulary.symbols:
        return vocabulary.symbols[name]
    tokens = tokenize(name.strip(), vocabulary)
    if len(tokens) != 1 or not isinstance(tokens[0], Symbol):
        raise ValueError(f"Expected the name of one coefficient or term; got {name!r}.")
    return tokens[0]
