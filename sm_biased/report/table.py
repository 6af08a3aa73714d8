"""Tables of text and numbers, independent of the format in which they are written."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


class Number(str):
    """A number as printed, which remembers its ``value`` for CSV and is never escaped."""

    value: float

    def __new__(cls, text: str, value: float) -> "Number":
        number = super().__new__(cls, text)
        number.value = float(value)
        return number

    def __getnewargs__(self) -> tuple[str, float]:  # type: ignore[override]
        return str(self), self.value


def significant(value: float, digits: int = 5, plain: tuple[float, float] = (1e-3, 1e9)) -> str:
    """About ``digits`` significant digits, with an exponent only outside the ``plain`` sizes."""
    if math.isnan(value):
        return "-"
    size = abs(float(f"{value:.{digits - 1}e}"))
    if size in (0, math.inf):
        return Number(f"{value + 0.0:g}", value)
    if not plain[0] <= size < plain[1]:
        return Number(f"{value:.{min(digits - 1, 3)}e}", value)
    return Number(f"{value:.{max(digits - 1 - math.floor(math.log10(size)), 0)}f}", value)


def decimals(value: float, places: int = 3) -> str:
    """A fixed number of decimal places."""
    return "-" if math.isnan(value) else Number(f"{value:.{places}f}", value)


def risk_ratio(risk: float) -> str:
    """A relative risk, to two decimals unless it is huge."""
    return significant(risk, 3) if risk >= 1000 else decimals(abs(risk), 2)


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of cells under an optional ``title`` and ``header``.

    ``style`` is ``"numbers"`` (a label, then right-aligned columns), ``"paper"`` (the same, set as
    in a journal, with a ``footer`` of further rows), ``"pairs"`` (label and value, twice a row) or
    ``"prose"`` (a label, then a paragraph). A table without a title continues the one before it,
    unless it is ``ruled`` off. In plain text an ``abridged`` table may shorten its labels, to keep
    each row to one line.
    """

    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()
    title: str = ""
    style: str = "numbers"
    ruled: bool = False
    abridged: bool = False
    footer: Sequence[Sequence[str]] = ()

    @property
    def data(self) -> list[list[str]]:
        """Header and rows, as in a statsmodels ``SimpleTable``."""
        return [list(row) for row in (self.header, *self.rows, *self.footer) if row]

    def is_left_aligned(self, column: int) -> bool:
        """Whether a column holds words rather than figures."""
        return column == 0 or self.style == "prose" or (self.style == "pairs" and column == 2)


def prose(rows: Sequence[tuple[str, str]], title: str = "") -> Table:
    """A table of labelled paragraphs."""
    return Table(rows, title=title, style="prose")


def paragraphs(texts: Iterable[str], ruled: bool = False) -> Table:
    """A table of paragraphs without labels."""
    return Table([("", text) for text in texts], style="prose", ruled=ruled)


def numbered_notes(notes: Iterable[str]) -> Table:
    """The notes at the foot of a summary."""
    return prose([(f"[{number}]", note) for number, note in enumerate(notes, 1)], "Notes")


def split_panels(widths: Sequence[int], room: int) -> list[list[int]]:
    """Positions of columns of these widths, in groups that each fit into ``room`` characters."""
    panels: list[list[int]] = [[]]
    for column, width in enumerate(widths):
        if panels[-1] and sum(widths[c] + 1 for c in panels[-1]) + width >= room:
            panels.append([])
        panels[-1].append(column)
    return panels
