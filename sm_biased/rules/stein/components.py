"""The Stein-like principal components estimator."""

from dataclasses import dataclass

import numpy as np

from ...core.canonical import canonical, weak_components_zero
from ...core.design import Design
from ...core.hypothesis import Hypothesis
from ...core.loss import LossLike
from ...core.outcome import Outcome
from ...core.rule import Estimate
from ...utility.checks import NotApplicable, check_count
from .james_stein import SteinRule, require_stein_rank


@dataclass(frozen=True, eq=False)
class SteinComponents(SteinRule):
    """Shrink OLS towards principal components regression (Hill and Judge, 1987).

    This is `Stein` with the restrictions that the weakest components of the standardised slopes
    have no effect.

    Parameters
    ----------
    n_components : int, optional
        How many of the strongest components to leave alone; three or more must remain. By default
        one, or none if that leaves too few or the first two are tied. Choose it from the
        regressors only: a look at the response voids the guarantee.
    loss, positive_part, strength
        As for `Stein`.
    """

    n_components: int | None = None
    loss: LossLike = "prediction"
    positive_part: bool = True
    strength: float = 1.0

    restriction = None
    needs_regressors = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_components is not None:
            self._set(n_components=check_count("n_components", self.n_components))

    def hypothesis(self, design: Design) -> Hypothesis:
        def build() -> Hypothesis:
            kept = self._kept(design)
            return weak_components_zero(design, canonical(design), kept)

        return design.memo("weak components", self, build)

    def _kept(self, design: Design) -> int:
        require_stein_rank(design.n_slopes)
        sizes, kept = np.sqrt(canonical(design).eigenvalues), self.n_components
        distinct = -np.diff(sizes) > 1e-8 * sizes[:-1]
        if kept is None:
            return int(len(sizes) > 3 and distinct[0])
        if kept > len(sizes) - 3:
            raise NotApplicable(
                f"A Stein rule must shrink at least 3 of the {len(sizes)} components, so "
                f"n_components can be at most {len(sizes) - 3}; got {kept}."
            )
        if kept and not distinct[kept - 1]:
            raise NotApplicable(
                f"Components {kept} and {kept + 1} have the same eigenvalue, so which is kept "
                "would be arbitrary. Choose another n_components, or use BlockStein."
            )
        return kept

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        shrunk = f"Shrinks the {self.hypothesis(design).rank} weakest of {design.n_slopes}"
        test = f"F = {estimate.tuning['fvalue']:.4g}"
        return f"{shrunk} components ({test}). {super().describe(design, outcome, estimate)}"
