"""A fit and its estimators as plain data.

Estimates, their inference and their descriptions are stored rather than recomputed, so that a later
version shows the numbers that were published.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

from ..core.design import Design
from ..core.inference import Inference
from ..core.outcome import Outcome
from ..core.robust import RobustCovariance
from ..core.rule import BUILT_IN, Estimate, Guarantee, Rule, fields_of, is_built_in
from ..covariance.residual_check import ResidualCheck
from ..covariance.saved import load_covariance, load_robust, save_covariance, save_robust
from ..inputs.sample import Sample
from ..inputs.stats import SufficientStats
from ..rules.adaptive.focus_inference import AdaptiveInference
from ..storage.archive import NewerFormat, State
from ..storage.plain_data import is_plain
from ..utility.arrays import FloatArray
from ..utility.checks import NotApplicable
from .base import Fit
from .member import Findings, Member
from .regression import RegressionFit, RowFindings

# Each kind of interval, by its name in a file. The fields that it adds are its saved form.
INFERENCES: dict[str, type[Inference]] = {"usual": Inference, "adaptive": AdaptiveInference}


@dataclass(frozen=True, eq=False)
class UnsavedRule(Rule):
    """Stands in for a rule that holds the user's own code, which a file does not."""

    label: str
    resolved: bool

    @property
    def resolves_singularity(self) -> bool:
        return self.resolved

    def __str__(self) -> str:
        return self.label

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        raise NotApplicable(
            f"{self.label} contains your own code, which is not saved. Its estimates are all "
            "here, but to run it again you must fit it again."
        )


def save_fit(fit: RegressionFit, members: dict[str, Member]) -> State:
    """The saved form. What can be found again from the rows is left out if they are in."""
    if fit.sample is None and fit.row_findings is None:
        fit = fit.without_rows(members.values())
        robust = fit.outcome.robust
    else:
        robust = fit.stored_covariance(members.values(), with_draws=fit.sample is None)
    check = None if fit.sample else fit.residual_check
    return {
        "statistics": fit.stats._to_state(with_rows=fit.sample is not None),
        "sample": fit.sample and fit.sample.to_state(),
        "restriction": fit.design.restriction,
        "focus": fit.design.focus,
        "alpha": fit.alpha,
        "default_estimators": fit.has_default_estimators,
        "root": fit.design.root,
        "covariance": save_covariance(fit.covariance),
        "robust": save_robust(robust),
        "durbin_watson": None if fit.sample else fit.durbin_watson,
        "residual_check": check
        and {"finding": check.finding, "advice": check.advice, "robust": save_robust(check.robust)},
        "estimators": {name: save_member(member) for name, member in members.items()},
    }


def load_fit(state: State) -> tuple[RegressionFit, dict[str, Member]]:
    """The inverse of `save_fit`."""
    stats = SufficientStats._from_state(state["statistics"])
    sample = Sample.from_state(state["sample"]) if state["sample"] else None
    design = stats.design.with_restriction(state["restriction"], state["focus"])
    # Takes the file's scores to today's, should a later version pick another basis.
    rotation = np.eye(design.rank)
    if state["root"] is not None and not np.array_equal(state["root"], design.root):
        rotation = design.factor @ state["root"]
    covariance = load_covariance(state["covariance"])
    robust = load_robust(state["robust"], rotation)
    outcome, row_findings = design.observed, None
    if sample:
        outcome = covariance.applied(design, outcome, sample.rows)
        if robust and outcome.robust:
            robust = _as_saved(outcome.robust, robust)
    else:
        check = state["residual_check"]
        if check is not None:
            doubted = load_robust(check["robust"], rotation)
            check = ResidualCheck(check["finding"], check["advice"], doubted)
        row_findings = RowFindings(state["durbin_watson"], check)
    outcome = covariance.attach(design, outcome, robust)
    fit = RegressionFit(
        design=design,
        outcome=outcome,
        alpha=state["alpha"],
        labelled=stats.labelled,
        has_default_estimators=state["default_estimators"],
        stats=stats,
        covariance=covariance,
        sample=sample,
        row_findings=row_findings,
    )
    return fit, {name: load_member(fit, one, rotation) for name, one in state["estimators"].items()}


