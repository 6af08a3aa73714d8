"""The joint confidence set of OLS, moved to the positive-part Stein estimate."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..fit.member import Member
from ..restrictions.relations import spell
from ..rules import Stein
from ..utility.arrays import lengths
from ..utility.checks import NotApplicable, check_level, listing


class ConfidenceEllipsoid:
    """The values v with ``(v - center)' inv(covariance) (v - center) <= critical``.

    Attributes
    ----------
    matrix : DataFrame
        R: the J combinations of the coefficients that the set is for, a row each.
    center : Series
        Their estimates.
    covariance : DataFrame
        The covariance of their OLS estimates, as the F-test takes it.
    critical : float
        J times that test's critical value.
    alpha : float
    """

    def __init__(self, member: Member, alpha: float):
        design, outcome = member.fit.design, member.fit.outcome
        _require_coverage(member)
        hypothesis = design.hypothesis(member.rule.tested_restriction)
        hypothesis.require_testable(outcome)
        basis, matrix = hypothesis.basis, hypothesis.matrix
        self._root = matrix @ hypothesis.loadings
        if outcome.robust is None:
            self._root = self._root * np.sqrt(outcome.scale)
        else:
            self._root = self._root @ np.linalg.cholesky(basis.T @ outcome.robust.estimates @ basis)
        labels = [spell(row, design.names) for row in matrix]
        self.matrix = pd.DataFrame(matrix, labels, list(design.names), copy=True)
        self.center = pd.Series(matrix @ member.estimate.params, labels)
        self.covariance = pd.DataFrame(self._root @ self._root.T, labels, labels)
        self.alpha = check_level(alpha)
        self.critical = len(labels) * hypothesis.reference(outcome).critical(alpha)

    def __repr__(self) -> str:
        return (
            f"<{100 * (1 - self.alpha):g}% confidence ellipsoid for {listing(self.center.index)}>"
        )

    def contains(self, values: ArrayLike | Mapping[str, float]) -> bool:
        """Whether the set holds these values: J numbers, one for all, or a Series by label."""
        if isinstance(values, pd.Series | dict):
            values = pd.Series(values).reindex(self.center.index)
        point = np.asarray(values, dtype=float)
        if point.shape not in ((), self.center.shape) or not np.isfinite(point).all():
            raise ValueError(
                f"contains needs a finite value for each of {listing(self.center.index)}; "
                f"got {values}."
            )
        units = lengths(self._root, axis=1)
        gap = (point - self.center.to_numpy()) / units
        white = np.linalg.solve(self._root / units[:, None], gap)
        return bool(white @ white <= self.critical)


def _require_coverage(member: Member) -> None:
    rule, instead = member.rule, f"results.{member.fit.base_name}.confidence_ellipsoid()"
    if rule.is_base:
        return
    if not (type(rule) is Stein and rule.is_usual):
        raise NotApplicable(
            f"An ellipsoid moved to the estimate of {rule} can cover far less often than it "
            f"claims. Use Stein with its default options, or {instead}."
        )
    if member.fit.outcome.robust is not None:
        raise NotApplicable(
            "The recentred ellipsoid is known to keep its coverage only under classical errors. "
            f"Use {instead}, which follows cov_type."
        )
