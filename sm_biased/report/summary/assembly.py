"""The summary of a fit: which blocks it has, and in what order."""

from collections.abc import Iterable, Mapping, Sequence

from ...fit.base import Fit
from ...fit.member import Member
from ...fit.regression import RegressionFit
from ...restrictions.selecting import Terms
from ...utility.checks import check_flag, check_level
from ..table import Table, numbered_notes, paragraphs, prose
from . import Summary, collinearity, estimates, gains, model, restriction
from .focus import FEW_FOCUSED, focus_finding, focus_tables

# With more estimators than this, only the full summary says what each one decided.
MAX_DESCRIBED = 8


def summarize(
    fit: Fit,
    members: Mapping[str, Member],
    name: str,
    *,
    yname: str | None,
    xname: Sequence[str] | None,
    title: str | None,
    alpha: float,
    slim: bool,
    full: bool,
    terms: Terms | None,
    remarks: Iterable[str],
) -> Summary:
    """The summary of the estimator ``name``. ``remarks`` are notes from the fit's source."""
    focus, full, alpha = fit.design.focus, check_flag("full", full), check_level(alpha)
    shown = estimates.shown_names(fit, fit.design.names if full and terms is None else terms, xname)
    tables = [model.model_table(fit, yname, brief=bool(focus) and not full)]
    if not focus or len(focus) > FEW_FOCUSED or set(shown) - set(focus):
        tables += estimates.coefficient_tables(fit, members, name, shown, alpha, full)
    if focus:
        finding = focus_finding(fit, members)
        tables += focus_tables(fit, members, shown, alpha, full)
        tables += [estimates.decisions(fit, members, "Estimators")] if full else []
    else:
        is_described = full or len(members) <= MAX_DESCRIBED + 1
        tables += [estimates.decisions(fit, members)] if is_described else []
        finding, risks = gains.expected_gains(fit, members, alpha)
        tables.append(risks)
    if full or not focus:
        tables.append(gains.guarantees(fit, members))

    is_regression = isinstance(fit, RegressionFit)
    diagnosed = fit.design if is_regression and len(fit.design.names) > 1 and not slim else None
    test = [*restriction.test_rows(fit, alpha, full), *model.reference_rows(fit)]
    notes = [*model.notes(fit, full), *remarks]
    if full:
        tables += [prose(test, "Test of the restriction"), *restriction.mse_tests(fit)]
        tables += collinearity.full_tables(diagnosed) if diagnosed else []
        notes += [*estimates.inference_notes(fit, members), gains.meaning(fit)]
        tables.append(numbered_notes(notes))
    else:
        rows = [*test, *(collinearity.brief_rows(diagnosed) if diagnosed else [])]
        if focus:  # Every line counts, so the notes go without a rule of their own.
            rows, notes = [*rows, *(("Note", note) for note in notes)], []
        else:  # Only the errors of the estimator ``name`` are in print.
            notes += estimates.inference_notes(fit, {name: members[name]})
            notes.append(f"{gains.meaning(fit)} summary(full=True) has more.")
        tables += [Table(rows, style="prose", ruled=True), paragraphs(notes, ruled=True)]
    usual = "Biased Regression Results" if is_regression else "Shrinkage Results"
    return Summary(title or usual, tables, [finding, *fit.cautions])
