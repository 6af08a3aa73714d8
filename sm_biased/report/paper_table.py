"""The table of estimates that goes into a paper."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from ..analysis.inference_tables import inference_table, tidy_table
from ..fit.base import Fit
from ..fit.member import Member
from ..fit.regression import RegressionFit
from ..restrictions.selecting import Terms
from ..utility.checks import check_count, check_level, choose, suggest
from .headings import equal_groups, heading
from .labels import TIMES, readable_factor, readable_names, variables
from .summary import Summary
from .summary.estimates import inference_notes, shown_names
from .summary.model import r_squared
from .table import Number, Table, decimals, paragraphs, significant

# Numbers of these sizes are written without an exponent.
ORDINARY = (1e-7, 1e13)
FIGURES = ("estimate", "std_err", "pvalue")
USUAL_REACH = 2.15  # In standard errors: a tenth more than the normal quantile.
DAGGER = "\N{DAGGER}"


class PaperStyle:
    """Estimates over their standard errors, to so many ``digits``, and a note beneath them."""

    def __init__(self, digits: int, stars: bool | Sequence[float]):
        self.digits = check_count("digits", digits, 1, 17)
        if isinstance(stars, bool):
            stars = (0.1, 0.05, 0.01) if stars else ()
        self.levels = sorted(map(check_level, stars), reverse=True)

    def rows(self, label: str, columns: Iterable[Iterable[float]]) -> list[list[str]]:
        """Two rows, from each column's estimate, standard error and p-value.

        An estimate without a test has no standard error either, or readers would make their own.
        """
        above, below = [label], [""]
        for estimate, error, pvalue in columns:
            stars = "*" * sum(pvalue < level for level in self.levels)
            above.append(Number(self._number(estimate) + stars, estimate))
            below.append("" if math.isnan(pvalue) else Number(f"({self._number(error)})", error))
        return [above, below]

    def _number(self, value: float) -> str:
        return significant(value, self.digits, ORDINARY)

    def table(
        self,
        title: str,
        headings: Sequence[str],
        rows: Sequence[Sequence[str]],
        footer: Sequence[Sequence[str]],
        sentences: Iterable[str],
    ) -> Summary:
        """The whole table. Its note is the ``sentences``, and then the key to any stars."""
        keys = [f"{'*' * count} p < {level:g}" for count, level in enumerate(self.levels, 1)]
        note = filter(None, [" ".join(sentences), ", ".join(keys)])
        table = Table(rows, ["", *headings], style="paper", footer=footer)
        return Summary(title, [table, paragraphs(note)])


def paper_table(
    fit: Fit,
    members: Mapping[str, Member],
    *,
    title: str,
    digits: int,
    terms: Terms | None,
    labels: Mapping[str, str] | None,
    stars: bool | Sequence[float],
    estimators: Terms | None,
) -> Summary:
    """A column for each distinct estimator, under names that a reader can follow."""
    design, style, labels = fit.design, PaperStyle(digits, stars), _checked(labels, fit, members)
    shown = shown_names(fit, terms, readable_names(design.layout, labels), DAGGER)
    headings = {name: labels.get(name, heading(fit, name)) for name in members}
    figures = {}
    for name in members if estimators is None else _chosen(estimators, members):
        found = inference_table(members[name], 0.05)
        figures[name] = np.column_stack([found[key] for key in FIGURES])[list(shown)]
    reach = _reach(fit, members[fit.base_name], list(shown))
    groups = equal_groups(figures) if estimators is None else {name: [] for name in figures}
    members, rows = {name: members[name] for name in groups}, []
    for row, label in enumerate(shown.values()):
        rows += style.rows(label, (figures[name][row] for name in members))
    footer = [[label, *[value] * len(members)] for label, value in _sample(fit, labels)]
    if isinstance(fit, RegressionFit) and fit.base_name in members:
        total, within = r_squared(fit)
        label, value = ("Within R²", within) if fit.stats.effects else ("R²", total)
        footer.append([label, *(decimals(value) if n == fit.base_name else "" for n in members)])
    sentences = list(_note(fit, members, labels, bool(style.levels), reach))
    sentences += [
        " = ".join(headings[name] for name in (*others, first)) + "."
        for first, others in groups.items()
        if others
    ]
    if not design.identified[list(shown)].all():
        sentences.append(f"{DAGGER} Not identified: it is collinear with other terms.")
    return style.table(title, [headings[name] for name in members], rows, footer, sentences)


def _chosen(estimators: Terms, members: Mapping[str, Member]) -> list[str]:
    names = [estimators] if isinstance(estimators, str) else list(estimators)
    if not names:
        raise ValueError("estimators must name at least one estimator; got none.")
    return [choose("estimators", name, members) for name in names]


def _checked(
    labels: Mapping[str, str] | None, fit: Fit, members: Mapping[str, Member]
) -> dict[str, str]:
    layout = fit.design.layout
    factors = [factor for term in layout.formula_terms for factor in term.factors]
    codes = [*factors, *fit.absorbed, layout.endog_name]
    known = [*layout.names, *members, *codes, *variables(codes)]
    for name in labels or ():
        if name not in known:
            raise ValueError(
                f"labels names {name!r}, which is not in this fit. {suggest(name, known)}"
            )
    return {name: str(text) for name, text in (labels or {}).items()}


def _sample(fit: Fit, labels: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The rows that are the same for every estimator."""
    for name in fit.absorbed:
        parts = [name] if name in labels else name.split(":")
        yield f"{TIMES.join(readable_factor(part, labels) for part in parts)} effects", "Yes"
    if nobs := fit.stats.nobs if isinstance(fit, RegressionFit) else fit.design.nobs:
        yield "Observations", Number(f"{nobs:,.0f}", nobs)
    if counts := fit.n_clusters:
        text = TIMES.join(f"{count:,}" for count in counts)
        yield "Clusters", text if len(counts) > 1 else Number(text, counts[0])


def _reach(fit: Fit, base: Member, columns: list[int]) -> str:
    """A sentence for readers who would otherwise take two standard errors for an interval."""
    if not fit.reference_note:
        return ""
    critical = tidy_table(base, 0.05)["critical"][columns]
    critical = critical[np.isfinite(critical)]
    if not np.any(critical > USUAL_REACH):
        return ""
    span = " to ".join(dict.fromkeys(f"{end:.1f}" for end in (critical.min(), critical.max())))
    return f"{fit.design.base.label}'s 95% intervals reach {span} standard errors to each side."


def _note(
    fit: Fit, members: Mapping[str, Member], labels: Mapping[str, str], has_stars: bool, reach: str
) -> Iterator[str]:
    layout, base = fit.design.layout, fit.design.base.label
    response = labels.get(layout.endog_name, layout.endog_name)
    if layout.formula_terms:
        response = readable_factor(layout.endog_name, labels)
    yield f"Dependent variable: {response}."
    kind = "classical" if fit.covariance_label == "nonrobust" else fit.covariance_label
    widened = {name for name, member in members.items() if member.inference.ols is not None}
    aside = f"; those of shrunken estimates include their distance from {base}" if widened else ""
    yield f"Standard errors ({kind}) in parentheses{aside}."
    if reach:
        yield reach
    if (has_stars or reach) and fit.reference_note:
        yield f"Reference for tests: {fit.reference_note}."
    others = {name: member for name, member in members.items() if name not in widened}
    yield from inference_notes(fit, others, labels)
    yield from fit.cautions
