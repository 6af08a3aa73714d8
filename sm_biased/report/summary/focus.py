"""What the summary says of the coefficients in focus."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from ...analysis.risk_tables import focus_risks
from ...fit.base import Fit
from ...fit.member import BaseResults, Member
from ...rules import Adaptive, Pretest, Restricted, Ridge, Stein
from ...utility.checks import listing
from ..headings import equal_groups, heading
from ..table import Table, prose, risk_ratio, significant

FEW_FOCUSED = 1
NO_GAIN = 0.98  # A relative risk above this is not worth announcing.
RISKS = ["risk if no bias", "at worst"]
SUITS = {
    Restricted: "you are sure of the restriction, as its interval is.",
    Adaptive: "you are unsure. Its interval covers at any bias.",
    Pretest: "you must drop the controls or keep them. Mind its worst.",
    Stein: "you care more for the whole fit than for the focus.",
    Ridge: "you care more for the whole fit than for the focus.",
}


def focus_finding(fit: Fit, members: Mapping[str, Member]) -> str:
    """Whether an estimator is expected to gain for the focus, and what it could lose."""
    design, risks = fit.design, focus_risks(fit, members)
    base, names = design.base.label, [design.names[column] for column in design.focus]
    focus = names[0] if len(names) == 1 and len(names[0]) < 25 else "the focus"
    if any(math.isnan(risk.estimated) for risk in risks.values()):
        return f"The data cannot say whether every estimator gains on {base} for {focus}."
    gainers = [name for name, risk in risks.items() if risk.estimated < NO_GAIN]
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
    fit: Fit, members: Mapping[str, Member], shown: dict[int, str], alpha: float
) -> Iterator[Table]:
    """A row for each estimator, and whom it suits. Several coefficients get their risk together."""
    design, risks = fit.design, focus_risks(fit, members)
    header, title = [""], f"Focus: {len(design.focus)} coefficients together"
    cells: dict[str, list[str]] = {name: [] for name in members}
    if len(design.focus) == 1:
        (column,) = design.focus
        header = ["", "estimate", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
        title = f"Focus: {shown.get(column, design.names[column])}"
        cells = _estimates(fit, members, column, alpha)
    rows = [
        [heading(fit, name), *cells[name], risk_ratio(risk.if_true), _worst(risk.worst)]
        for name, risk in risks.items()
    ]
    yield Table(rows, [*header, *RISKS], title)
    meaning = (
        f"is mean squared error over {design.base.label}'s: if the restriction holds, and at its "
        "worst. Choose your row before you see the estimates."
    )
    yield prose([*_suits(fit, members), ("Risk", meaning)])


def _worst(risk: float) -> str:
    return "no bound" if math.isinf(risk) else risk_ratio(risk)


def _estimates(
    fit: Fit, members: Mapping[str, Member], column: int, alpha: float
) -> dict[str, list[str]]:
    """Each estimate and its limits, unless they only repeat those of an earlier row."""
    figures = {
        name: np.array([one.estimate.params, *one.inference.interval(alpha)])[:, column]
        for name, one in members.items()
    }
    cells = {name: [significant(value, 4) for value in row] for name, row in figures.items()}
    for first, others in equal_groups({name: row[:1] for name, row in figures.items()}).items():
        for name in others:
            limits = ["", ""] if cells[name] == cells[first] else cells[name][1:]
            cells[name] = [f"same as {heading(fit, first)}", *limits]
    return cells


def _suits(fit: Fit, members: Mapping[str, Member]) -> Iterator[tuple[str, str]]:
    """A line for each kind of reader. A default estimator that does not apply suits nobody."""
    suited: dict[str, list[str]] = {}
    for name, member in members.items():
        reader = SUITS.get(type(member.rule), "its gain is worth its worst risk to you.")
        if not member.problem:
            reader = "you want no bias at any price." if member.rule.is_base else reader
            suited.setdefault(reader, []).append(heading(fit, name))
    for reader, names in suited.items():
        yield listing(names), f"{'suits' if len(names) == 1 else 'suit'} you if {reader}"


def focus_blocks(results: BaseResults[Fit], shown: dict[int, str], alpha: float) -> Iterator[Table]:
    """`focus_tables` of some results."""
    return focus_tables(results._fit, results._members, shown, alpha)
