"""Two corrections to the pre-test's simulated risk under a robust covariance.

That risk turns on the test's power, which a simulation from one noisy covariance can misjudge.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from ..core.noncentral import MANY, noncentral_pvalue, noncentrality_interval
from ..covariance.base import DESIGN
from ..risk.curves import RuleRisk
from ..risk.quick import QuickRisk, quick_risk
from ..rules.selection.pretest import Pretest
from .risk_setting import RiskSetting

# A critical value that is fitted to the residuals can be this much higher in another sample.
WEAKER_TEST = 1.6


def least_risks(risk: RuleRisk, alpha: float) -> tuple[float, float]:
    """A pre-test's power as its own p-value shows it: estimated, and at its upper limit.

    So often it equals OLS, and its risk is no less. The noncentrality can hide that: it is in units
    of the mean variance, while the test also sees a small bias in a very precise direction.
    """
    rule, design, outcome = risk.rule, risk.experiment.design, risk.experiment.observed
    if not isinstance(rule, Pretest) or outcome.robust is None:
        return 0.0, 0.0
    hypothesis = rule.hypothesis(design)
    reference, rank = hypothesis.reference(outcome), hypothesis.rank
    pvalues = reference.pvalue(
        np.array([hypothesis.fvalue(outcome), rule.critical_value(design, reference)])
    )
    fvalue, critical = special.chdtri(rank, np.maximum(pvalues, 1e-100)) / rank
    points = rank * max(fvalue - 1, 0) / 2, noncentrality_interval(fvalue, rank, MANY, alpha)[1]
    estimate, upper = (noncentral_pvalue(critical, rank, MANY, point) for point in points)
    return estimate, upper


def checked_risk(risk: RuleRisk, setting: RiskSetting, alpha: float) -> QuickRisk | None:
    """Any rule's `quick_risk`, with both corrections if it is a pre-test."""
    quick = quick_risk(risk, setting.ray, setting.evidence, alpha)
    estimates = risk.experiment.estimates
    if quick is None or estimates is None or not isinstance(risk.rule, Pretest):
        return quick
    estimate, upper = least_risks(risk, alpha)
    if estimates.calibration.assumes not in ("", DESIGN):  # It was fitted to the residuals.
        larger = estimates.with_estimates(WEAKER_TEST * estimates.estimates)
        weaker = replace(risk, experiment=replace(risk.experiment, estimates=larger))
        if other := quick_risk(weaker, setting.ray, setting.evidence, alpha):
            upper = max(upper, other.cautious)
    return replace(
        quick, estimate=max(quick.estimate, estimate), cautious=max(quick.cautious, upper)
    )
