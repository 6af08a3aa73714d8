"""Whether shrinking is expected to help: the summary's opening, its risks and the guarantees."""

import math
from collections.abc import Mapping, Sequence

from ...analysis.risk_setting import method_label
from ...analysis.risk_tables import summary_risk
from ...fit.base import Fit
from ...fit.member import Member
from ...risk.quick import QuickRisk
from ..headings import equal_groups, heading
from ..table import Table, paragraphs, risk_ratio, significant
from .estimates import said_once

# A smaller gain, in per cent, is not news.
LEAST_GAIN = 5
MAX_NAMED = 5
TOO_SLOW = QuickRisk(math.nan, math.nan, "see risk()")


def expected_gains(fit: Fit, members: Mapping[str, Member], alpha: float) -> tuple[str, Table]:
    """The finding in a sentence or two, and the table of risks behind it."""
    base, found = fit.design.base, summary_risk(fit, members, alpha)
    risks = {name: risk or TOO_SLOW for name, (risk, _) in found.items()}
    limit = f"At worst, to its upper {100 * (1 - alpha):g}% limit"
    rows = [
        ["At the estimated noncentrality", *(risk_ratio(r.estimate) for r in risks.values())],
        [limit, *(risk_ratio(risk.cautious) for risk in risks.values())],
        ["Method", *(method_label(fit, risk.method) for risk in risks.values())],
    ]
    settings = [setting for _, setting in found.values()]
    if any(one.ray.hypothesis.labels != fit.design.hypothesis().labels for one in settings):
        estimates = (significant(setting.evidence.estimate, 4) for setting in settings)
        rows.insert(0, ["Noncentrality of its restriction", *estimates])
    header = ["", *(heading(fit, name) for name in risks)]
    kind = "Prediction risk" if base.is_least_squares else "Risk"
    title = f"Did shrinking help? {kind} relative to {base.label} (below 1 is a gain)"
    return _finding(fit, members, risks), Table(rows if risks else [], header, title)


def _finding(fit: Fit, members: Mapping[str, Member], risks: Mapping[str, QuickRisk]) -> str:
    base = fit.design.base.label
    params = {name: member.estimate.params for name, member in members.items()}
    # Whatever its risk, an estimate that equals the base gains nothing on this sample.
    unmoved = equal_groups(params)[fit.base_name]
    moved = [name for name in list(members)[1:] if name not in unmoved]
    if not moved:
        return f"Nothing is gained here: no estimate differs from {base}." if unmoved else ""
    known = [name for name in moved if risks.get(name, TOO_SLOW) is not TOO_SLOW]
    gains = {name: round(100 * (1 - risks[name].estimate)) for name in known}
    best, unknown = max(gains.values(), default=0), [name for name in moved if name not in known]
    if not known:
        sentences = [f"No gain on {base} can be shown."]
    elif best < LEAST_GAIN:
        size = f"more than {best}% " if best > 0 else ""
        sentences = [f"No estimator is expected to gain {size}on {base}.", _advice(fit, members)]
    else:
        could_lose = {name: round(risks[name].cautious, 2) > 1 for name in known}
        ranked = sorted(known, key=lambda name: (could_lose[name], -gains[name]))
        winners = [name for name in ranked if gains[name] >= LEAST_GAIN]
        sizes = [f"{heading(fit, name)} by {gains[name]}%" for name in winners[:MAX_NAMED]]
        sizes += [f"{len(winners) - MAX_NAMED} more"] if len(winners) > MAX_NAMED else []
        kind = "prediction risk" if fit.design.base.is_least_squares else "risk"
        sentences = [f"Expected to cut {base}'s {kind}: {_joined(sizes)}."]
        if doubtful := [name for name in winners if could_lose[name]]:
            sentences.append(f"At worst {_named(fit, doubtful)} could lose instead.")
    if unknown:
        sentences.append(f"The risk of {_named(fit, unknown)} is not known.")
    return " ".join(filter(None, sentences))


def _advice(fit: Fit, members: Mapping[str, Member]) -> str:
    """A pointer to restrictions, if Stein had only the default one and could do little with it."""
    stein = members.get("stein")
    if stein is None or stein.problem or not fit.has_default_estimators:
        return ""
    if fit.design.restriction is not None or stein.estimate.tuning["weight"] == 1:
        return ""
    return 'Shrinking needs a target that is nearly true: give one as restriction="...".'


def _named(fit: Fit, names: Sequence[str]) -> str:
    headings = [heading(fit, name) for name in names]
    return _joined(headings) if len(names) <= MAX_NAMED else f"{len(names)} of them"


def _joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def guarantees(fit: Fit, members: Mapping[str, Member]) -> Table:
    """What is proved of each estimator that ran."""
    claims = {name: one.guarantee.text for name, one in members.items() if not one.rule.is_base}
    return paragraphs(": ".join(pair) for pair in said_once(fit, claims))


def meaning(fit: Fit) -> str:
    """What the risks and guarantees are about, and what they assume."""
    if fit.design.focus:
        return "A risk is an expectation, and says nothing of this sample."
    if not fit.design.base.is_least_squares:
        assumed = "in large samples"
    elif fit.outcome.robust is not None:
        assumed = "approximately, under this covariance"
    elif (check := fit.residual_check) and check.robust:
        assumed = f"allowing for the {check.finding}"
    else:
        assumed = "under normal errors"
    return f'Risk is expected total loss, {assumed}. For one coefficient give focus="name".'
