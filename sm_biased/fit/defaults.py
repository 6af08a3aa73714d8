"""The estimators that a comparison shows unless the user chooses."""

from ..core.rule import Rule
from ..rules import Adaptive, MultipleStein, Pretest, Restricted, Ridge, Stein
from .base import Fit


def default_estimators(fit: Fit) -> dict[str, Rule]:
    """Stein and the pre-test always; others as the base estimate, restriction and focus allow."""
    design = fit.design
    is_regression = design.base.is_least_squares
    is_directed = design.restriction is not None or design.focus
    rules: dict[str, Rule] = {"stein": Stein()}
    if is_regression and not is_directed and fit.outcome.robust is None:
        rules["multiple_stein"] = MultipleStein()
    rules["pretest"] = Pretest(alpha=fit.alpha)
    if is_regression:
        rules["ridge"] = Ridge()
    if is_directed or not is_regression:
        rules["restricted"] = Restricted()
    if design.focus:
        rules["adaptive"] = Adaptive()
    return rules
