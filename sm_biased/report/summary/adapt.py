"""What the summary of an adaptive estimate says."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import zip_longest
from typing import TYPE_CHECKING

import pandas as pd

from ...core.noncentral import pvalue_text
from ..table import Number, Table, decimals, numbered_notes, significant
from . import Summary

if TYPE_CHECKING:
    from ...results.adapt import AdaptiveEstimate
    from ...results.adapt_inputs import TwoEstimates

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
    return Summary(
        title,
        [
            _facts(result, given, gap_pvalue is not None),
            Table(
                [[name, *row] for name, row in zip(given.headings, estimates.to_numpy())],
                ["", "estimate", "std err", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"],
                "Estimates",
            ),
            Table(
                [[name, *row] for name, row in zip(given.headings, risks.to_numpy())],
                ["", "risk if no bias", "worst risk", "worst regret"],
                "Mean squared error, over the unrestricted estimate's (risk) or oracle's (regret)",
            ),
            numbered_notes(_notes(result, given, table, gap_pvalue, alpha)),
        ],
    )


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
        ("Covariance Type:", both("cov_label")),
        ("Reference:", "normal" if math.isinf(given.df) else f"t({given.df:g})"),
        ("Method:", "optimal" if result.threshold is None else "soft threshold"),
    ]
    computed = [
        ("Corr. of Estimates:", decimals(given.corr)),
        ("Gap over its Std. Error (T):", decimals(result.statistic if has_gap else math.nan)),
        ("Corr. of Gap, Unrestricted:", decimals(result.rho)),
        ("Threshold for T:", "" if result.threshold is None else decimals(result.threshold)),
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
    yield (
        "The adaptive interval covers whatever the bias; against zero it gives "
        f"{pvalue_text(result.pvalue())}. The restricted interval covers only if there is no bias."
    )
    yield (
        "The oracle is told the size of the bias. Adapting keeps regret low, but is not always "
        "better than the unrestricted estimate. All figures take that estimate to be unbiased and "
        "normal, and risks take the covariance as known."
    )
    if given.unrestricted.label in ("2SLS", "LIML", "GMM"):
        yield "Weak instruments would make it neither unbiased nor normal."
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
