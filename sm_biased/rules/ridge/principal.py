"""Regression on principal components, and the restrictions that it imposes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.canonical import SCALINGS, tie_starts, weak_components_zero
from ...core.design import Design
from ...core.hypothesis import Hypothesis
from ...core.outcome import Outcome
from ...core.rule import Estimate, Guarantee
from ...restrictions.relations import spell
from ...utility.arrays import FloatArray, divide
from ...utility.checks import NotApplicable, check_count, check_number, choose
from .base import ComponentRule, Tuning
from .canonical_fit import CanonicalFit

# The summary spells out restrictions with up to this many terms between them.
MOST_TERMS_SHOWN = 40


@dataclass(frozen=True, eq=False)
class PrincipalComponents(ComponentRule):
    r"""Keep the largest principal components of the regressors (Massy, 1965).

    Parameters
    ----------
    n_components : int or float
        How many to keep or, between 0 and 1, the share of the regressors' variance to keep. A cut
        between equal eigenvalues, as a balanced factor produces, is refused.
    k : float
        A ridge penalty on those kept, which gives the r-k class (Baye and Parker, 1984).
    scaling : {"correlation", "none"}
        Components of the correlations or of the covariances.

    Notes
    -----
    Dropping a component with eigenvector :math:`v` imposes :math:`\sum_j v_j s_j \beta_j = 0`,
    where :math:`s_j` scales column j. That is prior information, which may make no economic sense
    (Maddala, 1992), and the risk has no bound if it is false. ``tuning`` holds these
    ``restrictions`` as text in the original units, their ``fvalue`` and ``pvalue``, and the share
    of variance ``explained``.
    """

    n_components: int | float
    k: float = 0.0
    scaling: str = "correlation"

    is_fixed = True
    resolves_singularity = True

    def __post_init__(self) -> None:
        if not (isinstance(self.n_components, float) and 0 < self.n_components < 1):
            self._set(n_components=check_count("n_components", self.n_components))
        scaling = choose("scaling", self.scaling, SCALINGS)
        self._set(k=check_number("k", self.k, 0), scaling=scaling)

    def count(self, design: Design) -> int:
        """How many components are kept."""
        eigenvalues = self.directions(design).eigenvalues
        cuts = np.append(tie_starts(eigenvalues), len(eigenvalues))
        if isinstance(self.n_components, float):
            explained = np.cumsum(np.append(0.0, eigenvalues))[cuts]
            return int(cuts[np.argmax(explained >= self.n_components * explained[-1])])
        if self.n_components > len(eigenvalues):
            raise NotApplicable(
                f"n_components must be at most {len(eigenvalues)}, the number of independent "
                f"slopes; got {self.n_components}."
            )
        if self.n_components not in cuts:
            below, above = cuts[cuts < self.n_components][-1], cuts[cuts > self.n_components][0]
            raise NotApplicable(
                f"Components {below + 1} to {above} have equal eigenvalues, so the data do not say "
                f"which {self.n_components} are largest. Keep {below} or {above}."
            )
        return self.n_components

    def hypothesis(self, design: Design) -> Hypothesis:
        """The restrictions that the dropped components are zero, in the original units."""
        return design.memo("dropped components", self, lambda: self._hypothesis(design))

    def _hypothesis(self, design: Design) -> Hypothesis:
        dropped = weak_components_zero(design, self.directions(design), self.count(design))
        matrix = dropped.matrix
        weights = np.abs(divide(matrix, design.scales, 0.0))
        weights /= weights.max(axis=1, keepdims=True)
        matrix[weights <= 1e-13] = 0.0
        # Each row is solved for the last coefficient that has much weight in it.
        leading = -1 - np.argmax(weights[:, ::-1] > 0.6, axis=1)
        matrix /= np.take_along_axis(matrix, leading[:, None], axis=1)
        labels = tuple(f"{spell(row, design.names)} = 0" for row in matrix)
        return replace(dropped, matrix=matrix, value=np.zeros(len(matrix)), labels=labels)

    def shares(
        self, design: Design, outcome: Outcome, fit: CanonicalFit
    ) -> tuple[FloatArray, Tuning]:
        count, hypothesis = self.count(design), self.hypothesis(design)
        try:
            fvalue = hypothesis.fvalue(outcome)
            pvalue = hypothesis.reference(outcome).pvalue(fvalue)
        except NotApplicable:  # The estimate does not depend on the test.
            fvalue = pvalue = np.array(np.nan)
        explained = divide(fit.eigenvalues[:count].sum(), fit.eigenvalues.sum(), 1.0)
        values = {"n_components": count, "k": self.k, "explained": explained}
        values |= {"fvalue": fvalue, "pvalue": pvalue}
        tuning: dict[str, Any] = {name: np.full(fit.rss.shape, v) for name, v in values.items()}
        if not fit.rss.ndim:
            tuning["restrictions"] = list(hypothesis.labels)
        return fit.kept(self.k) * (np.arange(fit.rank) < count), tuning

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        tuning, hypothesis = estimate.tuning, self.hypothesis(design)
        penalty = f", with k = {self.k:.4g}" if self.k else ""
        text = (
            f"Keeps {tuning['n_components']} of {design.n_slopes} components, "
            f"{tuning['explained']:.2%} of the regressors' variance{penalty}."
        )
        if not hypothesis.rank:
            return text
        imposed = "the restrictions in tuning['restrictions']"
        if np.count_nonzero(hypothesis.matrix) <= MOST_TERMS_SHOWN:
            rounded = np.char.mod("%.4g", hypothesis.matrix).astype(float)
            imposed = "; ".join(f"{spell(row, design.names)} = 0" for row in rounded)
        test = f"F = {tuning['fvalue']:.4g} on {hypothesis.rank} df, p = {tuning['pvalue']:.3f}"
        test = "no test is possible" if np.isnan(tuning["fvalue"]) else test
        return f"{text} That imposes {imposed} ({test})."

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        if not (self.k or self.hypothesis(design).rank):
            return Guarantee.equal(design)
        return Guarantee("No guarantee: its risk has no bound.")
