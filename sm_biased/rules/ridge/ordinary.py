"""Ordinary ridge regression."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np

from ...core.design import Design
from ...core.inference import Inference
from ...core.outcome import Outcome
from ...core.rule import Estimate, Rule
from ...core.standardization import undetermined_rows
from ...restrictions.restriction import RestrictionLike
from ...utility.arrays import BoolArray, FloatArray
from ...utility.checks import NotApplicable, check_number, choose
from .base import POSTERIOR_NOTE, PenaltyRule, Tuning, padded
from .canonical_fit import CanonicalFit
from .formulas import FORMULAS
from .leave_one_out import leave_one_out_penalty
from .penalty import Names, TargetLike, free_columns
from .search import SEARCHES, penalty_for_df, penalty_for_norm, penalty_for_rss

# What may be given in place of k.
GOALS = ("df", "max_norm", "rss_increase")
EDGES = {0: "nothing is shrunk", np.inf: "the penalised slopes are shrunk all the way"}
SELECTORS = SEARCHES | FORMULAS
LABELS = {"loo": "leave-one-out"} | {name: item.label for name, item in SELECTORS.items()}


@dataclass(frozen=True, eq=False)
class Ridge(PenaltyRule):
    """Minimise RSS plus k times the sum of squared standardised slopes.

    Parameters
    ----------
    k : float, str or callable
        The penalty, from 0 to infinity, or how to choose it: ``"hkb"``, ``"hk-iterated"``,
        ``"lawless-wang"``, ``"gcv"``, ``"loo"``, ``"cp"``, ``"reml"``, one of the further formulas
        that ``ridge_penalties()`` lists, or a function from one `CanonicalFit` to a number.
    scaling : {"correlation", "none"}
        Centre the slopes' columns and give them unit length, or only centre them.
    df : float, optional
        In place of k, the effective degrees of freedom, the intercept included.
    max_norm : float, optional
        In place of k, the greatest length of the penalised coefficients, on their scale.
    rss_increase : float, optional
        In place of k, how much the residual sum of squares may rise (Gruber, 1998, eq. 1.2.11).
    min_k : float
        The least k to accept when the data choose it. With 1e-4, a dependency among the columns
        that is exact but for rounding is never fitted.
    unpenalized : str or list of str
        Terms to leave free, as the intercept and the fit's ``focus`` always are.
    penalty_factors : dict of str to float, optional
        Multiples of k for some terms.
    target : dict, str or array, optional
        Coefficients to shrink towards, in their original units. Those not named go towards zero.
    subject_to : restriction, optional
        Exact linear restrictions that the estimate must obey (Gross, 2003).
    almost_unbiased : bool
        Take off the estimated bias (Singh, Chaubey and Dwivedi, 1986).

    Notes
    -----
    A component with eigenvalue :math:`l` is multiplied by :math:`f = l / (l + k)` (Hoerl and
    Kennard, 1970), or by :math:`1 - (1 - f)^2` in the almost unbiased form. The default is
    :math:`k = p s^2 / b'b` (Hoerl, Kennard and Baldwin, 1975). No choice here is guaranteed to
    beat OLS; see `MinimaxRidge`. ``tuning`` holds ``k``, ``df`` and, when the data chose k,
    ``at_edge``: whether it is ``min_k``, by default 0, or infinite.
    """

    k: float | str | Callable[[CanonicalFit], float] = "hkb"
    scaling: str = "correlation"
    _: KW_ONLY
    df: float | None = None
    max_norm: float | None = None
    unpenalized: Names = ()
    penalty_factors: dict[str, float] | None = None
    target: TargetLike = None
    subject_to: RestrictionLike = None
    almost_unbiased: bool = False
    rss_increase: float | None = None
    min_k: float = 0.0

    def __post_init__(self) -> None:
        self._check_penalty()
        if isinstance(self.k, str):
            self._set(k=choose("k", self.k, LABELS))
        elif np.iterable(self.k):
            raise ValueError(
                f"k must be one number; got {self.k!r}. For several use ridge_path(k) on the "
                "results, and for a penalty that differs by term use penalty_factors."
            )
        elif not callable(self.k):
            self._set(k=check_number("k", self.k, 0))
        goals = [name for name in GOALS if getattr(self, name) is not None]
        for name in goals:
            check_number(name, getattr(self, name), 0, strict=name == "max_norm")
        if len(goals) + (self.k != "hkb") > 1:
            raise ValueError(f"Give only one of k, df, max_norm and rss_increase; got {self}.")
        if check_number("min_k", self.min_k, 0, 1e100) and (goals or self.is_fixed):
            raise ValueError(
                f"min_k bounds a k that a named rule or your function chooses; got {self}. "
                "Leave min_k out."
            )
        if self.almost_unbiased and (goals or self.k in ("loo", *SEARCHES)):
            raise ValueError(
                "The almost unbiased form needs a number or a formula for k, because searches "
                f"judge ordinary ridge; got {self}."
            )

    @property
    def needs_rows(self) -> bool:
        return self.k == "loo"

    def simulated_as(self, design: Design) -> Rule:
        return self._with_gcv_if_long(design, "k")

    @property
    def is_fixed(self) -> bool:
        return isinstance(self.k, float) or self.df is not None

    @property
    def is_equivariant(self) -> bool:
        return super().is_equivariant and self.max_norm is None and self.rss_increase is None

    @property
    def resolves_singularity(self) -> bool:
        return self.k != 0 and all(self.multiples.values())

    def undetermined(self, design: Design, exog: FloatArray) -> BoolArray:
        free = free_columns(design, self.multiples) if self.k != 0 else range(len(design.names))
        return undetermined_rows(design, exog, free)

    def shares(
        self, design: Design, outcome: Outcome, fit: CanonicalFit
    ) -> tuple[FloatArray, Tuning]:
        k = np.full(fit.rss.shape, np.maximum(self._penalty(design, outcome, fit), self.min_k))
        edge = {} if self.is_fixed else {"at_edge": (k == self.min_k) | (k == np.inf)}
        return self.corrected(fit.kept(k)), {"k": k} | edge

    def _penalty(self, design: Design, outcome: Outcome, fit: CanonicalFit) -> FloatArray | float:
        if isinstance(self.k, int | float):
            return self.k
        if self.df is not None:
            return penalty_for_df(fit.eigenvalues, fit.n_free, self.df)
        if not fit.rank:
            return 0.0
        if self.max_norm is not None:
            return penalty_for_norm(fit, self.max_norm)
        if self.rss_increase is not None:
            return penalty_for_rss(fit, self.rss_increase)
        if self.k == "loo":
            return leave_one_out_penalty(design, self.directions(design), outcome, fit)
        if isinstance(self.k, str):
            return SELECTORS[self.k].choose(fit)
        # One draw at a time, so that a function written for a single fit is right in simulations.
        chosen = [np.asarray(self.k(fit.take(draw)))[()] for draw in np.ndindex(fit.rss.shape)]
        checked = [check_number("The k from your function", k, 0) for k in chosen]
        return np.reshape(checked, fit.rss.shape)

    def _used_factors(self, design: Design, outcome: Outcome, estimate: Estimate) -> FloatArray:
        components = self.directions(design)
        kept = CanonicalFit.of(design, components, outcome).kept(estimate.tuning["k"])
        return padded(components, self.corrected(kept))

    def named_inferences(
        self, design: Design, outcome: Outcome, estimate: Estimate
    ) -> dict[str, Callable[..., Inference]]:
        posterior = partial(self._posterior, design, outcome, estimate)
        return super().named_inferences(design, outcome, estimate) | {"posterior": posterior}

    def _posterior(
        self, design: Design, outcome: Outcome, estimate: Estimate, scale: str = "ols"
    ) -> Inference:
        if outcome.robust is not None or self.almost_unbiased:
            raise NotApplicable(
                "Only ordinary ridge under classical errors is a posterior mean. "
                "Use kind='sampling', or the default inference."
            )
        return self._with_scale(design, outcome, estimate, 0.5, POSTERIOR_NOTE, scale)

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        if not len(self.directions(design).eigenvalues):
            return "There is no slope to penalise." + self._describe_options(design)
        k, chosen, edge = estimate.tuning["k"], "", ""
        if self.max_norm is not None:
            chosen = f" (for a length of at most {self.max_norm:g})"
        elif self.rss_increase is not None:
            chosen = f" (for a rise in RSS of at most {self.rss_increase:g})"
        elif not self.is_fixed:
            chosen = f" ({LABELS[self.k] if isinstance(self.k, str) else 'your function'})"
        if estimate.tuning.get("at_edge", False):
            edge = f" That is the edge of the range: {EDGES.get(float(k), 'min_k')}."
        scale = self._describe_scale(design, estimate)
        return f"k = {k:.4g}{chosen} {scale}{edge}{self._describe_options(design)}"
