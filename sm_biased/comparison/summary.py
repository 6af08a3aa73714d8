"""What the summary says, block by block."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..core.checks import NotApplicable, check_count, listing
from ..core.inference import CAUTIOUS_NOTE, OLS_NOTE
from ..core.noncentral import pvalue_text
from ..diagnostics import INDEX_LIMIT, Collinearity
from ..report.summary import Summary
from ..report.table import Number, Table, decimals, significant
from .fit import Fit, Member, singularity_note
from .hypothesis import HypothesisTest
from .prediction import inference_table
from .risk import summary_risk

if TYPE_CHECKING:
    from .results import Results

HEADINGS = {
    "ols": "OLS",
    "stein": "Stein",
    "pretest": "Pre-test",
    "ridge": "Ridge",
    "restricted": "Restricted",
}
MSE_TESTS = {
    "strong": "for every combination (strong)",
    "first weak": "for standardized slopes (first weak)",
    "second weak": "for prediction (second weak)",
}
INDEXES_SHOWN = 5


def heading(name: str) -> str:
    """An estimator's name in print."""
    return HEADINGS.get(name, name)


def full_summary(results: Results, title: str | None, alpha: float) -> Summary:
    """All the blocks."""
    fit, members = results._fit, results._members
    others = {name: member for name, member in members.items() if name != "ols"}
    return Summary(
        title or "Biased Regression Results",
        [
            _model(results),
            *_coefficients(results, alpha),
            _estimators(others),
            *_risk(results, alpha),
            *_hypothesis(results, alpha),
            *_collinearity(fit, results.collinearity),
            _prose([(f"[{n}]", text) for n, text in enumerate(_notes(results), 1)], "Notes"),
        ],
    )


def paper_table(results: Results, title: str, digits: int) -> Summary:
    """Coefficients over standard errors."""
    fit, members, digits = results._fit, results._members, check_count("digits", digits, 1, 17)
    tables = [inference_table(member, 0.05) for member in members.values()]
    rows = []
    for row, name in enumerate(_marked_names(fit)):
        errors = [table["std_err"][row] for table in tables]
        rows.append([name, *(significant(table["estimate"][row], digits) for table in tables)])
        rows.append(
            ["", *(Number(f"({significant(e, digits)})", e) if e > 0 else "" for e in errors)]
        )
    notes = [
        f"Dependent variable: {fit.stats.layout.endog_name}. {fit.design.nobs} observations. "
        f"Standard errors ({fit.covariance.label}) in parentheses.",
        *([f"* {singularity_note(fit.design)}"] if not fit.design.identified.all() else []),
        *_inference_notes(members),
    ]
    table = Table(rows, ["", *map(heading, members)])
    return Summary(title, [table, _prose([("", note) for note in notes])])


def _prose(rows: list[tuple[str, str]], title: str = "") -> Table:
    return Table(rows, title=title, style="prose")


def _marked_names(fit: Fit) -> list[str]:
    return [
        name + " *" * (not known) for name, known in zip(fit.design.names, fit.design.identified)
    ]


def _model(results: Results) -> Table:
    fit, ols = results._fit, results.ols
    design = fit.design
    left = [
        ("Dep. Variable:", design.layout.endog_name),
        ("No. Observations:", decimals(design.nobs, 0)),
        ("Rows Dropped:", decimals(fit.stats.dropped, 0)),
        ("Df Residuals:", decimals(design.df_resid, 0)),
        ("Df Model:", decimals(design.n_slopes, 0)),
    ]
    adjusted = ols.rsquared_adj if design.df_resid else math.nan
    right = [
        (
            f"R-squared (OLS{'' if design.has_constant else ', uncentered'}):",
            decimals(ols.rsquared),
        ),
        ("Adj. R-squared:", decimals(adjusted)),
        ("Residual Std. Error:", significant(math.sqrt(ols.scale))),
        ("Durbin-Watson:", decimals(fit.durbin_watson)),
        ("Covariance Type:", fit.covariance.label),
    ]
    return Table([one + other for one, other in zip(left, right)], style="pairs")


