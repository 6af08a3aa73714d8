"""The residual, wild and pairs bootstraps of several rules on common draws."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest

import numpy as np
import pandas as pd

from ..core.outcome import Outcome
from ..core.rows import Rows
from ..covariance.base import Covariance
from ..least_squares.absorbed.within import less_effects, refitted
from ..least_squares.regression_design import RegressionDesign
from ..risk.experiment import require_finite, takes_many_draws
from ..utility.arrays import FloatArray, IntArray, squared_lengths
from ..utility.checks import NotApplicable
from ..utility.progress import with_progress
from ..utility.threads import over_ranges
from .refit import PartialDesign, Refitter, refitted_outcome

METHODS = ("residual", "wild", "pairs")
MAX_DRAWS = 100_000
MAX_KEPT_CELLS = 50_000_000
BATCH_CELLS = 2_000_000  # The errors that are held at once.
# Beyond LONG rows, resampled residuals are drawn and summed a block at a time.
LONG, BLOCK_ROWS = 20_000, 2048
POOL_SIZE = 2**16  # So many residuals fit the processor's cache.
SPREAD_NOTE = (
    "The bootstrap shows how much each estimate varies from sample to sample. It leaves out the "
    "bias, so it gives no confidence interval and no t statistic: for those use conf_int and bse."
)


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """The sampling spread of some estimators. It is not a basis for confidence intervals.

    Attributes
    ----------
    method : str
    draws : mapping of str to DataFrame
        Each estimator's coefficients, a row for each draw. They are NaN where the draw's rows do
        not identify them.
    draws_as_ols : Series
        For each estimator, the number of draws in which it could not apply and equals OLS.
    """

    method: str
    draws: Mapping[str, pd.DataFrame]
    draws_as_ols: pd.Series

    @property
    def std(self) -> pd.DataFrame:
        """Standard deviation of each coefficient (rows) under each estimator (columns)."""
        # Subtracting the median gives a fixed coefficient a spread of exactly zero.
        return pd.DataFrame({name: (d - d.median()).std() for name, d in self.draws.items()})

    @property
    def mean(self) -> pd.DataFrame:
        """The mean over the draws, which come from a world in which OLS is the truth."""
        return pd.DataFrame({name: draws.mean() for name, draws in self.draws.items()})

    def __repr__(self) -> str:
        count = len(self.draws["ols"])
        return (
            f"Standard deviations over {count:,} draws of the {self.method} bootstrap\n"
            f"{self.std.to_string(float_format='{:.4g}'.format)}\n"
            "They leave out the bias, and give no confidence interval."
        )


def check_method(method: str, rows: Rows, covariance: Covariance) -> None:
    """Refuse a bootstrap that would break the dependence or the variances that the fit allows."""
    if covariance.ways == 2:
        raise NotApplicable("No bootstrap here keeps two-way clustering. Cluster in one way.")
    if method == "residual" and covariance.is_robust:
        raise NotApplicable(
            "The residual bootstrap assumes independent errors of equal variance, which "
            f"cov_type={covariance.name!r} does not. Use method='wild' or 'pairs'."
        )
    if method == "pairs" and rows.sigma_root is not None:
        raise NotApplicable(
            "The pairs bootstrap needs independent rows, and sigma makes them correlated. "
            "Use method='residual'."
        )


def bootstrap(
    design: RegressionDesign,
    rows: Rows,
    covariance: Covariance,
    refitter: Refitter,
    method: str,
    count: int,
    rng: np.random.Generator,
) -> Bootstrap:
    """``count`` draws of every rule, each tuned afresh under ``covariance``."""
    design.observed.require_noise()
    params = np.empty((len(refitter.rules), count, len(design.names)))
    if method == "pairs":
        steps = with_progress(range(count), count, "Bootstrap")
        for draw, (positions, resampled) in zip(steps, _pairs(covariance, rows, rng)):
            taken, moments, _ = refitted(rows.take(positions))
            if (part := PartialDesign.of(design, moments)) is None:
                params[:, draw] = np.nan
                for name in list(refitter.rules)[1:]:
                    refitter.fail(name, "Those rows determine no coefficient.")
                continue
            found = refitter.apply_all(part, refitted_outcome(resampled, part, taken))
            params[:, draw] = np.where(part.identified, found, np.nan)
    else:
        world = _FixedRegressors(design, rows, covariance, refitter, rng)
        refit, held_rows = world.wild if method == "wild" else world.resampled, len(rows)
        is_independent = not rows.codes and rows.sigma_root is None
        if method == "residual" and len(rows) > LONG and is_independent and not refitter.needs_rows:
            refit, held_rows = world.resampled_in_blocks, 2 * BLOCK_ROWS
        size = max(BATCH_CELLS // max(held_rows, design.rank**2), 1)
        starts = range(0, count, size)
        for start in with_progress(starts, len(starts), "Bootstrap"):
            params[:, start : start + size] = refit(min(size, count - start))
        params[..., ~design.identified] = np.nan
    index, names = pd.RangeIndex(count, name="draw"), list(design.names)
    return Bootstrap(
        method,
        {name: pd.DataFrame(found, index, names) for name, found in zip(refitter.rules, params)},
        pd.Series({name: refitter.failures[name] for name in refitter.rules}),
    )


def _pairs(
    covariance: Covariance, rows: Rows, rng: np.random.Generator
) -> Iterator[tuple[IntArray, Covariance]]:
    """Endless resamples of whole clusters, or of circular blocks one longer than the HAC lag."""
    # A unit that lost rows to the resampling would lose its variation, so units stay whole too.
    units = max(rows.codes, key=np.max) if rows.codes else np.arange(len(rows))
    places = units if covariance.positions is None else covariance.positions
    codes, steps = np.unique(places, return_inverse=True)[1], np.arange(covariance.maxlags + 1)
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    count, ends = len(sizes), np.cumsum(sizes)
    while True:
        starts = rng.integers(count, size=(-(-count // len(steps)), 1))
        if not covariance.maxlags:  # Their order is then free, and memory is quickest in order.
            starts.sort(axis=0)
        chosen = (starts + steps).ravel()[:count] % count
        placed = np.repeat(np.arange(count), sizes[chosen])  # A repeat is a new cluster.
        taken = order[np.arange(len(placed)) + (ends[chosen] - np.cumsum(sizes[chosen]))[placed]]
        yield taken, covariance if covariance.positions is None else covariance.placed_at(placed)


@dataclass(eq=False)
class _FixedRegressors:
    """Responses made of the OLS fit and new whitened errors, on the same design.

    Each public method gives every rule's coefficients in ``count`` draws: (rules, draws, K).
    """

    design: RegressionDesign
    rows: Rows
    covariance: Covariance
    refitter: Refitter
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.rows, self.means = replace(self.rows, expected=None), self.design.moments.means
        self.residuals = self.rows.whitened_residuals(self.design.observed.params, self.means)
        self.observed = self.covariance.applied(self.design, self.design.observed, self.rows)

    @cached_property
    def _pool(self) -> FloatArray:
        """The centred residuals, scaled to have the unbiased variance.

        Very many are sorted into equal bins, and each bin's root mean square stands for it.
        """
        pool = self.residuals
        if len(pool) > 4 * POOL_SIZE:  # Picks from so many would each miss the processor's cache.
            edges = np.arange(POOL_SIZE + 1) * len(pool) // POOL_SIZE
            ordered = np.sort(pool)
            sizes = np.sqrt(np.add.reduceat(ordered**2, edges[:-1]) / np.diff(edges))
            pool = np.copysign(sizes, np.add.reduceat(ordered, edges[:-1]))
        centred = pool - pool.mean()
        return centred * np.sqrt(self.design.observed.scale / np.mean(centred**2))

    @cached_property
    def _to_flip(self) -> tuple[FloatArray, IntArray]:
        """Residuals scaled to give OLS the fit's robust covariance, and which sign each takes."""
        places, width = self.covariance.positions, self.covariance.maxlags + 1
        scaled = self.covariance.adjusted_residuals(self.design, self.rows, self.residuals)
        places = np.arange(len(scaled)) if places is None else places
        distinct, codes = np.unique(places, return_inverse=True)
        # Shorten gaps in time to the kernel's width, which saves draws and changes no correlation.
        return scaled, np.append(0, np.minimum(np.diff(distinct), width).cumsum())[codes]

    def wild(self, count: int) -> FloatArray:
        """Draws whose errors are the residuals times random signs."""
        (scaled, places), width = self._to_flip, self.covariance.maxlags + 1
        signs = self.rng.choice([-1.0, 1.0], (count, places.max() + width))
        if width > 1:  # Moving sums are correlated by Bartlett's kernel (Shao, 2010).
            sums = np.pad(signs, [(0, 0), (1, 0)]).cumsum(axis=1)
            signs = (sums[:, width:] - sums[:, :-width]) / np.sqrt(width)
        return self._from_errors(scaled * signs[:, places])

    def resampled(self, count: int) -> FloatArray:
        """Draws whose errors are picked from the residuals."""
        return self._from_errors(self.rng.choice(self._pool, (count, len(self.rows))))

    def resampled_in_blocks(self, count: int) -> FloatArray:
        """`resampled`, keeping only sums of the errors, with one reading for all the draws."""
        pool, seed, width = self._pool, int(self.rng.integers(2**63)), len(self.means) + 1

        def add(span: slice) -> FloatArray:
            sums = np.zeros((count, width + 1))
            # Each block has a seed of its own, so that the threads do not change the draws.
            for start in range(span.start + -span.start % BLOCK_ROWS, span.stop, BLOCK_ROWS):
                some = self.rows.take(slice(start, start + BLOCK_ROWS))
                own = np.random.default_rng([seed, start])
                _, block = next(some.blocks(self.means, BLOCK_ROWS))
                picks = own.integers(len(pool), size=(count, len(block)), dtype=np.uint32)
                errors = pool.take(picks, mode="wrap")
                sums += np.column_stack([errors @ block, squared_lengths(errors)])
            return sums

        sums = np.sum(over_ranges(add, len(self.rows), width), axis=0)
        return self._from_sums(sums[:, :-1], sums[:, -1], None)

    def _from_errors(self, errors: FloatArray) -> FloatArray:
        errors = less_effects(self.rows, errors)
        products = sum(errors[:, span] @ block for span, block in self.rows.blocks(self.means))
        return self._from_sums(np.asarray(products), np.sum(errors**2, axis=1), errors)

    def _from_sums(
        self, products: FloatArray, total: FloatArray, errors: FloatArray | None
    ) -> FloatArray:
        """The coefficients, from each draw's e'[1 X y] (``products``) and e'e (``total``)."""
        design, covariance, steps = self.design, self.covariance, products @ self.design.row_scores
        rss = total - np.sum(steps**2, axis=1)
        batch = Outcome(
            design.observed.params + steps @ design.root.T,
            design.observed.scores + steps,
            np.where(rss > 1e-13 * total, rss, 0.0),
            design.df_resid,
            design.df_resid,
        )
        batch = covariance.for_draws(design, self.observed, batch, self._responses(errors))
        return np.array([self._apply(name, batch, errors) for name in self.refitter.rules])

    def _apply(self, name: str, batch: Outcome, errors: FloatArray | None) -> FloatArray:
        """One rule on all the draws at once, or else on each with its own rows."""
        rule, design = self.refitter.rules[name], self.design
        with suppress(NotApplicable):  # It may be only some of the draws that it refuses.
            if takes_many_draws(rule, design, self.observed):
                require_finite(rule, params := rule.apply(design, batch).params)
                return params
        draws = zip_longest(range(len(batch.rss)), self._responses(errors))
        singles = (replace(batch.one_draw(draw), rows=rows) for draw, rows in draws)
        return np.array([self.refitter.apply(name, design, one) for one in singles])

    def _responses(self, errors: FloatArray | None) -> Iterator[Rows]:
        for error in () if errors is None else errors:
            endog = self.rows.endog + self.rows.unwhiten(error - self.residuals)
            yield replace(self.rows, endog=endog)
