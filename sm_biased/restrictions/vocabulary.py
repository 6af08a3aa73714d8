"""The names by which a restriction may call a model's coefficients and terms."""

import itertools
import re
from collections import defaultdict
from dataclasses import dataclass

from ..utility.checks import listing, suggest
from ..utility.layout import Layout, Term

_NUMBER = re.compile(r"(?:(?<!\d)-)?\d+(?:\.\d+)?")  # The dash in 2000-01 is no minus.
_VISIBLE = re.compile(r"\S")
_RANGE = re.compile(r"([^\[\]]+)\[([^\[\]:]*):([^\[\]:]*)\]")


@dataclass(frozen=True)
class Symbol:
    """A coefficient or a whole term, under its proper name."""

    name: str
    columns: tuple[int, ...]


class Vocabulary:
    """Finds a layout's names in text, whatever their spacing and quotes."""

    def __init__(self, layout: Layout):
        self.layout, self.symbols = layout, _spellings(layout)
        self._squeezed: dict[str, list[str]] = defaultdict(list)
        for name in filter(str.strip, self.symbols):
            self._squeezed[_squeeze(name)].append(name)
        self._lengths = sorted(set(map(len, self._squeezed)), reverse=True)

    def match(self, text: str, position: int) -> tuple[str, int] | None:
        """The longest name that starts at ``position``, and where it ends."""
        ahead = itertools.islice(_VISIBLE.finditer(text, position), max(self._lengths, default=0))
        squeezed = _squeeze("".join(letter[0] for letter in ahead))
        for length in self._lengths:
            found = {
                name: match
                for name in self._squeezed.get(squeezed[:length], ())
                if (match := re.compile(_pattern(name.strip())).match(text, position))
            }
            if not found:
                continue
            # Levels may differ only in their spaces or quotes, so the exact spelling comes first.
            names = [name for name in found if found[name][0].strip() == name] or list(found)
            if len({self.symbols[name] for name in names}) > 1:
                raise ValueError(
                    f"{found[names[0]][0]!r} in {text!r} could be any of "
                    f"{listing(map(repr, names))}. Spell one exactly."
                )
            return names[0], found[names[0]].end()
        return None

    def match_range(self, text: str, position: int) -> tuple[Symbol, int] | None:
        """A term's levels from one to another, both included, as in ``C(t)[-4:-2]``."""
        found = _RANGE.match(text, position)
        if not found or _squeeze(found[0]) in self._squeezed:
            return None
        symbols = [self.symbols[name] for name in self._squeezed.get(_squeeze(found[1]), ())]
        term = next((t for t in self.layout.terms for s in symbols if t.name == s.name), None)
        if term is None or not (levels := column_levels(term, self.layout)):
            return None
        low, high = (end.strip().strip("'\"") for end in found.groups()[1:])
        try:
            limits = float(low or "-inf"), float(high or "inf")
            picked = [limits[0] <= float(level) <= limits[1] for level in levels]
        except ValueError:  # Levels of text are in the factor's own order.
            order = list(term.levels or levels)
            if unknown := [end for end in (low, high) if end and end not in order]:
                raise ValueError(
                    f"{term.name} has no level {unknown[0]!r}. {suggest(unknown[0], order)}"
                ) from None
            _require_numbers_in_order(term.name, order)
            span = order[order.index(low) if low else 0 : order.index(high) + 1 if high else None]
            picked = [level in span for level in levels]
        if not any(picked):
            raise ValueError(f"{found[0]} covers none of the levels {listing(levels)}.")
        columns = tuple(itertools.compress(term.columns, picked))
        return Symbol(f"{term.name}[{low}:{high}]", columns), found.end()


def _require_numbers_in_order(name: str, levels: list[str]) -> None:
    """Refuse text that was sorted as "lag1", "lag10", "lag2": a range of it would mislead."""
    by_stem = defaultdict(list)
    for level in levels:
        by_stem[_NUMBER.sub("", level)].append([*map(float, _NUMBER.findall(level))])
    for numbers in by_stem.values():
        if numbers not in (sorted(numbers), sorted(numbers, reverse=True)):
            raise ValueError(
                f"The levels of {name} are text, in the order {listing(levels)}, so a range would "
                "not follow their numbers. Make them numbers, or an ordered pd.Categorical."
            )


def column_levels(term: Term, layout: Layout) -> list[str]:
    """The level that each column of a term stands for, if just one of its factors varies so."""
    names = [layout.names[column] for column in term.columns]
    for factor in term.categorical:
        # patsy writes g[T.a] or g[a], and pyfixest g::a.
        pattern = re.compile(rf"{re.escape(factor)}(?:\[(?:T\.)?(.*?)\]|::([^:]*))(?::|$)")
        levels = [match[1] or match[2] or "" for name in names if (match := pattern.search(name))]
        if len(set(levels)) == len(names) and set(levels) <= set(term.levels or levels):
            return levels
    return []


def _spellings(layout: Layout) -> dict[str, Symbol]:
    """Every accepted spelling. An alias gives way to a proper name."""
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
        for name in (layout.names[column] for column in term.columns if term.flags):
            parts = [f"{part}[T.True]" if part in term.flags else part for part in name.split(":")]
            aliases[":".join(parts)] = proper[name]  # As statsmodels names it.
    taken = set(map(_squeeze, proper))
    return {name: one for name, one in aliases.items() if _squeeze(name) not in taken} | proper


def _squeeze(text: str) -> str:
    """The text without spaces, and with one kind of quote."""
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
            piece = r"\s*:\s*" if token == ":" else rf"\s*{piece}"
        pieces.append(piece)
        depth -= token in ")]" and depth > 0
    return "".join(pieces) + (r"(?![\w.(\[])" if re.search(r"\w$", name) else r"(?!\[)")
