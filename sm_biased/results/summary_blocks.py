"""What the summary says, block by block."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from ..core.arrays import lengths
from ..core.checks import NotApplicable, check_count, listing
from ..core.inference import CAUTIOUS_NOTE, OLS_NOTE, ols_inference
from ..core.noncentral import pvalue_text
from ..diagnostics import INDEX_LIMIT, Collinearity
from ..least_squares.clustered import Clustered
from ..report.summary import Summary
from ..report.table import Number, Table, decimals, significant
from ..risk.quick import QuickRisk
from .fit import Fit, Member, singularity_note
from .prediction import inference_table
from .restriction_test import HypothesisTest
from .risk_tables import summary_risk

if TYPE_CHECKING:
    from .regression_results import Results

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
FEW_CLUSTERS = 30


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
    fit, found = results._fit, summary_risk(results._fit, results._members, alpha)
    if not found:
        return
    risks = [risk or QuickRisk(math.nan, math.nan, "see risk()") for risk, _ in found.values()]
    settings = [setting for _, setting in found.values()]
    rows = [
        ["At the estimated noncentrality", *(_ratio(risk.estimate) for risk in risks)],
        [
            f"At worst, to its upper {100 * (1 - alpha):g}% limit",
            *(_ratio(r.cautious) for r in risks),
        ],
        ["Method", *(risk.method for risk in risks)],
    ]
    shown, check = fit.design.hypothesis().labels, fit.residual_check
    if any(setting.ray.hypothesis.labels != shown for setting in settings):
        estimates = (significant(setting.evidence.estimate, 4) for setting in settings)
        rows.insert(0, ["Noncentrality of its restriction", *estimates])
    title = "Did shrinking help? Prediction risk relative to OLS (below 1 is a gain)"
    yield Table(rows, ["", *map(heading, found)], title)
    if check and check.robust:
        yield _prose([("", f"These risks allow for the {check.finding} that the residuals show.")])


def _ratio(risk: float) -> str:
    return significant(risk, 3) if risk >= 1000 else decimals(risk, 2)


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
    return f"{test.reference} = {significant(test.fvalue, 4)}, {pvalue}"


def _reference(test: HypothesisTest, alpha: float) -> str:
    reference = test.reference
    source = {"simulated": "Simulated on this design", "Hotelling": "Hotelling's"}
    critical = significant(reference.critical(alpha), 4)
    kind = source.get(reference.kind, "The F distribution")
    return f"{kind}; its {100 * alpha:g}% critical value is {critical}."


def _hypothesis(results: Results, alpha: float) -> Iterator[Table]:
    fit, title = results._fit, "Test of the restriction"
    rows = [("Restriction", listing(fit.design.hypothesis().labels, 40))]
    test = None
    try:
        test = results.hypothesis
        rows.append(("F-test", _f_sentence(test)))
        rows += [("Reference", _reference(test, fit.alpha))] * fit.covariance.is_robust
    except NotApplicable as error:
        rows.append(("No test", str(error)))
    with suppress(NotApplicable):
        fit.design.hypothesis().require_measurable(fit.outcome)
        evidence = fit.design.hypothesis().evidence(fit.outcome)
        lower, upper = (significant(limit, 4) for limit in evidence.interval(alpha))
        known = not math.isnan(evidence.estimate)
        estimate = significant(evidence.estimate, 4) if known else "no unbiased estimate"
        rows += [
            ("Noncentrality", f"{estimate}, {100 * (1 - alpha):g}% interval {lower} to {upper}"),
            ("", "(Judge-Bock convention: half of scipy's nc and R's ncp)"),
        ]
    yield _prose(rows, title)
    if test is None:
        return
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
    design = fit.design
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
    yield from _error_notes(fit)


def _error_notes(fit: Fit) -> Iterator[str]:
    """What the assumptions about the errors mean for this fit."""
    design, robust, check = fit.design, fit.outcome.robust, fit.residual_check
    if check is None and fit.outcome.rss:
        yield (
            "Without the rows it could not be checked whether the errors are independent with "
            "equal variances, as the guarantees, risks and tests assume. In doubt, give cov_type."
        )
    if check and check.robust:
        yield (
            f"The residuals show {check.finding}. The estimates, standard errors and tests above "
            f"take no account of that: fit again with {check.advice}."
        )
    if robust is None:
        return
    if np.isnan(ols_inference(design, fit.outcome).standard_errors())[design.identified].any():
        yield (
            "A dash marks a coefficient whose variance the residuals cannot show, as when it "
            "rests on one cluster or one row."
        )
    if robust.clipped:
        yield "The two-way covariance had negative eigenvalues, which were set to zero."
    if type(fit.covariance) is Clustered:
        slopes = design.root[design.slope_columns & design.identified]
        if (blind := robust.calibration.blind) is not None:
            slopes = slopes[lengths(slopes @ blind, axis=1) < 1e-5 * lengths(slopes, axis=1)]
        count = float(np.min(robust.calibration.effective_df(slopes) + 1, initial=np.inf))
        if (count := min(count, fit.covariance.n_groups)) < FEW_CLUSTERS:
            yield (
                f"Some coefficients rest on only about {count:.0f} effective clusters, so their "
                'standard errors and p-values are too small. Use cov_type="CR2".'
            )
    yield (
        "With a robust covariance the noncentrality and risks are approximations, from that "
        "covariance freed of its small-sample bias."
    )