def _coefficients(results: Results, alpha: float) -> Iterator[Table]:
    fit, members = results._fit, results._members
    names, letter = _marked_names(fit), "t" if fit.covariance.use_t else "z"
    ols = inference_table(members["ols"], alpha)
    columns = [
        [significant(value) for value in ols["estimate"]],
        [significant(value, 4) for value in ols["std_err"]],
        [decimals(value) for value in ols["pvalue"]],
        *([significant(value) for value in m.estimate.params] for m in list(members.values())[1:]),
    ]
    header = ["", "OLS", "std err", f"P>|{letter}|", *map(heading, list(members)[1:])]
    yield Table(list(zip(names, *columns)), header, "Coefficients (std err and p-value are OLS's)")
    if results.name != "ols":
        own = inference_table(members[results.name], alpha)
        fixed = own["std_err"] == 0
        columns = [
            [significant(value) for value in own["estimate"]],
            ["fixed" if f else significant(value, 4) for f, value in zip(fixed, own["std_err"])],
            [decimals(value) for value in own["pvalue"]],
            *([significant(value) for value in own[limit]] for limit in ("lower", "upper")),
        ]
        header = ["", "coef", "std err", f"P>|{letter}|", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
        yield Table(list(zip(names, *columns)), header, f"Inference for {heading(results.name)}")


def _estimators(members: dict[str, Member]) -> Table:
    rows = []
    for name, member in members.items():
        sentences = [member.description, _own_test(member)]
        sentences += [] if member.problem else [member.guarantee.text]
        rows += [(heading(name) * (not n), text) for n, text in enumerate(filter(None, sentences))]
    return _prose(rows, "Estimators")


def _risk(results: Results, alpha: float) -> Iterator[Table]:
    found = summary_risk(results._fit, results._members, alpha)
    if not found:
        return
    risks, shown = found.values(), results._fit.design.hypothesis().labels
    own = [
        "Noncentrality of its restriction",
        *(significant(r.test.noncentrality, 4) for r in risks),
    ]
    yield Table(
        [
            *([own] if any(risk.test.restrictions != shown for risk in risks) else []),
            ["At the estimated noncentrality", *(_ratio(risk.at_estimate) for risk in risks)],
            [f"At its upper {100 * (1 - alpha):g}% limit", *(_ratio(r.at_upper) for r in risks)],
            ["Method", *("simulated" if risk.simulated else "exact" for risk in risks)],
        ],
        ["", *map(heading, found)],
        "Did shrinking help? Prediction risk relative to OLS (below 1 is a gain)",
    )


def _ratio(risk: float) -> str:
    return decimals(risk, 2) if risk < 1000 else significant(risk, 3)


def _own_test(member: Member) -> str:
    """The test of a rule's restriction, if it is not the one that the summary shows anyway."""
    design, restriction = member.fit.design, member.rule.tested_restriction
    labels = design.hypothesis(restriction).labels
    if labels == design.hypothesis().labels:
        return ""
    text = f"Its restriction: {listing(labels)}"
    try:
        test = HypothesisTest(member.fit, design.hypothesis(restriction))
    except NotApplicable as error:
        return f"{text}. {error}"
    return f"{text}; {_f_sentence(test)}."


def _f_sentence(test: HypothesisTest) -> str:
    pvalue = pvalue_text(test.pvalue)
    return f"F({test.df_num}, {test.df_denom:.0f}) = {significant(test.fvalue, 4)}, {pvalue}"


def _hypothesis(results: Results, alpha: float) -> Iterator[Table]:
    fit, title = results._fit, "Test of the restriction"
    rows = [("Restriction", listing(fit.design.hypothesis().labels, 40))]
    try:
        test = results.hypothesis
    except NotApplicable as error:
        yield _prose([*rows, ("No test", str(error))], title)
        return
    lower, upper = (significant(limit, 4) for limit in test.noncentrality_interval(alpha))
    estimate = (
        "no unbiased estimate"
        if math.isnan(test.noncentrality)
        else significant(test.noncentrality, 4)
    )
    rows += [
        ("F-test", _f_sentence(test)),
        ("Noncentrality", f"{estimate}, {100 * (1 - alpha):g}% interval {lower} to {upper}"),
        ("", "(Judge-Bock convention: half of scipy's nc and R's ncp)"),
    ]
    yield _prose(rows, title)
    yield Table(
        [
            (
                MSE_TESTS[name],
                decimals(limit),
                decimals(pvalue),
                "rejected" if no else "not rejected",
            )
            for name, (limit, pvalue, no) in test.mse_rows().items()
        ],
        [
            "MSE tests: restricting beats OLS",
            "if noncent. <",
            "p-value",
            f"at {100 * fit.alpha:g}%",
        ],
    )


def _collinearity(fit: Fit, found: Collinearity) -> Iterator[Table]:
    if len(fit.design.names) < 2:
        return
    indexes, shares = found.condition_indexes, found.proportions.to_numpy()
    shown = range(max(len(indexes) - INDEXES_SHOWN, 0), len(indexes))
    vif = dict(zip(found.vif.index, found.vif.to_numpy()))
    rows = [
        [
            name,
            *(decimals(shares[row, column], 2) for row in shown),
            significant(vif[name], 3) if name in vif else "",
        ]
        for column, name in enumerate(fit.design.names)
    ]
    yield Table(
        rows,
        ["Condition index", *(significant(indexes[row], 3) for row in shown), "VIF"],
        "Collinearity: share of each coefficient's variance at the largest indexes",
    )
    findings = [
        ("Exact dependency", listing(names))
        if math.isinf(index)
        else ("Near dependency", f"{listing(names)} (index {significant(index, 3)})")
        for index, names in zip(found.dependency_indexes[::-1], found.dependencies[::-1])
    ][:10] or [("Near dependency", f"none: no index above {INDEX_LIMIT} with two shares above 0.5")]
    if fit.design.has_constant:
        findings.append(
            ("Centered index", f"{significant(found.centered_index, 3)} (constant removed)")
        )
    yield _prose(findings)


def _inference_notes(members: dict[str, Member]) -> Iterator[str]:
    grouped: dict[str, list[str]] = {}
    for name, member in members.items():
        grouped.setdefault(member.inference.note, []).append(heading(name))
    return (f"{', '.join(names)}: {note}" for note, names in grouped.items() if note != OLS_NOTE)


def _notes(results: Results) -> Iterator[str]:
    fit, members = results._fit, results._members
    design, covariance = fit.design, fit.covariance
    if not design.identified.all():
        yield f"* {singularity_note(design)}"
    if results.name != "ols":
        yield from _inference_notes(members)
    else:
        # The comparison prints no errors but OLS's, so only asserted information needs a word.
        yield from _inference_notes(
            {n: m for n, m in members.items() if m.inference.note != CAUTIOUS_NOTE}
        )
    if any(m.guarantee.loss and m.inference.ols is not None for m in members.values()):
        yield (
            "Guarantees and risks are about expected total loss under normal errors, not about "
            "each coefficient or this sample. See risk() for the worst cases."
        )
    stein = members.get("stein")
    by_default = stein and design.restriction is None and stein.rule.tested_restriction is None
    if stein and by_default and not stein.problem and stein.estimate.tuning.get("weight", 0) > 0.95:
        yield (
            "The data are far from the default restriction, so the Stein rule gains little. "
            'Give one that theory says is nearly true: fit(restriction="...").'
        )
    if covariance.kind == "cluster" and np.isnan(results.ols.bse)[design.identified].any():
        yield "A dash marks a clustered variance that is zero or negative, and so is no estimate."
    if covariance.kind != "nonrobust":
        yield (
            "With a robust covariance the F-test, noncentrality, MSE tests and risks are "
            "large-sample approximations, which take that covariance as known."
        )
    elif abs(fit.durbin_watson - 2) > max(1, 6 / math.sqrt(design.nobs)):
        yield (
            "Durbin-Watson is far from 2. If the rows are in time order the errors are correlated, "
            'and the tests and guarantees above fail: try cov_type="HAC".'
        )
