"""A Stein rule that lets the data choose among many targets and keeps its guarantee."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ...core.canonical import canonical, tie_starts
from ...core.design import Design
from ...core.outcome import Outcome
from ...core.rule import Estimate, Guarantee, Rule
from ...core.standardization import standardize
from ...utility.arrays import FloatArray, IntArray, divide
from ...utility.checks import NotApplicable
from ...utility.threads import one_blas_thread

NODES = 3  # How many error variances the rule is averaged over.
# Weights are found for about this many blocks at a time, so that they stay in the cache.
CELLS = 16_000


@dataclass(frozen=True, eq=False)
class MultipleStein(Rule):
    """Shrink towards whichever simple fit the data favour, yet never do worse than OLS.

    It has nothing to tune, and ignores a restriction given to ``fit``. It needs 3 slopes and 4
    residual degrees of freedom.

    Notes
    -----
    Each target splits the slopes' fit into two orthogonal blocks: the strongest principal
    components and the rest, or one term and the rest. Every block of three or more dimensions is
    shrunk as by ``Stein(strength=2)``. The targets are averaged with weights that grow as their
    blocks come close to zero, in George's (1986) form, which dominates OLS under prediction loss
    with normal errors. ``tuning["kept"]`` is the length of the slopes' fit over that of OLS.

    A robust covariance leaves the estimate as it is, makes the intervals robust, and voids the
    guarantee.
    """

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        if design.n_slopes < 3 or outcome.df_resid < 4:
            raise NotApplicable(
                "MultipleStein needs at least 3 slopes and 4 residual degrees of freedom; got "
                f"{design.n_slopes} and {outcome.df_resid}. With fewer it has no guarantee. "
                "Use AutoRidge if you can do without one."
            )
        components, shape = canonical(design), np.shape(outcome.rss)
        targets = design.memo("Stein targets", None, lambda: Targets.of(design))
        # Draws go last, so that sums over a few targets still run along long rows.
        scores = components.basis.T @ outcome.scores.reshape(-1, design.rank).T
        deviation = np.sqrt(outcome.rss).reshape(-1)
        # A perfect fit has no noise to remove: its pull is multiplied by zero.
        scaled = scores / np.where(deviation > 0, deviation, np.inf)
        pull = targets.pull(scaled, *variance_nodes(outcome.df_resid)) * deviation
        params = outcome.params - (pull.T @ components.loadings.T).reshape(outcome.params.shape)
        after, before = (np.square(part).sum(axis=0) for part in (scores - pull, scores))
        return Estimate(params, {"kept": np.sqrt(divide(after, before, 1.0)).reshape(shape)})

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        if not outcome.rss:
            return (
                f"Equals {design.base.label}: the fit is perfect, so there is no noise to remove."
            )
        return (
            f"Keeps {estimate.tuning['kept']:.4f} of the slopes' fit, shrinking towards the "
            "strongest components and single terms."
        )

    def guarantee(self, design: Design, outcome: Outcome) -> Guarantee:
        return Guarantee.dominates(design, outcome)


@dataclass(frozen=True, eq=False)
class Targets:
    """Ways to split the p principal components' scores into an inner block and an outer one.

    Attributes
    ----------
    cuts : ndarray
        For each of the first targets, how many of the strongest components are its inner block.
    axes : ndarray, n by p
        Orthonormal bases of the inner blocks of the other targets, which are terms.
    widths : ndarray
        How many of those axes each term has.
    large : ndarray
        The targets whose inner block has the three dimensions that it takes to be shrunk.
    constants : ndarray, (blocks, 1)
        The Stein constant c = 2 (q - 2) of a block of q dimensions, or 0 if q < 3: for each outer
        block, and then for each large inner one.
    log_prior : ndarray, (targets, 1)
        Each family of targets has a total weight of 1.
    """

    cuts: IntArray
    axes: FloatArray
    widths: IntArray
    large: IntArray
    constants: FloatArray
    log_prior: FloatArray

    @classmethod
    def of(cls, design: Design) -> "Targets":
        """The targets of a design that shrink anything."""
        components, count = canonical(design), design.n_slopes
        # Tied components are arbitrary rotations of each other, so no cut may part them.
        cuts = tie_starts(components.eigenvalues[:-2])
        axes, widths = _term_axes(components.columns, standardize(design).terms(design))
        if count < 5:
            useful = np.maximum(widths, count - widths) >= 3
            axes, widths = axes[useful.repeat(widths)], widths[useful]
        inner = np.concatenate([cuts, widths])
        (large,) = np.nonzero(inner >= 3)
        constants = np.maximum(2.0 * np.concatenate([count - inner, inner[large]]) - 4, 0)
        family_sizes = np.array([len(cuts), len(widths)])
        log_prior = -np.log(family_sizes.repeat(family_sizes))
        return cls(cuts, axes, widths, large, constants[:, None], log_prior[:, None])

    def pull(self, scores: FloatArray, variances: FloatArray, masses: FloatArray) -> FloatArray:
        """What to take off scores, (p, draws), on average over these error variances."""
        along, count, first_term = self.axes @ scores, len(self.log_prior), len(self.cuts)
        shares = self._squared_lengths(scores, along)
        step = max(CELLS // len(shares), 16)
        for start in range(0, scores.shape[1], step):
            some = shares[:, start : start + step]
            some[:] = self._shares(some, variances, masses)
        # Each target removes its outer block's share from all scores, then adjusts its inner block.
        corrections = -shares[:count]
        corrections[self.large] += shares[count:]
        by_cut = np.zeros((len(scores) + 1, scores.shape[1]))
        by_cut[self.cuts] = corrections[:first_term]
        removed = shares[:count].sum(axis=0) + _running_sums(by_cut[:0:-1])[::-1]
        along *= corrections[first_term:].repeat(self.widths, axis=0)
        return removed * scores + self.axes.T @ along

    def _squared_lengths(self, scores: FloatArray, along: FloatArray) -> FloatArray:
        squares, terms = np.square(scores), np.square(along)
        if len(terms) > len(self.widths):
            terms = np.add.reduceat(terms, self.widths.cumsum() - self.widths)
        # Summing from each end spares a subtraction, in which the weak components would be lost.
        strong, weak = _running_sums(squares), _running_sums(squares[::-1])
        inner = np.concatenate([strong[self.cuts - 1], terms])
        return np.concatenate([weak[-1 - self.cuts], weak[-1] - terms, inner[self.large]])

    def _shares(self, blocks: FloatArray, variances: FloatArray, masses: FloatArray) -> FloatArray:
        """The share removed from each block times its target's weight, averaged over variances."""
        count = len(self.log_prior)
        ratio = blocks / (np.maximum(self.constants, 1) * variances[:, None, None])
        beyond = np.maximum(ratio, 1)
        # A target's weight is the product of its blocks' marginal densities: normal up to the Stein
        # threshold, and a power of the length beyond. One array holds their logs and then the
        # weights.
        weights = np.minimum(ratio, 1, out=ratio)
        weights += np.log(beyond)
        weights -= 1
        weights *= self.constants / -4
        targets = weights[:, :count]
        targets[:, self.large] += weights[:, count:]
        targets += self.log_prior
        targets -= targets.max(axis=1, keepdims=True)
        np.exp(targets, out=targets)
        targets *= masses[:, None, None] / targets.sum(axis=1, keepdims=True)
        weights[:, count:] = targets[:, self.large]
        weights /= beyond
        return weights.sum(axis=0) * (self.constants > 0)


