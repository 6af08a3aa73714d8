"""Whether the residuals contradict the independent errors of equal variance that a fit assumed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..core.hypothesis import Hypothesis
from ..core.robust import RobustCovariance
from ..core.rows import Blocks, Rows
from ..least_squares.absorbed.leverages import largest_factor, level_shares, rough_leverages
from ..least_squares.absorbed.within import less_effects
from ..least_squares.orthonormal import leverage_probe, residual_blocks
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray, IntArray, divide, squared_lengths
from .base import Covariance
from .clustered import Clustered
from .heteroskedastic import HC1, HC2
from .leverage import inflation
from .sampling import recoded
from .serial import NeweyWest

# Together these raise a false alarm in about 3% of samples.
VARIANCE_LEVEL, CORRELATION_LEVEL = 0.02, 0.01
MAX_LAGS = 40  # The check only judges whether correlation matters, and more lags are slow.
NULL_DRAWS = 199
SHORT = 20_000  # Up to this many rows, exact leverages and simulation are affordable.


@dataclass(frozen=True, eq=False)
class ResidualCheck:
    """A ``finding`` in the residuals, with the ``advice`` on ``fit`` that allows for it.

    ``robust`` is the scores' covariance under that advice. All are empty if nothing was found.
    """

    finding: str = ""
    advice: str = ""
    robust: RobustCovariance | None = None


def check_residuals(
    design: RegressionDesign, rows: Rows, time: IntArray | None, groups: IntArray | None
) -> ResidualCheck:
    """Test for correlation and for unequal variances, and then whether the covariance moves."""
    if design.df_resid >= 3 and design.observed.rss:
        for finding, advice, covariance in _suspicions(design, rows, time, groups):
            robust = covariance.applied(design, design.observed, rows).robust
            if robust and any(_matters(design, robust, h) for h in _hypotheses(design)):
                return ResidualCheck(finding, advice, robust)
    return ResidualCheck()


def _suspicions(
    design: RegressionDesign, rows: Rows, time: IntArray | None, groups: IntArray | None
) -> Iterator[tuple[str, str, Covariance]]:
    advice = 'cov_type="CR3"'
    if groups is None and rows.codes:
        groups, advice = recoded(rows.codes[largest_factor(design)]), "groups= to cluster on"
    if groups is not None and groups.any() and _correlation(design, rows, time, groups):
        yield "correlation within groups", advice, Clustered().placed_at(groups).with_effects(rows)
    if groups is None and (serial := serial_covariance(design, rows, time)):
        other = " (or groups=, if the rows are sorted by group)" if time is None else ""
        yield "serial correlation", f'cov_type="HAC"{other}', serial
    if has_unequal_variances(design, rows.repeated()):
        if rows.codes:
            yield "unequal variances", f'{advice}, or cov_type="HC3"', HC1
        else:
            yield "unequal variances", 'cov_type="HC3"', HC2


def _hypotheses(design: RegressionDesign) -> list[Hypothesis]:
    return [one for one in dict.fromkeys([design.hypothesis(), design.zero_slopes]) if one.rank]


def _matters(design: RegressionDesign, robust: RobustCovariance, hypothesis: Hypothesis) -> bool:
    """Whether the covariance could void Stein's guarantee, or move a risk by about 0.05.

    Risks turn on the variances in the restricted directions: on their mean, on their share of the
    total, and on their extremes.
    """
    scale, rank, basis = float(design.observed.scale), hypothesis.rank, hypothesis.basis
    truth = robust.denoised(basis, hypothesis.free_basis, scale) / scale
    variances = np.linalg.eigvalsh(basis.T @ truth @ basis)
    return bool(
        not 0.85 < variances.mean() < 1.18
        or abs(variances.sum() / np.trace(truth) - rank / design.rank) > 0.05
        or not 2 / 3 < variances[0] <= variances[-1] < 1.5
        or (rank >= 3 and rank - 2 > 2 * (variances.sum() - 2 * variances[-1]))
    )


def serial_covariance(
    design: RegressionDesign, rows: Rows, time: IntArray | None
) -> NeweyWest | None:
    """A HAC covariance that suits the residuals, if they are clearly correlated."""
    if not (correlation := _correlation(design, rows, time, None)):
        return None
    # Andrews's (1991) bandwidth for the Bartlett kernel.
    lags = 1.1447 * (len(rows) * (2 * correlation / (1 - correlation**2)) ** 2) ** (1 / 3)
    positions = np.arange(len(rows)) if time is None else time
    return NeweyWest(positions=positions, maxlags=int(min(lags, len(rows) / 4, MAX_LAGS)))


def _correlation(
    design: RegressionDesign, rows: Rows, time: IntArray | None, groups: IntArray | None
) -> float:
    """The correlation of neighbouring errors, or 0 unless it is clearly something else.

    Neighbours are next in time, or else in row order, and in the same group. The fit itself
    correlates the residuals, by an amount that the regressors give and that is taken off.
    """
    if rows.counts is not None:  # Repeated rows are in no order of time.
        return 0.0
    keys = [key for key in (time, groups) if key is not None and rows.sigma_root is None]
    linked = np.ones(len(rows))
    if keys:
        order = np.lexsort(keys)
        rows = rows.take(order) if np.any(np.diff(order) != 1) else rows
        linked[1:] = 1.0 if groups is None else np.diff(groups[order]) == 0
    elif not np.any((steps := np.diff(rows.endog)) > 0) or not np.any(steps < 0):
        return 0.0  # The rows are sorted by the response, so their order is not that of time.
    excess = squares = pairs = 0.0
    induced = np.zeros(len(rows))
    # In longer data the correlation that fitting causes among residuals is negligible.
    is_short = len(rows) < 10 * design.rank**2
    probe = leverage_probe(design, 128) if is_short else design.row_scores[:, :0]
    if rows.codes:  # Demeaning makes the residuals within a level negatively correlated.
        shares, codes = level_shares(design, rows), rows.codes[largest_factor(design)]
        induced[1:] = np.sqrt(shares[1:] * shares[:-1]) * (codes[1:] == codes[:-1])
    for span, residuals, block in residual_blocks(design, design.observed.params, rows):
        links = linked[span][1:]
        residuals /= np.sqrt(design.observed.scale)
        products = (residuals[1:] * residuals[:-1] + induced[span][1:]) * links
        rotated = block @ probe
        excess += products.sum() + np.einsum("ij,ij->i", rotated[1:], rotated[:-1]) @ links
        squares, pairs = (
            squares + np.sum((products - products.sum() / len(block)) ** 2),
            pairs + links.sum(),
        )
    pairs *= design.df_resid / len(rows)
    is_clear = abs(excess) > -special.ndtri(CORRELATION_LEVEL / 2) * np.sqrt(max(squares, pairs))
    return float(np.clip(excess / pairs, -0.98, 0.98)) if is_clear else 0.0


def has_unequal_variances(design: RegressionDesign, rows: Rows) -> bool:
    """Whether the size of the residuals depends on the regressors.

    With few rows for each column the residuals are far from independent, so a finding is then
    confirmed against residuals simulated on the same design.
    """
    residuals = rows.whitened_residuals(design.observed.params, design.moments.means)
    (pvalue,) = _variance_pvalues(design, rows, residuals[None])
    columns = design.rank + design.moments.n_absorbed
    if pvalue > VARIANCE_LEVEL or len(rows) > min(50 * columns, SHORT):
        return bool(pvalue <= VARIANCE_LEVEL)
    errors = less_effects(rows, np.random.default_rng(0).standard_normal((NULL_DRAWS, len(rows))))
    means = design.moments.means
    scores = sum(errors[:, span] @ block for span, block in rows.blocks(means)) @ design.row_scores
    for span, block in rows.blocks(means):
        errors[:, span] -= scores @ design.row_scores.T @ block.T
    as_small = np.sum(_variance_pvalues(design, rows, errors) <= pvalue)
    return bool(as_small + 1 <= (NULL_DRAWS + 1) * (VARIANCE_LEVEL + 0.005))


def _variance_pvalues(design: RegressionDesign, rows: Rows, residuals: FloatArray) -> FloatArray:
    """For each row of residuals, a Bonferroni p-value from regressions of their sizes.

    The size is the root of the absolute studentised residual, which is nearly normal and shows
    small variances as well as large. One regression takes all the regressors together. Others each
    take one thing: a regressor or the fit, its square, or the leverage.
    """
    scales = np.r_[1.0, divide(np.sqrt(design.nobs), design.moments.spread, 1.0)]
    slopes = design.zero_slopes.departure(design.observed.scores) @ design.zero_slopes.basis.T
    slopes *= divide(np.sqrt(design.nobs), np.linalg.norm(slopes), 0.0)
    absorbed, row_scores = rough_leverages(design, rows), design.row_scores
    probe, fit = row_scores if len(rows) <= SHORT else leverage_probe(design), row_scores @ slopes

    def add(blocks: Blocks) -> FloatArray:
        """Sums of each feature: times each row of sizes, by itself, and squared."""
        total = np.zeros(())
        for span, block in blocks:
            leverages = squared_lengths(block @ probe)
            if probe is not row_scores and (high := leverages > 0.02).any():
                leverages[high] = squared_lengths(block[high] @ row_scores)
            factors = inflation(leverages + absorbed[span], 0.5)
            if not factors.all():
                block[factors == 0] = leverages[factors == 0] = 0.0
            sizes = np.vstack([np.sqrt(np.abs(residuals[:, span]) * factors), factors > 0])
            fitted = block @ fit
            others = np.array([fitted, fitted**2, leverages, sizes[-1]]).T
            block *= scales
            linear = sizes @ block
            block *= block
            quadratic = sizes @ block
            squares = [
                quadratic[-1],
                *(np.einsum("ij,ij->j", part, part) for part in (block, others)),
            ]
            sums = np.vstack([np.hstack([linear, quadratic, sizes @ others]), np.hstack(squares)])
            total = total + np.column_stack([sums, np.append(squared_lengths(sizes), 0.0)])
        return total

    found, width = np.sum(rows.map(add, design.moments.means), axis=0), len(scales)
    regressors = np.arange(1, width - 1)
    features = np.r_[regressors, width + regressors, 2 * width : 2 * width + 4]
    rotated = (found[:, :width] / scales) @ row_scores
    table, size_squares = np.hstack([rotated, found[:, features]]), found[:-2, -1]
    cross, sums_of, squares, count = table[:-2], table[-2], table[-1], table[-2, -1]
    means = cross[:, -1:] / count
    variance = size_squares[:, None] / count - means**2
    explained = divide((cross - means * sums_of) ** 2, variance, 0.0)
    together = special.chdtrc(max(design.n_slopes, 1), explained[:, : design.rank].sum(axis=1))
    spreads = (squares - sums_of**2 / count)[design.rank :]
    varying = spreads > 1e-9 * squares[design.rank :]
    singly = np.max(explained[:, design.rank :][:, varying] / spreads[varying], axis=1, initial=0.0)
    return 2 * np.minimum(together, max(varying.sum(), 1) * special.chdtrc(1, singly))
