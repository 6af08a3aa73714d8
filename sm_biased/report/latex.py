"""Tables as LaTeX that fits the page. Whatever a column is called, its name stays text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .table import Number, Table, split_panels

# What the article class holds at this size: characters in a line, and rows in most of a page.
WIDTH, HEIGHT = 81, 40
MIN_LABEL = 10

_GREEK = (
    "αalpha βbeta γgamma δdelta εepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi "
    "ρrho σsigma τtau υupsilon φphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma "
    "ΦPhi ΨPsi ΩOmega ≤leq ≥geq ≠neq ≈approx ∆Delta"
)
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*`"}  # They would be read as arguments or ligatures.
    | {entry[0]: rf"$\{entry[1:]}$" for entry in _GREEK.split()}
    | {
        "\u2212": "$-$",
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
    }
)


def as_latex(title: str, tables: Sequence[Table]) -> str:
    """``tabular*`` environments that fill the line; they need the booktabs package."""
    titled = [replace(tables[0], title=tables[0].title or title), *tables[1:]]
    pieces = [piece for table in titled for piece in _pieces(table)]
    body = [_tabular(piece, piece is pieces[-1]) for piece in pieces]
    return "\n".join(
        [r"\begin{center}\footnotesize\setlength{\tabcolsep}{3pt}", *body, r"\end{center}"]
    )


def _pieces(table: Table) -> Iterator[Table]:
    """A table too wide or too long for a page, in parts between which a page can break."""
    if table.style != "numbers":
        yield table
        return
    title, (_, *widths) = table.title, _widths(table)
    for panel in split_panels(widths, WIDTH - MIN_LABEL):
        header, *rows = ([row[0], *(row[column + 1] for column in panel)] for row in table.data)
        for start in range(0, len(rows), HEIGHT):
            yield Table(rows[start : start + HEIGHT], header, title)
            title = ""


def _widths(table: Table) -> list[int]:
    def width(cell: str) -> int:  # A power of ten is wider in print than as an e.
        return len(cell) + (isinstance(cell, Number) and "e" in cell)

    return [max(map(width, column)) for column in zip(*table.data)]


def _tabular(table: Table, is_last: bool) -> str:
    label, *widths = _widths(table)
    columns = "".join("l" if table.is_left_aligned(n) else "r" for n in range(len(widths) + 1))
    if table.style == "prose":
        share = min(label / 60, 0.26)
        columns = _paragraph(share) + _paragraph(0.96 - share)
    elif table.style == "numbers" and label > (room := WIDTH - sum(widths) - len(widths)):
        columns = _paragraph(room / WIDTH) + columns[1:]
    rows = [" & ".join(map(_escape, row)) + r" \\" for row in table.data]
    lines = [rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{columns}@{{}}}}"]
    if table.title:
        heading = rf"\makebox[0pt][l]{{\textbf{{{_escape(table.title)}}}}} \\"
        lines += [r"\toprule", heading, r"\midrule"]
    lines += [rows[0], r"\midrule", *rows[1:]] if table.header else rows
    return "\n".join([*lines, *[r"\bottomrule"] * is_last, r"\end{tabular*}\par\smallskip"])


def _paragraph(share: float) -> str:
    return rf"p{{{share:.2f}\linewidth}}"


def _escape(cell: str) -> str:
    if isinstance(cell, Number):
        powers = re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", cell)
        return "$" + re.sub(r"\*+$", r"{}^{\g<0>}", powers.replace("inf", r"\infty")) + "$"
    # A long name may break after a sign, since it has no spaces at which to do so.
    words = [
        re.split(r"(?<=[_:.(\[])", word) if len(word) > 20 else [word] for word in cell.split()
    ]
    text = " ".join(
        r"\allowbreak{}".join(part.translate(_LATEX) for part in word) for word in words
    )
    return text.replace("--", "-{}-")
