"""Tables as HTML, LaTeX and CSV. Whatever a column is called, its name stays text."""

import csv
import html
import io
import re
from collections.abc import Sequence

from .table import Number, Table

_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*`"}  # They would be read as arguments or ligatures.
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
    }
)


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
                style += ";white-space:nowrap" * (table.style != "prose" or column == 0)
                gap = 3 if table.style == "pairs" and column == 2 else 0.8 * bool(column)
                style += f";padding-left:{gap}em"
                cells.append(
                    f'<{tag} style="{style};vertical-align:top">{html.escape(cell)}</{tag}>'
                )
            parts.append(f"<tr>{''.join(cells)}</tr>")
        parts.append("</table>")
    # These classes stop a notebook from reading text between dollar signs as mathematics.
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *parts, "</div>"])


def as_latex(title: str, tables: Sequence[Table]) -> str:
    """``tabular`` environments that fill the line; they need the booktabs package."""
    parts = [r"\begin{center}", r"\small\setlength{\tabcolsep}{3pt}"]
    for table in tables:
        rows = [" & ".join(map(_latex, row)) + r" \\" for row in table.data]
        count = len(table.data[0])
        columns = "".join("l" if table.is_left_aligned(column) else "r" for column in range(count))
        if table.style == "prose":
            label = min(max(len(row[0]) for row in table.rows) / 70, 0.26)
            columns = rf"p{{{label:.2f}\linewidth}}p{{{0.96 - label:.2f}\linewidth}}"
        parts.append(
            rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{columns}@{{}}}}"
        )
        if caption := table.title or (title if table is tables[0] else ""):
            heading = rf"\makebox[0pt][l]{{\textbf{{{_latex(caption)}}}}} \\"
            parts += [r"\toprule", heading, r"\midrule"]
        parts += [rows[0], r"\midrule", *rows[1:]] if table.header else rows
        parts += [r"\bottomrule"] * (table is tables[-1]) + [r"\end{tabular*}\par\smallskip"]
    return "\n".join([*parts, r"\end{center}"])


def _latex(cell: str) -> str:
    if isinstance(cell, Number):
        return (
            "$"
            + re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", cell).replace("inf", r"\infty")
            + "$"
        )
    return " ".join(cell.split()).translate(_LATEX).replace("--", "-{}-")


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
    return "" if cell == "-" else "'" * cell.startswith(("=", "+", "-", "@")) + cell
