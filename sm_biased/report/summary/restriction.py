"""The restriction as it was asked for, its F-test, and how false the data say it is."""

import math
import textwrap
from collections.abc import Iterator
from contextlib import suppress

from ...analysis.f_tests import FTest
from ...core.hypothesis import Hypothesis
from ...core.noncentral import pvalue_text
from ...fit.base import Fit
from ...fit.member import Member
from ...restrictions.restriction import RestrictionLike
from ...utility.checks import NotApplicable
from ..table import Table, decimals, significant

# Characters for a restriction as it was asked for: three lines.
ROOM = 170
MSE_TESTS = {
    "strong": "for every combination (strong)",
    "first weak": "for standardized slopes (first weak)",
    "second weak": "for prediction (second weak)",
}


def test_rows(fit: Fit, alpha: float, full: bool) -> list[tuple[str, str]]:
    """Labelled lines. In full they also spell the restriction out as it was read."""
    hypothesis = fit.design.hypothesis()
    rows = [("Restriction", asked := _as_asked(fit.design.restriction, hypothesis))]
    if full and (equations := _spelled(hypothesis)) != asked:
        rows.append(("Read as", equations))
    try:
        test = FTest(fit)
        rows.append(("F-test", _f_sentence(test) + _critical(test, fit.alpha)))
    except NotApplicable as error:
        rows.append(("No test", str(error)))
    with suppress(NotApplicable):
        hypothesis.require_measurable(fit.outcome)
        evidence = hypothesis.evidence(fit.outcome)
        lower, upper = (significant(limit, 4) for limit in evidence.interval(alpha))
        is_known = not math.isnan(evidence.estimate)
        estimate = significant(evidence.estimate, 4) if is_known else "no unbiased estimate"
        interval = f"{100 * (1 - alpha):g}% interval {lower} to {upper}"
        convention = ": half of scipy's nc and R's ncp" if full else ""
        rows.append(("Noncentrality", f"{estimate}, {interval} (Judge-Bock{convention})"))
    return rows


def own_test(member: Member) -> str:
    """The test of a rule's restriction, if it is not the one that the summary shows anyway."""
    design = member.fit.design
    hypothesis = design.hypothesis(member.rule.tested_restriction)
    if hypothesis.labels == design.hypothesis().labels:
        return ""
    text = f"Its restriction: {_as_asked(member.rule.tested_restriction, hypothesis)}"
    try:
        return f"{text}; {_f_sentence(FTest(member.fit, hypothesis))}."
    except NotApplicable as error:
        return f"{text}. {error}"


def _spelled(hypothesis: Hypothesis) -> str:
    labels = hypothesis.labels
    return ("; " if any(", " in label for label in labels) else ", ").join(labels)


def _as_asked(given: RestrictionLike, hypothesis: Hypothesis) -> str:
    """The user's own text; or the labels, for a matrix or where they are shorter, as for a lag."""
    text = _spelled(hypothesis)
    parts = given if isinstance(given, list | tuple) else [given]
    if all(isinstance(part, str) for part in parts):
        typed = "; ".join(map(str, parts))
        if "~" in typed or ("=" in typed and len(typed) < len(text)):
            text = typed
    return textwrap.shorten(text, ROOM, placeholder=f" ... ({hypothesis.rank} in all)")


def _f_sentence(test: FTest) -> str:
    return f"{test.reference} = {significant(test.fvalue, 4)}, {pvalue_text(test.pvalue)}"


def _critical(test: FTest, alpha: float) -> str:
    """The critical value, where a table of the F distribution would not give it."""
    if test.reference.kind == "F":
        return ""
    return f"; {100 * alpha:g}% critical value {significant(test.reference.critical(alpha), 4)}"


def mse_tests(fit: Fit) -> Iterator[Table]:
    """The tests that imposing the restriction lowers the mean squared error."""
    base = fit.design.base
    labels = MSE_TESTS if base.is_least_squares else MSE_TESTS | {"second weak": "in total (weak)"}
    with suppress(NotApplicable):
        rows = [
            (labels[name], decimals(limit), decimals(pvalue), "rejected" if no else "not rejected")
            for name, (limit, pvalue, no) in FTest(fit).mse_rows().items()
        ]
        first, level = f"MSE tests: restricting beats {base.label}", f"at {100 * fit.alpha:g}%"
        yield Table(rows, [first, "if noncent. <", "p-value", level])
