"""What the summary says, block by block."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from ...analysis.f_tests import FTest
from ...analysis.inference_tables import inference_table
from ...analysis.risk_setting import allowance_note
from ...analysis.risk_tables import summary_risk
from ...core.inference import CAUTIOUS_NOTE, OLS_NOTE
from ...core.noncentral import pvalue_text
from ...fit.base import Fit
from ...fit.member import BaseResults, Member
from ...fit.regression import singularity_note
from ...restrictions.selecting import Terms, find_columns
from ...risk.quick import QuickRisk
from ...utility.checks import NotApplicable, listing
from ..table import Table, decimals, numbered_notes, prose, risk_ratio, significant
from .focus import FEW_FOCUSED, focus_blocks

MSE_TESTS = {
    "strong": "for every combination (strong)",
    "first weak": "for standardized slopes (first weak)",
    "second weak": "for prediction (second weak)",
}


GENERAL_MSE_TESTS = MSE_TESTS | {"second weak": "in total (weak)"}


def findings(
    results: BaseResults[Fit], shown: dict[int, str], alpha: float, slim: bool
) -> Iterator[Table]:
    """The estimates, what the rules did, their risk and the test."""
    focus = results._fit.design.focus
    if focus:
        yield from focus_blocks(results, shown, alpha)
    if not focus or len(focus) > FEW_FOCUSED or set(shown) - set(focus):
        yield from _coefficients(results, shown, alpha)
    yield _estimators(results)
    if not focus:
        yield from _risk(results, alpha)
    yield from _hypothesis(results._fit, alpha, slim)


def shown_names(
    fit: Fit, terms: Terms | None, names: Sequence[str] | None = None
) -> dict[int, str]:
    """The columns to print and their names, with a star on any that is not identified."""
    design = fit.design
    if names is not None and len(names) != len(design.names):
        raise ValueError(f"xname needs {len(design.names)} names; got {len(names)}.")
    names, usual = list(design.names if names is None else names), range(len(design.names))
    columns = (design.focus or usual) if terms is None else find_columns(terms, design.layout)
    return {c: f"{names[c]}" + " *" * (not design.identified[c]) for c in columns}


def _coefficients(
    results: BaseResults[Fit], shown: dict[int, str], alpha: float
) -> Iterator[Table]:
    fit, rows, (_, *others) = results._fit, list(shown), results._members
    base, label = inference_table(results._base, alpha), fit.design.base.label
    pvalue = "P>|z|" if math.isinf(fit.outcome.df_interval) else "P>|t|"
    columns = [
        [significant(value) for value in base["estimate"][rows]],
        [significant(value, 4) for value in base["std_err"][rows]],
        [decimals(value) for value in base["pvalue"][rows]],
        *([significant(v) for v in results._members[n].estimate.params[rows]] for n in others),
    ]
    header = ["", label, "std err", pvalue, *map(results._heading, others)]
    title = f"Coefficients (std err and p-value are {label}'s)"
    yield Table(list(zip(shown.values(), *columns)), header, title)
    if not results._is_base:
        own = {key: v[rows] for key, v in inference_table(results._member, alpha).items()}
        columns = [
            [significant(value) for value in own["estimate"]],
            ["fixed" if value == 0 else significant(value, 4) for value in own["std_err"]],
            [decimals(value) for value in own["pvalue"]],
            *([significant(value) for value in own[limit]] for limit in ("lower", "upper")),
        ]
        header = ["", "coef", "std err", pvalue, f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
        title = f"Inference for {results._heading(results.name)}"
        yield Table(list(zip(shown.values(), *columns)), header, title)


def _estimators(results: BaseResults[Fit]) -> Table:
    rows = []
    for name, member in list(results._members.items())[1:]:
        sentences = [member.description, _own_test(member)]
        # With a focus the table shows the worst risks, so mention only an actual guarantee.
        is_news = member.findings.guarantee.loss or not results._fit.design.focus
        sentences += [member.guarantee.text] if is_news and not member.problem else []
        heading = results._heading(name)
        rows += [(heading * (not n), text) for n, text in enumerate(filter(None, sentences))]
    return prose(rows, "Estimators")


def _risk(results: BaseResults[Fit], alpha: float) -> Iterator[Table]:
    fit, found = results._fit, summary_risk(results._fit, results._members, alpha)
    if not found:
        return
    risks = [risk or QuickRisk(math.nan, math.nan, "see risk()") for risk, _ in found.values()]
    settings = [setting for _, setting in found.values()]
    rows = [
        ["At the estimated noncentrality", *(risk_ratio(risk.estimate) for risk in risks)],
        [
            f"At worst, to its upper {100 * (1 - alpha):g}% limit",
            *(risk_ratio(r.cautious) for r in risks),
        ],
        ["Method", *(_method(fit, risk.method) for risk in risks)],
    ]
    shown = fit.design.hypothesis().labels
    if any(setting.ray.hypothesis.labels != shown for setting in settings):
        estimates = (significant(setting.evidence.estimate, 4) for setting in settings)
        rows.insert(0, ["Noncentrality of its restriction", *estimates])
    base = fit.design.base
    kind = "Prediction risk" if base.is_exact else "Risk"
    title = f"Did shrinking help? {kind} relative to {base.label} (below 1 is a gain)"
    yield Table(rows, ["", *map(results._heading, found)], title)
    yield from allowance_note(fit)


def _method(fit: Fit, method: str) -> str:
    return "asymptotic" if method == "exact" and not fit.design.base.is_exact else method


def _own_test(member: Member) -> str:
    """The test of a rule's restriction, if it is not the one that the summary shows anyway."""
    design, restriction = member.fit.design, member.rule.tested_restriction
    labels = design.hypothesis(restriction).labels
    if labels == design.hypothesis().labels:
        return ""
    text = f"Its restriction: {listing(labels)}"
    try:
        test = FTest(member.fit, design.hypothesis(restriction))
    except NotApplicable as error:
        return f"{text}. {error}"
    return f"{text}; {_f_sentence(test)}."


