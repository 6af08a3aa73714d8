"""What the summary says of the coefficients in focus."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from ...analysis.risk_tables import focus_risks
from ...core.rule import OLS, Rule
from ...fit.base import Fit
from ...fit.member import Member
from ...rules import Adaptive, Pretest, Restricted, Ridge, Stein
from ...utility.arrays import FloatArray
from ..headings import equal_groups, heading
from ..table import Table, paragraphs, risk_ratio, significant

FEW_FOCUSED = 1  # More coefficients in focus are shown side by side, not one by one.
NO_GAIN = 0.98  # A relative risk above this is not worth announcing.
RISKS = ["risk if no bias", "at worst"]
SUITS: dict[type[Rule], str] = {
    OLS: "want no bias at any price",
    Restricted: "are sure of the restriction",
    Adaptive: "are unsure of the restriction",
    Pretest: "must test, then keep or drop",
    Stein: "care most for the whole fit",
    Ridge: "care most for the whole fit",
}


def focus_finding(fit: Fit, members: Mapping[str, Member]) -> str:
    """Whether an estimator is expected to gain for the focus, and what it could lose."""
    design, risks = fit.design, focus_risks(fit, members)
    base, names = design.base.label, [design.names[column] for column in design.focus]
    focus = names[0] if len(names) == 1 and len(names[0]) < 25 else "the focus"
    gainers = [name for name, risk in risks.items() if risk.estimated < NO_GAIN]
    if not gainers and any(math.isnan(risk.estimated) for risk in risks.values()):
        return f"The data cannot say whether an estimator gains on {base} for {focus}."
    if not gainers:
        return f"At the bias that the data suggest, no estimator gains on {base} for {focus}."
    # The estimated bias is noisy, so weigh the gain against what is lost if it misleads.
    best = min(gainers, key=lambda name: (risks[name].estimated * risks[name].worst, name))
    risk = risks[best]
    worst = "has no bound" if math.isinf(risk.worst) else f"is {risk.worst - 1:.0%} higher"
    return (
        f"At the bias that the data suggest, {heading(fit, best)} cuts {base}'s mean squared error "
        f"for {focus} by {1 - risk.estimated:.0%}. At the worst bias it {worst}."
    )


def focus_tables(
    fit: Fit, members: Mapping[str, Member], shown: dict[int, str], alpha: float, full: bool
) -> Iterator[Table]:
    """A row for each estimator, and whom it suits. Several coefficients get their risk together."""
    design, limits = fit.design, [f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
    risks = {
        name: [risk_ratio(risk.if_true), _worst(risk.worst)]
        for name, risk in focus_risks(fit, members).items()
    }
    note = (
        f"Risk is mean squared error over {design.base.label}'s: if the restriction holds, and at "
        "its worst. Choose your row before you see the estimates."
    )
    is_alone = len(design.focus) == 1
    if not is_alone:
        rows = [[heading(fit, name), *risks[name], _suits(one)] for name, one in members.items()]
        title = f"Focus: {len(design.focus)} coefficients together"
        yield Table(rows, ["", *RISKS, "suits you if you"], title)
        yield paragraphs([note])
    if not (is_alone or full):
        return
    figures = {
        name: np.column_stack([one.estimate.params, *one.inference.interval(alpha)])
        for name, one in members.items()
    }
    for column in design.focus:
        cells = _estimates(fit, {name: table[column] for name, table in figures.items()})
        rows = [[heading(fit, n), *cells[n], *(risks[n] if is_alone else [])] for n in members]
        header = ["", "estimate", *limits, *(RISKS if is_alone else [])]
        yield Table(rows, header, f"Focus: {shown.get(column, design.names[column])}")
    if is_alone:
        yield paragraphs([*_sentences_on_suits(fit, members), note])


def _worst(risk: float) -> str:
    return "no bound" if math.isinf(risk) else risk_ratio(risk)


def _estimates(fit: Fit, figures: Mapping[str, FloatArray]) -> dict[str, list[str]]:
    """Each estimate and its limits, unless they only repeat those of an earlier row."""
    cells = {name: [significant(value, 4) for value in row] for name, row in figures.items()}
    for first, others in equal_groups({name: row[:1] for name, row in figures.items()}).items():
        for name in others:
            limits = ["", ""] if cells[name] == cells[first] else cells[name][1:]
            cells[name] = [f"same as {heading(fit, first)}", *limits]
    return cells


def _suits(member: Member) -> str:
    """A default estimator that does not apply suits nobody."""
    return "-" if member.problem else SUITS.get(type(member.rule), "accept its worst risk")


def _sentences_on_suits(fit: Fit, members: Mapping[str, Member]) -> Iterator[str]:
    suited: dict[str, list[str]] = {}
    for name, member in members.items():
        if not member.problem:
            suited.setdefault(_suits(member), []).append(heading(fit, name))
    for reader, names in suited.items():
        verb = "suits" if len(names) == 1 else "suit"
        end = "; its interval needs it." if reader == SUITS[Restricted] else "."
        yield f"{' and '.join(names)} {verb} you if you {reader}{end}"
