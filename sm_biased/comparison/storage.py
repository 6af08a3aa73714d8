"""A fit and its estimators as plain data, in format 1.

Estimates, their inference and their descriptions are stored rather than recomputed, so that a
later version shows the numbers that were published.
"""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import rules
from ..core.archive import State, is_plain
from ..core.checks import NotApplicable
from ..core.design import Design
from ..core.inference import Inference
from ..core.outcome import Outcome
from ..core.robust import Covariance
from ..core.rule import Estimate, Guarantee, Rule
from ..inputs.sample import Sample
from ..inputs.stats import SufficientStats
from .fit import Fit, Member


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


def save_fit(fit: Fit, members: dict[str, Member]) -> State:
    """The saved form."""
    return {
        "statistics": fit.stats._to_state(),
        "sample": fit.sample and fit.sample.to_state(),
        "restriction": fit.design.restriction,
        "alpha": fit.alpha,
        "covariance": _fields(fit.covariance),
        # The robust covariance is root @ meat @ root.T, whatever basis a later version picks.
        "robust": None if fit.outcome.meat is None else [fit.design.root, fit.outcome.meat],
        "durbin_watson": fit.durbin_watson,
        "estimators": {name: _save_member(member) for name, member in members.items()},
    }


def load_fit(state: State) -> tuple[Fit, dict[str, Member]]:
    """The inverse of `save_fit`."""
    stats = SufficientStats._from_state(state["statistics"])
    sample = Sample.from_state(state["sample"]) if state["sample"] else None
    design = stats.design.with_restriction(state["restriction"])
    covariance, meat = Covariance(**state["covariance"]), None
    if state["robust"]:
        root, meat = state["robust"]
        if not np.array_equal(root, design.root):
            meat = (design.factor @ root) @ meat @ (design.factor @ root).T
    outcome = dataclasses.replace(design.observed, rows=sample.rows if sample else None)
    outcome = covariance.attach(design, outcome, meat)
    fit = Fit(stats, design, outcome, covariance, state["alpha"], sample)
    vars(fit)["durbin_watson"] = state["durbin_watson"]
    return fit, {name: _load_member(fit, saved) for name, saved in state["estimators"].items()}


def _fields(instance: Any) -> State:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def _save_member(member: Member) -> State:
    rule, kind = member.rule, type(member.rule).__name__
    is_ours = getattr(rules, kind, None) is type(rule) and is_plain(_fields(rule))
    tuning = member.estimate.tuning
    return {
        "rule": [kind, _fields(rule)]
        if is_ours
        else [None, [str(rule), rule.resolves_singularity]],
        "params": member.estimate.params,
        "tuning": {name: v if is_plain(v) else str(v) for name, v in tuning.items()},
        "problem": member.problem,
        "inference": _fields(member.inference),
        "description": member.description,
        "guarantee": _fields(member.guarantee),
    }


def _load_member(fit: Fit, state: State) -> Member:
    kind, arguments = state["rule"]
    if kind is not None and kind not in rules.__all__:
        raise ValueError(f"This file holds a rule, {kind}, that needs a newer sm_biased.")
    rule = UnsavedRule(*arguments) if kind is None else getattr(rules, kind)(**arguments)
    member = Member(fit, rule, Estimate(state["params"], state["tuning"]), state["problem"])
    vars(member).update(
        inference=Inference(**state["inference"]),
        description=state["description"],
        guarantee=Guarantee(**state["guarantee"]),
    )
    return member
