"""The printable object that ``summary()`` returns."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from statsmodels.iolib import summary

from .. import latex, markup, text
from ..table import Table, paragraphs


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
    """A statsmodels ``Summary`` whose text, HTML, LaTeX and CSV forms escape every name.

    ``findings`` are the sentences that it prints before its ``tables``.
    """

    def __init__(self, title: str, tables: Sequence[Table], findings: Iterable[str] = ()):
        super().__init__()
        self.title, self.tables = title, [SummaryTable(**vars(one)) for one in tables if one.rows]
        self.findings = list(filter(None, findings))

    @property
    def _printed(self) -> Sequence[Table]:
        if not self.findings:
            return self.tables
        first, *others = self.tables
        return [paragraphs(self.findings), replace(first, ruled=True), *others]

    def add_extra_txt(self, etext: Sequence[str]) -> None:
        """Append lines of your own."""
        self.tables.append(SummaryTable(**vars(paragraphs(etext))))

    def as_text(self) -> str:
        """Plain text within 80 columns."""
        return text.as_text(self.title, self._printed)

    def as_html(self) -> str:
        """HTML tables, as a notebook shows them."""
        return markup.as_html(self.title, self._printed)

    def as_latex(self) -> str:
        """LaTeX tables, which need ``\\usepackage{booktabs}``."""
        return latex.as_latex(self.title, self._printed)

    def as_csv(self) -> str:
        """CSV, with numbers at full precision."""
        return markup.as_csv(self.title, self._printed)

    def __repr__(self) -> str:
        return self.as_text()
