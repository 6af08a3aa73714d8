"""The summary of an adaptive estimate, and its table for a paper."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...core.noncentral import pvalue_text
from ...core.reference import ContrastReference
from ...utility.checks import suggest
from ..labels import readable_factor
from ..paper_table import ORDINARY, PaperStyle
from ..table import Number, Table, decimals, numbered_notes, prose, significant
from . import Summary

if TYPE_CHECKING:
    from ...results.adapt import AdaptiveEstimate
    from ...results.adapt_inputs import TwoEstimates

CLASSICAL = ("nonrobust", "unadjusted", "iid")  # As each library calls it.
CORR_SOURCES = {
    "given": "The correlation of the estimates was given.",
    "computed": "The correlation of the estimates comes from both fits' influence functions.",
    "efficient": "The correlation assumes that the restricted estimate is efficient if unbiased.",
}


def adaptive_summary(
    result: AdaptiveEstimate,
    given: TwoEstimates,
    gap_pvalue: float | None,
    title: str,
    alpha: float,
) -> Summary:
    """``gap_pvalue`` tests that there is no bias; it is None if the gap has no sampling error."""
    table = result.tidy(alpha)
    estimates = table[["estimate", "std_err", "lower", "upper"]].map(significant, digits=4)
    risks = table[["risk_unbiased", "worst_risk", "regret"]].map(_ratio)
    tables = [
        _facts(result, given, gap_pvalue is not None),
        Table(
            [[name, *row] for name, row in zip(given.headings, estimates.to_numpy())],
            ["", "estimate", "std err", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"],
            "Estimates",
        ),
    ]
    if given.instruments:
        accepted = _set_text(given.instruments.confidence_set(alpha), 4)
        tables.append(prose([(f"Anderson-Rubin {100 * (1 - alpha):g}%", accepted)]))
    if not given.may_be_weak:
        rows = [[name, *row] for name, row in zip(given.headings, risks.to_numpy())]
        header = ["", "risk if no bias", "worst risk", "worst regret"]
        about = "Mean squared error, over the unrestricted estimate's (risk) or oracle's (regret)"
        tables.append(Table(rows, header, about))
    notes = numbered_notes(_notes(result, given, table, gap_pvalue, alpha))
    return Summary(title, [*tables, notes], findings=[_finding(given, table)])


def _finding(given: TwoEstimates, table: pd.DataFrame) -> str:
    if given.may_be_weak:
        return f"No risks are given. {given.why_no_risks}"
    best, worst = table.loc["adaptive", ["risk_unbiased", "worst_risk"]]
    return (
        f"Adapting cuts the unrestricted estimate's mean squared error by {1 - best:.0%} if the "
        f"restricted one is unbiased, and raises it by at most {worst - 1:.0%} if not."
    )


def _set_text(intervals: Sequence[tuple[float, float]], digits: int) -> str:
    parts = (", ".join(significant(end, digits, ORDINARY) for end in ends) for ends in intervals)
    return " and ".join(f"[{part}]" for part in parts) or "empty: the data reject the instruments"


def _reference(reference: ContrastReference) -> str:
    df = float(reference.df)
    if math.isinf(df):
        return "normal"
    is_textbook = np.all(reference.scales == 1) and df % 1 == 0
    return f"t({df:.0f})" if is_textbook else f"adjusted t({df:.1f})"


def _covariances(given: TwoEstimates) -> str:
    labels = given.unrestricted.cov_label, given.restricted.cov_label
    plain = ("classical" if label in CLASSICAL else label for label in labels if label)
    return " / ".join(dict.fromkeys(plain))


def _ratio(value: float) -> str:
    return Number("inf", value) if math.isinf(value) else decimals(value, 3 if value < 100 else 0)


def _facts(result: AdaptiveEstimate, given: TwoEstimates, has_gap: bool) -> Table:
    def both(field: str) -> str:
        values = (getattr(one, field) for one in (given.unrestricted, given.restricted))
        return " / ".join(dict.fromkeys(str(value) for value in values if value))

    described = [
        ("Coefficient:", both("name")),
        ("Dep. Variable:", both("response")),
        ("No. Observations:", both("nobs")),
        ("Covariance Type:", _covariances(given)),
        ("Reference:", _reference(given.references[0])),
        ("Method:", "optimal" if result.threshold is None else "soft threshold"),
    ]
    first_stage_f = result.first_stage_f
    computed = [
        ("Corr. of Estimates:", decimals(given.corr)),
        ("Gap over its Std. Error (T):", decimals(result.statistic if has_gap else math.nan)),
        ("Corr. of Gap, Unrestricted:", decimals(result.rho)),
        ("Threshold for T:", "" if result.threshold is None else decimals(result.threshold)),
        ("First-Stage F:", "" if first_stage_f is None else decimals(first_stage_f, 2)),
        ("Cap on Risk:", "" if result.max_risk is None else f"{result.max_risk:g}"),
    ]
    left, right = ([pair for pair in side if pair[1]] for side in (described, computed))
    rows = [one + other for one, other in zip_longest(left, right, fillvalue=("", ""))]
    return Table(rows, style="pairs")


def _notes(
    result: AdaptiveEstimate,
    given: TwoEstimates,
    table: pd.DataFrame,
    gap_pvalue: float | None,
    alpha: float,
) -> Iterator[str]:
    if gap_pvalue is None:
        yield "The gap has no sampling error, so the unrestricted estimate is kept."
    else:
        choice = "unrestricted" if gap_pvalue <= alpha else "restricted"
        yield (
            "The gap is restricted less unrestricted. In a test of no bias "
            f"{pvalue_text(gap_pvalue)}, so a {100 * alpha:g}% pre-test takes the {choice} one."
        )
    yield f"{_coverage(given)} Against zero the adaptive one gives {pvalue_text(result.pvalue())}."
    if not given.may_be_weak:
        yield (
            "The oracle is told the size of the bias. Risks take the unrestricted estimate as "
            "unbiased, both as normal, and their covariance as known."
        )
    yield CORR_SOURCES[given.corr_source]
    if given.restricted.std_err > given.unrestricted.std_err:
        yield "The restricted estimate is the less precise. Check the order of the arguments."
    ends = table["estimate"][["unrestricted", "restricted"]]
    slack = 1e-9 * given.unrestricted.std_err
    if not ends.min() - slack <= table["estimate"]["adaptive"] <= ends.max() + slack:
        yield (
            "The adaptive estimate is not between the other two. At this correlation their most "
            "precise combination gives one of them a negative weight."
        )


def _coverage(given: TwoEstimates) -> str:
    text = "The restricted interval covers only if that estimate is unbiased."
    if given.instruments is None:
        if given.may_be_weak:
            return f"{text} All of them take the instruments as strong."
        return f"{text} The others cover at any bias."
    if obstacle := given.instruments.obstacle:
        return f"{text} The others have no bound, because {obstacle}."
    return f"{text} The others also hold the Anderson-Rubin set, and so allow for weak instruments."


def adaptive_table(
    table: pd.DataFrame,
    given: TwoEstimates,
    style: PaperStyle,
    title: str,
    labels: Mapping[str, str] | None,
    alpha: float,
) -> Summary:
    """``table`` has a row, with its p-value, for each estimate but the pre-test."""
    base, other = given.unrestricted, given.restricted
    labels = {name: str(text) for name, text in (labels or {}).items()}
    known = [*table.index, base.name, other.name, base.response]
    for name in labels.keys() - set(known):
        raise ValueError(f"labels names {name!r}, which is not in this fit. {suggest(name, known)}")
    label = labels.get(base.name) or labels.get(other.name)
    label = label or base.readable or base.name or other.name or "Estimate"
    estimates, errors = style.rows(label, table[["estimate", "std_err", "pvalue"]].to_numpy())
    intervals = [_set_text([ends], style.digits) for ends in table[["lower", "upper"]].to_numpy()]
    rows = [estimates, [*errors[:-1], ""], [f"{100 * (1 - alpha):g}% interval", *intervals]]
    footer = []
    if given.instruments:
        footer.append(["First-stage F", decimals(given.instruments.first_stage_f, 1), "", ""])
    if not given.may_be_weak:
        footer.append(["Worst relative MSE", *(decimals(v, 2) for v in table["worst_risk"])])
    if base.nobs and other.nobs:
        counts = [Number(f"{one.nobs:,}", one.nobs or 0) for one in (base, other)]
        footer.append(["Observations", *counts, ""])
    kinds, response = _covariances(given), readable_factor(base.response, labels)
    sentences = [
        f"Dependent variable: {response}." if response else "",
        f"Standard errors{f' ({kinds})' if kinds else ''} in parentheses.",
        "The adaptive estimate is that of Armstrong, Kline and Sun (2025).",
        _coverage(given),
    ]
    usual = [*given.headings[:2], given.headings[-1]]
    headings = [labels.get(name, text) for name, text in zip(table.index, usual)]
    return style.table(title, headings, rows, footer, filter(None, sentences))
