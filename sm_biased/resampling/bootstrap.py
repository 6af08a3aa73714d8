"""The residual, wild and pairs bootstraps of several rules on common draws."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..core.arrays import FloatArray, IntArray
from ..core.checks import NotApplicable
from ..core.outcome import Outcome
from ..core.progress import with_progress
from ..core.rows import Rows
from ..least_squares.absorbed.within import less_effects, refitted
from ..least_squares.clustered import TwoWayClustered
from ..least_squares.covariance import Covariance
from ..least_squares.regression_design import RegressionDesign
from ..risk.experiment import require_finite, takes_many_draws
from .refit import PartialDesign, Refitter, refitted_outcome

METHODS = ("residual", "wild", "pairs")
MAX_DRAWS = 100_000
MAX_KEPT_CELLS = 50_000_000
BATCH_CELLS = 2_000_000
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
        # Measuring from a typical draw leaves a fixed coefficient with exactly no spread.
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
    if isinstance(covariance, TwoWayClustered):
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
        for draw, (positions, resampled) in zip(steps, _pairs(covariance, len(rows), rng)):
            taken, moments, _ = refitted(rows.take(positions))
            part = PartialDesign(design, moments)
            found = refitter.apply_all(part, refitted_outcome(resampled, part, taken))
            params[:, draw] = np.where(part.identified, found, np.nan)
    else:
        world = _FixedRegressors(design, rows, covariance)
        errors = world.resampler(rng) if method == "residual" else world.sign_flipper(rng)
        size = max(BATCH_CELLS // max(len(rows), design.rank**2), 1)
        starts = range(0, count, size)
        for start in with_progress(starts, len(starts), "Bootstrap"):
            params[:, start : start + size] = world.refit(
                refitter, errors(min(size, count - start))
            )
        params[..., ~design.identified] = np.nan
    index, names = pd.RangeIndex(count, name="draw"), list(design.names)
    return Bootstrap(
        method,
        {name: pd.DataFrame(found, index, names) for name, found in zip(refitter.rules, params)},
        pd.Series({name: refitter.failures[name] for name in refitter.rules}),
    )


def _pairs(
    covariance: Covariance, nobs: int, rng: np.random.Generator
) -> Iterator[tuple[IntArray, Covariance]]:
    """Endless resamples of whole clusters, or of circular blocks one longer than the HAC lag."""
    places = np.arange(nobs) if covariance.positions is None else covariance.positions
    codes, steps = np.unique(places, return_inverse=True)[1], np.arange(covariance.maxlags + 1)
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    count, ends = len(sizes), np.cumsum(sizes)
    while True:
        starts = rng.integers(count, size=(-(-count // len(steps)), 1))
        chosen = (starts + steps).ravel()[:count] % count
        placed = np.repeat(np.arange(count), sizes[chosen])  # A repeat is a new cluster.
        taken = order[np.arange(len(placed)) + (ends[chosen] - np.cumsum(sizes[chosen]))[placed]]
        yield taken, covariance if covariance.positions is None else covariance.placed_at(placed)


class _FixedRegressors:
    """Responses made of the OLS fit and new whitened errors, on the same design."""

    def __init__(self, design: RegressionDesign, rows: Rows, covariance: Covariance):
        self.design, self.rows, self.covariance = design, replace(rows, expected=None), covariance
        self.means = design.moments.means
        self.residuals = self.rows.whitened_residuals(design.observed.params, self.means)
        self.observed = covariance.applied(design, design.observed, self.rows)

    def resampler(self, rng: np.random.Generator) -> Callable[[int], FloatArray]:
        """Draws from the centred residuals, scaled to have the unbiased variance."""
        centred = self.residuals - self.residuals.mean()
        pool = centred * np.sqrt(self.design.observed.scale / np.mean(centred**2))
        return lambda size: rng.choice(pool, (size, len(pool)))

    def sign_flipper(self, rng: np.random.Generator) -> Callable[[int], FloatArray]:
        """Residuals times random signs, such that OLS has the fit's robust covariance."""
        places, width = self.covariance.positions, self.covariance.maxlags + 1
        scaled = self.covariance.adjusted_residuals(self.design, self.rows, self.residuals)
        places = np.arange(len(scaled)) if places is None else places
        distinct, codes = np.unique(places, return_inverse=True)
        # Closing a gap to the kernel's width changes no correlation.
        places = np.append(0, np.minimum(np.diff(distinct), width).cumsum())[codes]

        def errors(size: int) -> FloatArray:
            signs = rng.choice([-1.0, 1.0], (size, places.max() + width))
            if width > 1:  # Moving sums are correlated by Bartlett's kernel (Shao, 2010).
                sums = np.pad(signs, [(0, 0), (1, 0)]).cumsum(axis=1)
                signs = (sums[:, width:] - sums[:, :-width]) / np.sqrt(width)
            return scaled * signs[:, places]

        return errors

    def refit(self, refitter: Refitter, errors: FloatArray) -> FloatArray:
        """Every rule's coefficients, (rules, draws, K), for a row of errors per draw."""
        design, covariance, errors = self.design, self.covariance, less_effects(self.rows, errors)
        products = sum(errors[:, span] @ block for span, block in self.rows.blocks(self.means))
        steps, total = products @ design.row_scores, np.sum(errors**2, axis=1)
        rss = total - np.sum(steps**2, axis=1)
        batch = Outcome(
            design.observed.params + steps @ design.root.T,
            design.observed.scores + steps,
            np.where(rss > 1e-13 * total, rss, 0.0),
            design.df_resid,
            design.df_resid,
        )
        batch = covariance.for_draws(design, self.observed, batch, self._responses(errors))
        return np.array([self._apply(refitter, name, batch, errors) for name in refitter.rules])

    def _apply(
        self, refitter: Refitter, name: str, batch: Outcome, errors: FloatArray
    ) -> FloatArray:
        rule, design = refitter.rules[name], self.design
        with suppress(NotApplicable):  # It may be only some of the draws that it refuses.
            if takes_many_draws(rule, design, self.observed):
                require_finite(rule, params := rule.apply(design, batch).params)
                return params
        return np.array([refitter.apply(name, design, one) for one in self._singles(batch, errors)])

    def _singles(self, batch: Outcome, errors: FloatArray) -> Iterator[Outcome]:
        """Each draw on its own, with its rows."""
        for draw, rows in enumerate(self._responses(errors)):
            yield replace(batch.one_draw(draw), rows=rows)

    def _responses(self, errors: FloatArray) -> Iterator[Rows]:
        for error in errors:
            endog = self.rows.endog + self.rows.unwhiten(error - self.residuals)
            yield replace(self.rows, endog=endog)
