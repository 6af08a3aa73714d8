"""The summary's tables for the coefficients in focus."""

import math
from collections.abc import Iterator

import numpy as np

from ...analysis.inference_tables import inference_table
from ...analysis.risk_setting import RiskSetting, allowance_note, common_hypothesis, own_hypothesis
from ...core.loss import Loss, loss_of_columns, resolve_loss
from ...fit.base import Fit
from ...fit.member import BaseResults, Member
from ...risk.curves import RuleRisk
from ...risk.worst import worst_case
from ...utility.checks import NeedsRows, NotApplicable
from ..table import Table, risk_ratio, significant

FEW_FOCUSED = 3
DRAWS = 4096
RISKS = ["risk if no bias", "at worst"]


def focus_blocks(results: BaseResults[Fit], shown: dict[int, str], alpha: float) -> Iterator[Table]:
    """For each of a few coefficients a row per estimator; for many, their risk together."""
    fit, members = results._fit, results._members
    design = fit.design
    if len(design.focus) > FEW_FOCUSED:
        loss = resolve_loss(design, None)
        rows = [[results._heading(n), *_risks(results, m, loss)] for n, m in members.items()]
        yield Table(rows, ["", *RISKS], f"Focus: {len(design.focus)} coefficients together")
    tables = {name: inference_table(member, alpha) for name, member in members.items()}
    for column in design.focus if len(design.focus) <= FEW_FOCUSED else ():
        loss = loss_of_columns(design, [column])
        rows = [
            [
                results._heading(name),
                *(
                    significant(tables[name][key][column], 4)
                    for key in ("estimate", "lower", "upper")
                ),
                *_risks(results, member, loss),
            ]
            for name, member in members.items()
        ]
        header = ["", "estimate", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]", *RISKS]
        yield Table(rows, header, f"Focus: {shown.get(column, design.names[column])}")
    yield from allowance_note(fit)


def _risks(results: BaseResults[Fit], member: Member, loss: Loss) -> list[str]:
    """The risk if the restriction holds, and at its worst."""
    fit, figures = results._fit, [1.0, 1.0]
    try:
        if not member.rule.is_base:
            hypothesis = own_hypothesis(member) or common_hypothesis(fit, results._members)
            setting = RiskSetting.of(fit, hypothesis)
            is_slow = setting.experiment.is_slow(member.rule)
            draws = min(DRAWS, setting.experiment.default_draws(member.rule))
            risk = RuleRisk(setting.experiment, member.rule, loss, 128 if is_slow else draws)
            if_true = float(risk.along(setting.ray, np.zeros(1)).risk[0])
            figures = [if_true, max(worst_case(risk, member.guarantee)[0], if_true)]
    except (NotApplicable, NeedsRows):
        figures = [math.nan, math.nan]
    return ["no bound" if math.isinf(figure) else risk_ratio(figure) for figure in figures]