def _f_sentence(test: FTest) -> str:
    pvalue = pvalue_text(test.pvalue)
    return f"{test.reference} = {significant(test.fvalue, 4)}, {pvalue}"


def _reference(test: FTest, alpha: float) -> str:
    reference = test.reference
    source = {"simulated": "Simulated on this design", "Hotelling": "Hotelling's"}
    critical = significant(reference.critical(alpha), 4)
    kind = source.get(reference.kind, "The F distribution")
    return f"{kind}; its {100 * alpha:g}% critical value is {critical}."


def _hypothesis(fit: Fit, alpha: float, slim: bool) -> Iterator[Table]:
    title = "Test of the restriction"
    rows = [("Restriction", listing(fit.design.hypothesis().labels, 6 if slim else 40))]
    test = None
    try:
        test = FTest(fit)
        rows.append(("F-test", _f_sentence(test)))
        if fit.outcome.robust or fit.outcome.clusters:
            rows.append(("Reference", _reference(test, fit.alpha)))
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
        ] * (not fit.design.focus)
    yield prose(rows, title)
    if test is None or slim:
        return
    yield Table(
        [
            (
                MSE_TESTS[name] if fit.design.base.is_exact else GENERAL_MSE_TESTS[name],
                decimals(limit),
                decimals(pvalue),
                "rejected" if no else "not rejected",
            )
            for name, (limit, pvalue, no) in test.mse_rows().items()
        ],
        [
            f"MSE tests: restricting beats {fit.design.base.label}",
            "if noncent. <",
            "p-value",
            f"at {100 * fit.alpha:g}%",
        ],
    )


def inference_notes(results: BaseResults[Fit], *skipped: str) -> Iterator[str]:
    """What the standard errors mean, for each estimator whose note is not ``skipped``."""
    grouped: dict[str, list[str]] = {}
    usual = list(map(results._fit.design.base.relabel, (OLS_NOTE, *skipped)))
    for name, member in results._members.items():
        grouped.setdefault(member.inference.note, []).append(results._heading(name))
    return (f"{', '.join(names)}: {note}" for note, names in grouped.items() if note not in usual)


def notes(results: BaseResults[Fit], further: Iterable[str]) -> Table:
    """The notes that apply to this fit, numbered."""
    return numbered_notes([*_notes(results), *further])


def _notes(results: BaseResults[Fit]) -> Iterator[str]:
    fit, members = results._fit, results._members
    design = fit.design
    if not design.identified.all():
        yield f"* {singularity_note(design)}"
    # A comparison without a focus prints only the base's standard errors, so skip the usual note.
    yield from inference_notes(results, *[CAUTIOUS_NOTE] * (results._is_base and not design.focus))
    if design.focus:
        yield (
            "Risk is mean squared error over that of "
            f"{design.base.label}: if the restriction holds, and at its worst over all true "
            "coefficients. It is an expectation, and says nothing of this sample."
        )
    elif any(m.findings.guarantee.loss and m.inference.ols is not None for m in members.values()):
        errors = "under normal errors" if design.base.is_exact else "in large samples"
        yield (
            f"Guarantees and risks are about expected total loss {errors}, not about any one "
            'coefficient or this sample. For one coefficient give focus="name".'
        )
    stein = members.get("stein")
    by_default = (
        stein
        and design.restriction is None
        and stein.rule.tested_restriction is None
        and not design.focus
    )
    if stein and by_default and not stein.problem and stein.estimate.tuning.get("weight", 0) > 0.95:
        yield (
            "The data are far from the default restriction, so the Stein rule gains little. "
            'Give one that theory says is nearly true: restriction="...".'
        )
