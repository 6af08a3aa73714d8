"""Tables as LaTeX that fits the page. Whatever a column is called, its name stays text."""

import re
from collections.abc import Iterator, Sequence

from .table import Number, Table, split_panels

# What the article class holds at this size: characters in a line, and rows in most of a page.
WIDTH, HEIGHT = 81, 40
MIN_LABEL = 10

_GREEK = (
    "αalpha βbeta γgamma δdelta εepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi "
    "ρrho σsigma τtau υupsilon φphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma "
    "ΦPhi ΨPsi ΩOmega ≤leq ≥geq ≠neq ≈approx ∆Delta ×times †dagger"
)
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*`"}  # They would be read as arguments or ligatures.
    | {entry[0]: rf"$\{entry[1:]}$" for entry in _GREEK.split()}
    | {
        "\u2212": "$-$",
        "²": "$^2$",
        "³": "$^3$",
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
    lines = [r"\begin{center}\footnotesize\setlength{\tabcolsep}{3pt}"]
    if title:
        lines.append(rf"\textbf{{{_escape(title)}}}\par\nopagebreak\smallskip")
    pieces = [piece for table in tables for piece in _pieces(table)]
    # A paper's note goes below the closing rule.
    is_paper = pieces[0].style == "paper"
    for piece in pieces:
        is_boxed = piece.style == "paper"
        opens = is_boxed or piece.ruled or bool(piece.title) or piece is pieces[0]
        lines += _tabular(piece, opens, is_boxed if is_paper else piece is pieces[-1])
    return "\n".join([*lines, r"\end{center}"])


def _pieces(table: Table) -> Iterator[Table]:
    """A table too wide or too long for a page, in parts between which a page can break."""
    if table.style in ("pairs", "prose"):
        yield table
        return
    title, count = table.title, len(table.rows)
    for panel in split_panels(_widths(table)[1:], WIDTH - MIN_LABEL):
        header, *rows = ([row[0], *(row[column + 1] for column in panel)] for row in table.data)
        for start in range(0, count, HEIGHT):
            end = min(start + HEIGHT, count)
            footer = rows[count:] if end == count else []
            yield Table(rows[start:end], header, title, table.style, footer=footer)
            title = ""


def _widths(table: Table) -> list[int]:
    def width(cell: str) -> int:  # A power of ten is wider in print than as an e.
        return len(cell) + (isinstance(cell, Number) and "e" in cell)

    return [max(map(width, column)) for column in zip(*table.data)]


def _tabular(table: Table, opens: bool, closes: bool) -> Iterator[str]:
    """The lines of one environment, ruled above if it ``opens`` and below if it ``closes``."""
    columns = _columns(table)
    yield rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{''.join(columns)}@{{}}}}"
    if opens:
        yield r"\toprule"
    if table.title:
        title = rf"\textbf{{{_escape(table.title)}}}"
        # A box of no width, so that the title does not widen the first column.
        box = rf"\makebox[0pt][l]{{\parbox[t]{{\linewidth}}{{{title}\strut}}}}"
        yield rf"\multicolumn{{1}}{{@{{}}l}}{{{box}}} \\"
        yield r"\midrule"
    parts = [[table.header] if table.header else [], table.rows, table.footer]
    for number, rows in enumerate(filter(None, parts)):
        if number:
            yield r"\midrule"
        for row in rows:
            cells = row[1:] if len(columns) < len(row) else row
            yield " & ".join(map(_escape, cells)) + r" \\"
    if closes:
        yield r"\bottomrule"
    yield r"\end{tabular*}\par\smallskip"


def _columns(table: Table) -> list[str]:
    """How each column is set. Prose without labels has only one."""
    label, *widths = _widths(table)
    if table.style == "prose":
        share = min(label / 60, 0.26)
        return [_paragraph(share), _paragraph(0.96 - share)] if label else [_paragraph(1)]
    figures = "c" if table.style == "paper" else "r"
    columns = ["l" if table.is_left_aligned(n) else figures for n in range(len(widths) + 1)]
    if table.style != "pairs" and label > (room := WIDTH - sum(widths) - len(widths)):
        columns[0] = _paragraph(room / WIDTH)
    return columns


def _paragraph(share: float) -> str:
    return rf"p{{{share:.2f}\linewidth}}"


def _escape(cell: str) -> str:
    if isinstance(cell, Number):
        powers = re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", cell.replace(",", "{,}"))
        return "$" + re.sub(r"\*+$", r"{}^{\g<0>}", powers.replace("inf", r"\infty")) + "$"
    # A long name may break after a sign, since it has no spaces at which to do so.
    words = [
        re.split(r"(?<=[_:.(\[])", word) if len(word) > 20 else [word] for word in cell.split()
    ]
    text = " ".join(
        r"\allowbreak{}".join(part.translate(_LATEX) for part in word) for word in words
    )
    return text.replace("--", "-{}-")
