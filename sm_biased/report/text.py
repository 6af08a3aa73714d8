"""Tables as plain text, within 80 columns."""

import textwrap
from collections.abc import Iterator, Sequence

from .labels import abbreviated
from .table import Table, split_panels

WIDTH = 80
# The room kept for labels in a table of one panel, and in one of several. A label that does not
# fit takes a line of its own.
MIN_LABEL, PANEL_LABEL = 6, 32


def as_text(title: str, tables: Sequence[Table]) -> str:
    """The tables one under another, ruled in statsmodels' manner."""
    lines = [title.center(WIDTH)]
    for table in tables:
        if table.title or table.ruled or table is tables[0]:
            lines.append("=" * WIDTH)
            lines += [*_wrap(table.title), "-" * WIDTH] if table.title else []
        else:
            lines.append("")
        rows = [[" ".join(cell.split()) for cell in row] for row in table.data]
        if table.style == "numbers":
            lines += _numbers(rows, table.abridged)
        elif table.style == "paper":
            lines += _numbers(_hung(rows), False, len(rows) - len(table.footer))
        else:
            lines += _pairs(rows) if table.style == "pairs" else _prose(rows)
    return "\n".join(line.rstrip() for line in [*lines, "=" * WIDTH])


def fits(table: Table) -> bool:
    """Whether a table of numbers has room for each row on one line."""
    return sum(max(map(len, column)) + 1 for column in zip(*table.data)) <= WIDTH + 1


def _wrap(text: str, first: str = "", rest: str = "") -> list[str]:
    if text and len(first) + len(text) <= WIDTH:  # Most lines fit, and textwrap is slow.
        return [first + text]
    return textwrap.wrap(
        text, WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def _pairs(rows: list[list[str]]) -> Iterator[str]:
    half = WIDTH // 2 - 2
    for row in rows:
        left, right = (f"{row[i]} {row[i + 1].rjust(half - len(row[i]) - 1)}" for i in (0, 2))
        is_short = len(left) + len(right) + 4 <= WIDTH
        yield from [f"{left}    {right}"] if is_short else [*_wrap(left), right.rjust(WIDTH)]


def _prose(rows: list[list[str]]) -> Iterator[str]:
    indent = min(max(len(label) for label, _ in rows), 24)
    margin = " " * (indent + 2 if indent else 0)
    for label, text in rows:
        if len(label) > indent:
            yield from [*_wrap(label), *_wrap(text, margin, margin)]
        else:
            yield from _wrap(text, label.ljust(len(margin)), margin) or [label]


def _hung(rows: list[list[str]]) -> list[list[str]]:
    """Cells padded so that their last digits line up, and stars and brackets hang to the right."""

    def tail(cell: str) -> int:
        return len(cell) - len(cell.rstrip("*)"))

    longest = [max(map(tail, column)) for column in zip(*rows)]
    return [
        [label, *(cell + " " * (most - tail(cell)) for cell, most in zip(cells, longest[1:]))]
        for label, *cells in rows
    ]


def _numbers(rows: list[list[str]], abridged: bool, footer: int | None = None) -> Iterator[str]:
    """Columns that do not fit side by side continue in further panels.

    ``footer`` is the number of a row to draw a line above.
    """
    label_width, *widths = (max(map(len, column)) for column in zip(*rows))
    panels = split_panels(widths, WIDTH - MIN_LABEL)
    if len(panels) > 1:
        panels = split_panels(widths, WIDTH - min(label_width, PANEL_LABEL))
    labels = [row[0] for row in rows]
    if abridged:
        widest = max(sum(widths[column] + 1 for column in panel) for panel in panels)
        labels = abbreviated(labels, WIDTH - widest)
        label_width = max(map(len, labels))
    for panel in panels:
        figures = sum(widths[column] for column in panel)
        gap = min(max((WIDTH - label_width - figures) // len(panel), 1), 5)
        room = min(WIDTH - figures - gap * len(panel), label_width + 8)
        yield from [""] if panel is not panels[0] else []
        for row, (label, (_, *cells)) in enumerate(zip(labels, rows)):
            if row == footer:
                yield "-" * (room + figures + gap * len(panel))
            line = "".join(cells[column].rjust(widths[column] + gap) for column in panel)
            spare = room + len(line) - len(line.lstrip()) - 1
            if len(label) > spare:
                yield from _wrap(label)
                label = ""
            yield label + (" " * room + line)[len(label) :]
