"""Robust covariances of the OLS scores, accumulated block by block.

statsmodels' own functions hold several copies of X; these agree with them and hold one block.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .arrays import FloatArray, IntArray, add_cross_products, mirrored
from .design import Design
from .outcome import Outcome
from .rows import Rows, residual_coefficients

HETEROSKEDASTIC = ("HC0", "HC1", "HC2", "HC3")
COV_TYPES = ("nonrobust", *HETEROSKEDASTIC, "HAC", "cluster")


@dataclass(frozen=True, eq=False)
class Covariance:
    """How to estimate the covariance of OLS.

    ``groups`` has a row of cluster codes, counted from zero, for each way of clustering.
    ``n_groups`` outlives them when the rows are removed.
    """

    kind: str = "nonrobust"
    use_t: bool = True
    maxlags: int = 0
    kernel: str = "bartlett"
    use_correction: bool = False
    df_correction: bool = True
    groups: IntArray | None = None
    n_groups: tuple[int, ...] = ()

    @property
    def label(self) -> str:
        """The type and its settings, for the summary."""
        if self.kind == "HAC":
            return f"HAC, {self.maxlags} lag{'s' * (self.maxlags != 1)}"
        if self.kind == "cluster":
            return f"{' x '.join(map(str, self.n_groups))} clusters"
        return self.kind

    def attach(self, design: Design, outcome: Outcome, meat: FloatArray | None) -> Outcome:
        """The outcome with this covariance's ``meat`` and reference distributions.

        Under classical errors the F-test is exact, and exact risks rest on it, so there ``use_t``
        changes only the coefficients' intervals and p-values.
        """
        df_test = self.df_denom(design) if self.use_t or self.kind == "nonrobust" else np.inf
        return replace(outcome, df_test=df_test, meat=meat, use_t=self.use_t)

    def df_denom(self, design: Design) -> int:
        """Degrees of freedom of t and F references."""
        clustered = self.kind == "cluster" and self.df_correction
        return min(self.n_groups) - 1 if clustered else design.df_resid

    def applied(self, design: Design, outcome: Outcome, rows: Rows | None) -> Outcome:
        """One draw's outcome under this covariance, with its rows attached."""
        outcome, meat = replace(outcome, rows=rows), None
        if self.kind != "nonrobust":
            outcome.require_noise()
            meat = self._meat(
                design, outcome.params, outcome.require_rows(f"cov_type={self.kind!r}")
            )
        return self.attach(design, outcome, meat)

    def _meat(self, design: Design, params: FloatArray, rows: Rows) -> FloatArray:
        if self.groups is not None:
            ways = [(1, codes) for codes in self.groups]
            if len(ways) == 2:  # Rows that share both clusters were counted twice.
                both = self.groups[0] * (self.groups[1].max() + 1) + self.groups[1]
                ways.append((-1, np.unique(both, return_inverse=True)[1]))
            sums = cluster_sums(design, params, rows, [codes for _, codes in ways])
            return np.sum(
                [sign * self.cluster_meat(design, total) for (sign, _), total in zip(ways, sums)], 0
            )
        if self.kind == "HAC":
            lags = np.arange(1, self.maxlags + 1)
            kernel = 1 - lags / (self.maxlags + 1) * (self.kernel == "bartlett")
            return self.correction(design) * _autocovariances(design, params, rows, kernel)
        return self.correction(design) * squared_scores(design, params, rows, self.kind)

    def correction(self, design: Design) -> float:
        """The small-sample multiplier of a covariance that is not clustered."""
        return design.nobs / design.df_resid if self.kind == "HC1" or self.use_correction else 1.0

    def cluster_meat(self, design: Design, sums: FloatArray) -> FloatArray:
        """The covariance from `cluster_sums`, with Stata's small-sample multiplier."""
        count = len(sums)
        correction = count / (count - 1) * (design.nobs - 1) / design.df_resid
        return (correction if self.use_correction else 1.0) * (sums.T @ sums)


def _blocks(
    design: Design, params: FloatArray, rows: Rows, rotate: bool
) -> Iterator[tuple[slice, FloatArray, FloatArray]]:
    """Each block's position, residuals and regressors: orthonormal if ``rotate``, else centred."""
    means = design.moments.means
    coefficients = residual_coefficients(params, means)
    for span, block in rows.blocks(means):
        yield span, block @ coefficients, block @ design.row_scores if rotate else block


def _must_rotate_rows(design: Design) -> bool:
    """Rotating the finished products is quicker, but squares the condition number."""
    spread = np.concatenate([[np.sqrt(design.moments.weight)], design.moments.spread])
    moderate = np.all((spread == 0) | ((spread > 1e-50) & (spread < 1e50)))
    return not (moderate and np.sum((design.row_scores * spread[:, None]) ** 2) < 1e5)


def squared_scores(design: Design, params: FloatArray, rows: Rows, kind: str) -> FloatArray:
    """White's sum of squared scores. It adds over sets of rows."""
    power = {"HC2": 0.5, "HC3": 1.0}.get(kind)
    rotate = power is not None or _must_rotate_rows(design)
    total = np.zeros((design.rank if rotate else len(design.row_scores),) * 2)
    for span, residuals, regressors in _blocks(design, params, rows, rotate):
        if power:
            slack = 1 - np.einsum("ij,ij->i", regressors, regressors)
            if slack.min() < 1e-10:
                raise ValueError(
                    f"{kind} divides by one less the leverage, and row "
                    f"{span.start + int(slack.argmin())} of those used has leverage 1 (it may "
                    "have a dummy to itself). Drop that row, or use HC1."
                )
            residuals /= slack**power
        regressors *= residuals[:, None]
        add_cross_products(total, regressors)
    total = mirrored(total)
    return total if rotate else design.row_scores.T @ total @ design.row_scores


def _autocovariances(
    design: Design, params: FloatArray, rows: Rows, kernel: FloatArray
) -> FloatArray:
    """Newey and West's weighted sum, carrying the last few scores from block to block."""
    lags, earlier = len(kernel), np.zeros((len(kernel), design.rank))
    half = np.zeros((design.rank, design.rank))
    band = sparse.csr_array((0, 0))
    for _, residuals, regressors in _blocks(design, params, rows, rotate=True):
        scores = np.vstack([earlier, regressors * residuals[:, None]])
        if band.shape[0] != len(residuals):
            weights, shape = [*kernel[::-1], 0.5], (len(residuals), len(scores))
            band = sparse.diags_array(weights, offsets=range(lags + 1), shape=shape, format="csr")
        half += scores[lags:].T @ (band @ scores)
        earlier = scores[len(scores) - lags :]
    return half + half.T


def cluster_sums(
    design: Design, params: FloatArray, rows: Rows, ways: list[IntArray]
) -> list[FloatArray]:
    """For each way of clustering, the scores summed within clusters. They add over sets of rows."""
    sums = [np.zeros((codes.max() + 1, len(design.row_scores))) for codes in ways]
    for span, residuals, regressors in _blocks(design, params, rows, rotate=False):
        steps = np.arange(len(residuals) + 1)
        for codes, total in zip(ways, sums):
            present, local = np.unique(codes[span], return_inverse=True)
            shape = (len(present), len(residuals))
            total[present] += sparse.csc_array((residuals, local, steps), shape) @ regressors
    return [total @ design.row_scores for total in sums]