def _as_saved(today: RobustCovariance, saved: RobustCovariance) -> RobustCovariance:
    """The covariance of the rows, with the numbers that the file holds in place of today's."""
    calibration, stored = today.calibration, saved.calibration
    calibration.known, calibration.known_contrasts = stored.known, stored.known_contrasts
    calibration.hidden = stored.hidden or calibration.hidden
    saved = replace(saved, calibration=calibration, refit=today.refit)
    if today.reported is None:
        return saved
    return replace(saved, estimates=today.estimates, reported=saved.matrix)


def save_member(member: Member) -> State:
    rule, kind, findings = member.rule, type(member.rule).__name__, member.findings
    saved_rule: list[object] = [None, [str(rule), rule.resolves_singularity]]
    if is_built_in(rule):
        # A rule's fields are the public arguments of its constructor.
        arguments = {field.name: getattr(rule, field.name) for field in fields_of(rule)}
        saved_rule = [kind, arguments] if is_plain(arguments) else saved_rule
    guarantee = findings.guarantee
    return {
        "rule": saved_rule,
        "params": member.estimate.params,
        "tuning": {k: v if is_plain(v) else str(v) for k, v in member.estimate.tuning.items()},
        "problem": member.problem,
        "inference": _save_inference(findings.inference, member.fit.outcome.robust),
        "description": findings.description,
        "guarantee": {"text": guarantee.text, "loss": guarantee.loss, "exact": guarantee.exact},
    }


def load_member(fit: Fit, state: State, rotation: FloatArray) -> Member:
    kind, arguments = state["rule"]
    if kind is not None and kind not in BUILT_IN:
        raise NewerFormat(f"This file holds a rule, {kind}, that needs a newer sm_biased.")
    rule = UnsavedRule(*arguments) if kind is None else BUILT_IN[kind](**arguments)
    guarantee = state["guarantee"]
    findings = Findings(
        _load_inference(state["inference"], fit.outcome.robust, rotation),
        state["description"],
        Guarantee(guarantee["text"], guarantee["loss"], guarantee["exact"]),
    )
    return Member(fit, rule, Estimate(state["params"], state["tuning"]), state["problem"], findings)


def _save_inference(inference: Inference, shared: RobustCovariance | None) -> State:
    kind = next((name for name, one in INFERENCES.items() if one is type(inference)), None)
    if kind is None:
        raise NotApplicable(
            f"These results cannot be saved: their intervals come from {type(inference).__name__}, "
            "your own code, which a file does not hold. Save the table from tidy() instead."
        )
    own, added = inference.robust, fields(inference)[len(fields(Inference)) :]
    is_shared = own is not None and shared is not None and own.estimates is shared.estimates
    return {
        "params": inference.params,
        "loadings": inference.loadings,
        "scale": inference.scale,
        "df": inference.df,
        "df_resid": inference.df_resid,
        "note": inference.note,
        "shares_robust": is_shared,
        "own_robust": None if is_shared else save_robust(inference.stored_robust()),
        "base": inference.ols,
        "bias_root": inference.bias_root,
        "bounds": inference.bounds,
        "kind": kind,
        "added": {field.name: getattr(inference, field.name) for field in added},
    }


def _load_inference(
    state: State, shared: RobustCovariance | None, rotation: FloatArray
) -> Inference:
    loadings, robust = state["loadings"], load_robust(state["own_robust"])
    if state["shares_robust"]:
        sampled, rest = np.split(loadings, [len(rotation)], axis=1)
        loadings, robust = np.hstack([sampled @ rotation.T, rest]), shared
    return INFERENCES[state["kind"]](
        state["params"],
        loadings,
        state["scale"],
        state["df"],
        state["df_resid"],
        state["note"],
        robust,
        state["base"],
        state["bias_root"],
        state["bounds"],
        **state["added"],
    )
