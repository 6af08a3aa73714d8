"""What the base estimate found: the random input to every rule."""

from dataclasses import dataclass, replace

import numpy as np

from ..utility.arrays import FloatArray
from ..utility.checks import NeedsRows, NotApplicable, no_rows
from .noncentral import MANY
from .reference import Reference
from .robust import RobustCovariance
from .rows import Rows


@dataclass(frozen=True, eq=False)
class Outcome:
    """The base estimate of one sample, or of many: leading axes of the arrays are draws.

    Attributes
    ----------
    params : ndarray, (..., K)
        The coefficients b.
    scores : ndarray, (..., rank)
        The same fit in orthonormal coordinates, ``design.factor @ b``. Under classical errors
        they are independent with variance sigma squared. Sums of squares taken here keep their
        digits however collinear the design is.
    rss : ndarray, (...)
        Residual sum of squares; exactly zero when the fit is perfect but for rounding.
    df_resid : int
        Rows less rank.
    df_interval : float
        Degrees of freedom of the t reference for intervals; infinite for the normal.
    robust : RobustCovariance or None
        The estimated covariance of the scores; None under classical errors.
    rows : Rows or None
        The data of a single draw, for rules that declare `Rule.needs_rows`.
    """

    params: FloatArray
    scores: FloatArray
    rss: FloatArray
    df_resid: int
    df_interval: float
    robust: RobustCovariance | None = None
    rows: Rows | None = None

    @property
    def meat(self) -> FloatArray | None:
        """The scores' robust covariance, or None. Its sandwich has the identity for bread."""
        return None if self.robust is None else self.robust.matrix

    def one_draw(self, index: int) -> "Outcome":
        """One of the draws on the leading axis."""
        return replace(
            self,
            params=self.params[index],
            scores=self.scores[index],
            rss=np.asarray(self.rss[index]),
            robust=self.robust and self.robust.one_draw(index),
        )

    def some_draws(self, span: slice) -> "Outcome":
        """A range of the draws."""
        robust = self.robust
        if robust is not None and robust.estimates.ndim > 2:
            places = np.arange(len(self.rss))[span] % len(robust.estimates)
            robust = robust.with_estimates(robust.estimates[places])
        params, scores, rss = self.params[span], self.scores[span], self.rss[span]
        return replace(self, params=params, scores=scores, rss=rss, robust=robust)

    @property
    def scale(self) -> FloatArray:
        """The unbiased estimate of the error variance."""
        if self.df_resid <= 0:
            raise NotApplicable(
                "There are too few rows to estimate the error variance: no more than there are "
                "independent columns. Add rows, drop columns, or use Ridge with a number for k "
                "or with k='loo'."
            )
        return self.rss / self.df_resid

    def reference(self, rank: int) -> Reference:
        """The null distribution of an F statistic, unless the covariance is ``robust``."""
        # Under classical errors the F-test is exact, whatever the intervals use.
        return Reference(rank, self.df_resid if self.df_resid < MANY else self.df_interval)

    def require_noise(self) -> None:
        """Refuse to test on rounding errors."""
        if not (self.scale > 0).all():
            raise NotApplicable(
                "The fit is perfect but for rounding, so there is no error variance to test "
                "against. Check that the response is not constant or made from the regressors."
            )

    def require_rows(self, purpose: str) -> Rows:
        """A row for each observation, or an error that says how to get them."""
        if self.rows is None:
            raise NeedsRows(no_rows(purpose))
        return self.rows.repeated()


@dataclass(frozen=True, eq=False)
class Truth:
    """True coefficients, as ``scores``, and the true error variance."""

    scores: FloatArray
    scale: float


@dataclass(frozen=True, eq=False)
class ErrorMoments:
    """Exact bias and MSE matrix of an estimate's scores.

    For the coefficients they are ``root @ bias`` and ``root @ mse @ root.T``, with the design's
    ``root``. The trace of ``mse`` is the risk under prediction loss.
    """

    bias: FloatArray
    mse: FloatArray