def _running_sums(rows: FloatArray) -> FloatArray:
    """Cumulative sums down the rows. numpy's go a column at a time, which is slow for long rows."""
    if rows.shape[1] < 100:
        return rows.cumsum(axis=0)
    sums = rows.copy()
    for before, row in pairwise(sums):
        row += before
    return sums


def _term_axes(columns: FloatArray, terms: IntArray) -> tuple[FloatArray, IntArray]:
    """An orthonormal basis for each term's unit columns, stacked as rows, and each one's size."""
    counts = np.bincount(terms)
    if len(counts) == len(terms):
        return columns, counts
    single = columns[counts[terms] == 1]
    bases = []
    for term in np.flatnonzero(counts > 1):
        own = columns[terms == term]
        products = own @ own.T
        # scipy has BLAS threads of its own, which once woken would take cores from numpy's.
        with one_blas_thread():
            # Pivoting finds the rank, which for a factor is one less than its levels.
            upper, order, rank, _ = lapack.dpstrf(products, tol=1e-7)
            bases.append(solve_triangular(upper[:rank, :rank], own[order[:rank] - 1], trans="T"))
    return np.concatenate([single, *bases]), np.array([1] * len(single) + [*map(len, bases)])


@lru_cache(maxsize=256)
def variance_nodes(df_resid: float, count: int = NODES) -> tuple[FloatArray, FloatArray]:
    """Error variances over RSS, and their masses, over which the rule is averaged.

    RSS is split at random into a part that sets the weights and an independent part that sizes the
    step. The share has a beta distribution, and these are its Gauss nodes; see the manual.
    """
    first = max(0.4 * df_resid, 3.0)
    second = df_resid - first
    nodes, masses = _gauss_beta(first / 2 - 1, second / 2 + 1, count)
    return nodes * second / ((first - 2) * (second + 2)), masses


def _gauss_beta(alpha: float, beta: float, count: int) -> tuple[FloatArray, FloatArray]:
    """Golub and Welsch's rule from the canonical moments. scipy's overflows for large shapes."""
    order = np.arange(1, 2 * count)
    moments = (order // 2 + alpha * (order % 2)) / (alpha + beta + order - 1)
    chain = np.append(0.0, moments * (1 - np.append(0.0, moments[:-1])))
    beside = np.sqrt(chain[1:-1:2] * chain[2::2])
    nodes, vectors = np.linalg.eigh(np.diag(chain[::2] + chain[1::2]) + np.diag(beside, -1))
    return nodes, vectors[0] ** 2
