"""The fixed side of an estimation problem, as every rule sees it."""

import copy
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from ..restrictions.restriction import RestrictionLike, parse_restriction
from ..utility.arrays import FloatArray
from ..utility.checks import NotApplicable
from ..utility.layout import Layout
from .base_estimate import BaseEstimate
from .coordinates import Coordinates
from .hypothesis import Hypothesis, all_slopes_zero, impose, other_slopes_zero
from .outcome import Outcome, Truth

T = TypeVar("T")


class Design(Coordinates):
    """What a rule knows of the problem that stays the same from sample to sample.

    The fit builds it, and passes it to `Rule.apply`.

    Attributes
    ----------
    names : tuple of str
        The K coefficients.
    nobs, rank, df_resid, n_slopes : int
        ``nobs`` is net of any absorbed effects, and ``n_slopes`` is the rank less a constant.
    factor, root : ndarray
        ``factor`` takes coefficients to the orthonormal coordinates called scores, and ``root``
        takes them back.
    restriction : restriction or None
        The default for rules that have no restriction of their own. None sets all slopes to zero.
    focus : tuple of int
        The coefficients that matter, which penalties and searches leave alone.
    """

    def __init__(self, base: BaseEstimate, layout: Layout, restriction: RestrictionLike = None):
        super().__init__(base, layout)
        self.restriction = restriction
        self.focus: tuple[int, ...] = ()
        self._memo: dict[Hashable, tuple[object, Any]] = {}

    def with_restriction(self, restriction: RestrictionLike, focus: tuple[int, ...] = ()) -> Self:
        """The same design under another default restriction and focus, with nothing remembered."""
        design = object.__new__(type(self))
        vars(design).update(vars(self))
        design.restriction, design.focus, design._memo = copy.deepcopy(restriction), focus, {}
        return design

    def memo(self, purpose: str, key: object, build: Callable[[], T]) -> T:
        """``build()``, computed once for this design, purpose and key.

        Text and numbers are matched by value, any other key (a rule, a matrix) by identity.
        """
        by_value = key is None or isinstance(key, str | int | float)
        slot = (purpose, by_value, key if by_value else id(key))
        if slot not in self._memo:
            self._memo[slot] = (key, build())  # Holding the key stops its id from being reused.
        return self._memo[slot][1]

    def hypothesis(self, restriction: RestrictionLike = None) -> Hypothesis:
        """A restriction resolved on this design; None stands for the design's own.

        Returns
        -------
        Hypothesis
            With ``fvalue(outcome)``, the restricted fit ``target(outcome.scores)``, and
            ``blend(outcome, weight)``, which puts that weight on OLS.

        Raises
        ------
        ValueError
            If the restrictions cannot be read, contradict each other or are not estimable.
        """
        given = self.restriction if restriction is None else restriction
        if given is None:
            return self.zero_slopes if not self.focus else self._other_slopes_zero()
        return self.memo("hypothesis", given, lambda: impose(self, parse_restriction(given, self)))

    def _other_slopes_zero(self) -> Hypothesis:
        return self.memo("other slopes", None, lambda: other_slopes_zero(self, self.focus))

    @cached_property
    def zero_slopes(self) -> Hypothesis:
        """The hypothesis that the fit is constant, or zero in a model without a constant."""
        return all_slopes_zero(self)

    @cached_property
    def observed(self) -> Outcome:
        """The outcome of the data at hand, before any robust covariance is attached."""
        base = self.base
        return replace(self.outcome(base.scores, np.array(base.rss)), params=base.params)

    def outcome(self, scores: FloatArray, rss: FloatArray) -> Outcome:
        """The classical outcome of draws with these scores and residual sums of squares."""
        params, base = scores @ self.root.T, self.base
        return Outcome(params, scores, rss, self.df_resid, base.df_interval)

    def prior_g(self, given: float | None) -> float:
        """Zellner's g: as given, or else the number of observations."""
        return given or self.require_nobs("The default g")

    def require_nobs(self, purpose: str) -> int:
        """The number of observations, if the base estimate came with it."""
        if self.nobs is None:
            raise NotApplicable(f"{purpose} needs the number of observations, which is not known.")
        return self.nobs

    def truth(self, params: FloatArray, scale: float) -> Truth:
        """True coefficients and error variance, in the form that exact risks take."""
        return Truth(self.factor @ params, scale)
