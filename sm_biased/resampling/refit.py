"""Running the rules again, tuning included, on a fold or a resample of the rows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..core.calibration import Calibration
from ..core.hypothesis import Hypothesis, impose
from ..core.moments import Moments
from ..core.outcome import Outcome
from ..core.robust import RobustCovariance
from ..core.rows import Rows
from ..core.rule import Rule
from ..covariance.base import Covariance
from ..least_squares.regression_design import RegressionDesign
from ..restrictions.restriction import Restriction, RestrictionLike, parse_restriction
from ..risk.experiment import require_finite
from ..utility.arrays import FloatArray
from ..utility.checks import NotApplicable


class PartialDesign(RegressionDesign):
    """The design of some of another's rows, which may lack a level of a factor."""

    def __init__(self, whole: RegressionDesign, moments: Moments):
        super().__init__(moments, whole.layout, whole.restriction)
        self._whole, self.focus = whole, whole.focus

    @classmethod
    def of(cls, whole: RegressionDesign, moments: Moments) -> Self | None:
        """The design, or None if these rows estimate nothing, as without any treated unit."""
        try:
            return cls(whole, moments)
        except ValueError:
            return None

    @property
    def lacks_rank(self) -> bool:
        return self.rank < self._whole.rank

    def hypothesis(self, restriction: RestrictionLike = None) -> Hypothesis:
        """As much of a restriction as these rows can test. The restricted fit is the same."""
        given = self.restriction if restriction is None else restriction
        if given is None or not self.lacks_rank:
            return super().hypothesis(restriction)
        return self.memo("hypothesis", given, lambda: impose(self, self._estimable_part(given)))

    def _estimable_part(self, given: RestrictionLike) -> Restriction:
        part = parse_restriction(given, self._whole).testable(self.null, loose=True)
        if not self.estimable(part.matrix).all():
            raise NotApplicable("These rows say nothing about the restricted coefficients.")
        return part


def refitted_outcome(
    covariance: Covariance, design: RegressionDesign, rows: Rows | None
) -> Outcome:
    """`Covariance.applied`, for rows that chance may have made degenerate."""
    outcome = design.observed
    if covariance.is_robust and (outcome.rss == 0 or covariance.is_degenerate):
        # Rules that test will refuse this singular covariance, and the others have no use for it.
        robust = RobustCovariance(np.zeros((design.rank,) * 2), Calibration(design.df_resid))
        return replace(outcome, rows=rows, robust=robust)
    return covariance.applied(design, outcome, rows)


@dataclass(eq=False)
class Refitter:
    """Applies named rules to one sample after another. Where one cannot apply it equals OLS.

    ``failures`` counts those samples for each rule, and ``reasons`` keeps the first explanation.
    """

    rules: Mapping[str, Rule]
    failures: Counter[str] = field(default_factory=Counter)
    reasons: dict[str, str] = field(default_factory=dict)

    @property
    def needs_rows(self) -> bool:
        return any(rule.needs_rows for rule in self.rules.values())

    def apply(self, name: str, design: RegressionDesign, outcome: Outcome) -> FloatArray:
        """One rule's coefficients for a single sample."""
        try:
            params = self.rules[name].apply(design, outcome).params
            require_finite(self.rules[name], params)
            return params
        except ValueError as error:
            # The rule ran on all the rows, so on fewer columns its complaint is about the sample.
            is_poor = isinstance(design, PartialDesign) and design.lacks_rank
            if not (is_poor or isinstance(error, NotApplicable)):
                error.add_note(f"This arose when {name!r} was fitted to a fold or a resample.")
                raise
            reason = "Those rows leave some coefficients undetermined."
            self.fail(name, str(error) if isinstance(error, NotApplicable) else reason)
            return outcome.params

    def fail(self, name: str, reason: str) -> None:
        """Count a sample to which a rule could not apply."""
        self.failures[name] += 1
        self.reasons.setdefault(name, reason)

    def apply_all(self, design: RegressionDesign, outcome: Outcome) -> FloatArray:
        """A row of coefficients for each rule."""
        return np.array([self.apply(name, design, outcome) for name in self.rules])
