"""The printable object that ``summary()`` returns."""

from collections.abc import Sequence
from dataclasses import replace

from statsmodels.iolib import summary

from .. import latex, markup, text
from ..table import Table


class SummaryTable(Table):
    """One of a summary's ``tables``, with the writers of a statsmodels ``SimpleTable``."""

    def as_text(self) -> str:
        return text.as_text("", [self]).lstrip("\n")

    def as_html(self) -> str:
        return markup.as_html("", [self])

    def as_latex_tabular(self) -> str:
        return latex.as_latex("", [self])

    def as_csv(self) -> str:
        return markup.as_csv("", [replace(self, title="")]).split("\n", 2)[2]

    __str__, _repr_html_ = as_text, as_html


class Summary(summary.Summary):
    """A statsmodels ``Summary`` whose text, HTML, LaTeX and CSV forms escape every name."""

    def __init__(self, title: str, tables: Sequence[Table]):
        super().__init__()
        self.title, self.tables = title, [SummaryTable(**vars(one)) for one in tables if one.rows]

    def add_extra_txt(self, etext: Sequence[str]) -> None:
        """Append lines of your own."""
        self.tables.append(SummaryTable([("", line) for line in etext], style="prose"))

    def as_text(self) -> str:
        """Plain text within 80 columns."""
        return text.as_text(self.title, self.tables)

    def as_html(self) -> str:
        """HTML tables, as a notebook shows them."""
        return markup.as_html(self.title, self.tables)

    def as_latex(self) -> str:
        """LaTeX tables, which need ``\\usepackage{booktabs}``."""
        return latex.as_latex(self.title, self.tables)

    def as_csv(self) -> str:
        """CSV, with numbers at full precision."""
        return markup.as_csv(self.title, self.tables)

    def __repr__(self) -> str:
        return self.as_text()
