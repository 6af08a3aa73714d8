"""Tables as plain text, within 80 columns."""

import textwrap
from collections.abc import Iterator, Sequence

from .table import Table, split_panels

WIDTH = 80
# Labels get at least this much room; a longer one that does not fit takes a line of its own.
MIN_LABEL = 6


def as_text(title: str, tables: Sequence[Table]) -> str:
    """The tables one under another, ruled in statsmodels' manner."""
    lines = [title.center(WIDTH)]
    for table in tables:
        if table.title or table is tables[0]:
            lines.append("=" * WIDTH)
            lines += [*_wrap(table.title), "-" * WIDTH] if table.title else []
        else:
            lines.append("")
        rows = [[" ".join(cell.split()) for cell in row] for row in table.data]
        lines += {"numbers": _numbers, "pairs": _pairs, "prose": _prose}[table.style](rows)
    return "\n".join(line.rstrip() for line in [*lines, "=" * WIDTH])


def _wrap(text: str, first: str = "", rest: str = "") -> list[str]:
    return textwrap.wrap(
        text, WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def _pairs(rows: list[list[str]]) -> Iterator[str]:
    half = WIDTH // 2 - 2
    for row in rows:
        left, right = (f"{row[i]} {row[i + 1].rjust(half - len(row[i]) - 1)}" for i in (0, 2))
        fits = len(left) + len(right) + 4 <= WIDTH
        yield from [f"{left}    {right}"] if fits else [*_wrap(left), right.rjust(WIDTH)]


def _prose(rows: list[list[str]]) -> Iterator[str]:
    indent = min(max(len(label) for label, _ in rows), 22)
    margin = " " * (indent + 2 if indent else 0)
    for label, text in rows:
        if len(label) > indent:
            yield from [*_wrap(label), *_wrap(text, margin, margin)]
        else:
            yield from _wrap(text, label.ljust(len(margin)), margin) or [label]


def _numbers(rows: list[list[str]]) -> Iterator[str]:
    """Columns that do not fit side by side continue in further panels."""
    label_width, *widths = (max(map(len, column)) for column in zip(*rows))
    panels = split_panels(widths, WIDTH - MIN_LABEL)
    for panel in panels:
        figures = sum(widths[column] for column in panel)
        gap = min(max((WIDTH - label_width - figures) // len(panel), 1), 5)
        room = min(WIDTH - figures - gap * len(panel), label_width + 8)
        yield from [""] if panel is not panels[0] else []
        for label, *cells in rows:
            line = "".join(cells[column].rjust(widths[column] + gap) for column in panel)
            spare = room + len(line) - len(line.lstrip()) - 1
            if len(label) > spare:
                yield from _wrap(label)
                label = ""
            yield label + (" " * room + line)[len(label) :]
