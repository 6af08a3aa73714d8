"""Risk, bias and coverage, accumulated over blocks of simulated samples."""

from dataclasses import dataclass, field

import numpy as np

from ..core.design import Design
from ..core.loss import LossLike, resolve_loss
from ..core.outcome import Outcome
from ..core.rule import Rule
from ..utility.arrays import FloatArray
from .experiment import require_finite
from .samples import Block


class RunningMean:
    """The running mean of draws on a leading axis, and its standard error."""

    def __init__(self) -> None:
        self.count, self.mean, self._squares = 0, np.zeros(()), np.zeros(())

    def add(self, values: FloatArray) -> None:
        """Merge a block by Chan's formula, in which nothing large cancels."""
        count, ones = len(values), np.ones(len(values))
        mean = ones @ values / count
        gap, share = mean - self.mean, count / (self.count + count)
        self._squares = self._squares + ones @ (values - mean) ** 2 + gap**2 * self.count * share
        self.count, self.mean = self.count + count, self.mean + gap * share

    @property
    def std_err(self) -> FloatArray:
        return np.sqrt(self._squares / (self.count - 1) / self.count)


@dataclass(eq=False)
class Record:
    """What one rule did. ``losses`` tallies its loss, that of OLS, and their difference."""

    rule: Rule
    takes_many_draws: bool
    losses: RunningMean = field(default_factory=RunningMean)
    bias: RunningMean = field(default_factory=RunningMean)
    mse: RunningMean = field(default_factory=RunningMean)
    coverage: RunningMean = field(default_factory=RunningMean)
    length: RunningMean = field(default_factory=RunningMean)

    def add(self, block: Block, params: FloatArray, loss: LossLike, alpha: float) -> None:
        """Fit the rule to each draw, and score it against the true ``params``."""
        design = block.design
        if self.takes_many_draws and len(block) > 1:
            estimates, lower, upper = self._fit(design, block.outcome, alpha)
        else:
            fits = [self._fit(design, outcome, alpha) for outcome in block.singly()]
            estimates, lower, upper = np.swapaxes(fits, 0, 1)
        require_finite(self.rule, estimates)
        errors, root = estimates - params, resolve_loss(design, loss).root @ design.factor
        own, ols = (
            np.sum((e @ root.T) ** 2, axis=1) for e in (errors, block.outcome.params - params)
        )
        self.losses.add(np.column_stack([own, ols, own - ols]))
        self.bias.add(errors)
        self.mse.add(errors**2)
        rounding = 1e-14 * np.abs(params)  # A true restriction gives an interval of one point.
        self.coverage.add(
            ((lower <= params + rounding) & (params - rounding <= upper)).astype(float)
        )
        self.length.add(upper - lower)

    def _fit(self, design: Design, outcome: Outcome, alpha: float) -> tuple[FloatArray, ...]:
        estimate = self.rule.apply(design, outcome)
        return estimate.params, *self.rule.inference(design, outcome, estimate).interval(alpha)

    @property
    def relative_risk(self) -> tuple[float, float]:
        """The ratio of mean losses, and its standard error by the delta method."""
        ratio = self.losses.mean[0] / self.losses.mean[1]
        own, ols, difference = self.losses.std_err**2
        variance = (1 - ratio) * (own - ratio * ols) + ratio * difference
        return float(ratio), float(np.sqrt(max(variance, 0)) / self.losses.mean[1])
