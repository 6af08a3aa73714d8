"""Tables as HTML and CSV. Whatever a column is called, its name stays text."""

import csv
import html
import io
from collections.abc import Sequence

from .table import Number, Table


def as_html(title: str, tables: Sequence[Table]) -> str:
    """One ``<table>`` for each table, in statsmodels' ``simpletable`` class."""
    parts = []
    for table in tables:
        caption = table.title or (title if table is tables[0] else "")
        parts.append('<table class="simpletable" style="width:50em;margin:0 0 .9em">')
        if caption:
            style = "caption-side:top;text-align:left;font-weight:bold;border-bottom:1px solid"
            parts.append(f'<caption style="{style}">{html.escape(caption)}</caption>')
        for position, row in enumerate(table.data):
            cells = []
            for column, cell in enumerate(row):
                tag = "th" if position == 0 and table.header else "td"
                style = "text-align:" + ("left" if table.is_left_aligned(column) else "right")
                if table.footer and position == len(table.rows) + 1:
                    style += ";border-top:1px solid"
                if table.style != "prose" or column == 0:
                    style += ";white-space:nowrap"
                gap = 3 if table.style == "pairs" and column == 2 else 0.8
                style += f";padding-left:{gap if column else 0}em"
                cells.append(
                    f'<{tag} style="{style};vertical-align:top">{html.escape(cell)}</{tag}>'
                )
            parts.append(f"<tr>{''.join(cells)}</tr>")
        parts.append("</table>")
    # These classes stop a notebook from reading text between dollar signs as mathematics.
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *parts, "</div>"])


def as_csv(title: str, tables: Sequence[Table]) -> str:
    """Numbers at full precision; text that a spreadsheet would run as a formula is quoted."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow([_csv(title)])
    for table in tables:
        writer.writerows([[], [_csv(table.title)]] if table.title else [[]])
        writer.writerows([map(_csv, row) for row in table.data])
    return buffer.getvalue()


def _csv(cell: str) -> str:
    if isinstance(cell, Number):
        return repr(cell.value).removesuffix(".0")
    cell = " ".join(cell.split())
    if cell == "-":
        return ""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell
