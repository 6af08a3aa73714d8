"""Ridge with a penalty for each term, whose step from OLS is limited to what noise explains."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.canonical import Canonical, spectrum
from ...core.design import Design
from ...core.outcome import Outcome
from ...core.rule import Estimate, Rule
from ...core.standardization import standardize, undetermined_rows
from ...utility.arrays import BoolArray, FloatArray, IntArray, divide
from .canonical_fit import inner, slices
from .penalty import (
    Names,
    check_names,
    column_multiples,
    describe_free,
    free_columns,
    penalized_components,
)

ROUNDS = 4  # EM steps that fit the terms' prior variances.
GRID = np.linspace(0, 1, 64)  # Places in the range of log k that is averaged over.
# These were chosen on real data; see docs/prediction-study.md.
VIF_PENALTY = 0.03
# The squared step from OLS, in error variances, that is allowed for each degree of freedom removed
# and for each near dependency: an eigenvalue well below NEARLY_SINGULAR.
PER_DF, PER_DEPENDENCY, NEARLY_SINGULAR = 1.2, 2.0, 0.003


@dataclass(frozen=True, eq=False)
class AutoRidge(Rule):
    """Ridge for prediction, with nothing to tune: a large coefficient earns a small penalty.

    It needs only sufficient statistics, and works with more columns than rows.

    Parameters
    ----------
    unpenalized : str or list of str
        Terms to leave free, as the intercept and the fit's ``focus`` always are.

    Notes
    -----
    Each term has its own prior variance, which a few rounds of EM fit as for a Cauchy prior; the
    columns of a factor share one. The overall penalty is averaged over its posterior rather than
    picked. If that moves the fit further from OLS than noise can explain, the step is shortened
    as in a Stein rule, which bounds the risk given 3 residual degrees of freedom. It can still be
    worse than OLS; `MultipleStein` cannot. A robust covariance changes only the inference.

    ``tuning`` holds a typical penalty ``k`` on the correlation scale, the share of the ``step``
    that was taken, and the effective ``df``.
    """

    unpenalized: Names = ()

    is_costly = True

    def __post_init__(self) -> None:
        self._set(unpenalized=check_names("unpenalized", self.unpenalized))

    @property
    def resolves_singularity(self) -> bool:
        return not self.unpenalized

    @property
    def multiples(self) -> dict[str, float]:
        """The multiple of the penalty on each term that does not get the usual one."""
        return dict.fromkeys(self.unpenalized, 0.0)

    def undetermined(self, design: Design, exog: FloatArray) -> BoolArray:
        return undetermined_rows(design, exog, free_columns(design, self.multiples))

    def apply(self, design: Design, outcome: Outcome) -> Estimate:
        standard, spared = standardize(design), self.multiples
        components = design.memo(
            "penalty", self, lambda: penalized_components(design, "correlation", spared)
        )
        penalized = column_multiples(design, standard, spared) > 0
        terms = np.unique(standard.terms(design)[penalized], return_inverse=True)[1]
        rss, scores = np.ravel(outcome.rss), outcome.scores.reshape(-1, design.rank)
        departure = components.departure(scores)

        # Draws with nothing to shrink, or with a perfect fit despite spare rows, stay at OLS.
        params = outcome.params.reshape(len(rss), -1).copy()
        k, step, df = np.zeros(len(rss)), np.ones(len(rss)), np.full(len(rss), float(design.rank))
        noisy = np.flatnonzero(departure.any(axis=1) & ((rss > 0) | (outcome.df_resid == 0)))
        for some in slices(len(noisy), components.rank * (len(terms) + len(GRID))):
            draws = noisy[some]
            # In units of the response's own size, no square can overflow.
            unit = np.hypot(np.abs(departure[draws]).max(axis=1), np.sqrt(rss[draws]))
            data = Draws(departure[draws] / unit[:, None], rss[draws] / unit**2, outcome.df_resid)
            slopes, k[draws], removed = _adaptive_ridge(components, terms, data)
            slopes, step[draws] = _limit_step(components, data, slopes, removed)
            df[draws] -= step[draws] * removed
            coefficients = np.zeros((len(penalized), len(draws)))
            coefficients[penalized] = slopes.T * unit
            rest = scores[draws]
            rest[:, design.rank - design.n_slopes :] -= (standard.factor @ coefficients).T
            params[draws] = standard.expand(design, coefficients).T + components.target(rest)
        tuning = {"k": k, "step": step, "df": df}
        return Estimate(
            params.reshape(outcome.params.shape),
            {name: values.reshape(np.shape(outcome.rss)) for name, values in tuning.items()},
        )

    def describe(self, design: Design, outcome: Outcome, estimate: Estimate) -> str:
        k, step, df = (estimate.tuning[name] for name in ("k", "step", "df"))
        base = design.base.label
        if not k:
            return f"Equals {base}: the fit is perfect, or there is no slope to penalise."
        limited = f" Takes {step:.2f} of the step from {base}." if step < 1 else ""
        return (
            f"A penalty for each term, around k = {k:.4g} on the correlation scale; {df:.2f} "
            f"effective df of {design.rank}.{limited}{describe_free(design, self.unpenalized)}"
        )


class Draws(NamedTuple):
    """OLS fits: the ``departure`` along each component, (draws, p), and ``rss``, (draws,)."""

    departure: FloatArray
    rss: FloatArray
    df_resid: int


def _adaptive_ridge(
    components: Canonical, terms: IntArray, data: Draws
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each draw's slopes on Z, its typical penalty and the degrees of freedom that it removes."""
    columns, sizes = components.columns, np.bincount(terms)
    order, starts = np.argsort(terms, kind="stable"), sizes.cumsum() - sizes

    def term_sums(values: FloatArray) -> FloatArray:
        return np.add.reduceat(values[..., order], starts, axis=-1)

    def normalized(variances: FloatArray) -> FloatArray:
        return variances / np.exp(np.log(variances).mean(axis=-1, keepdims=True))

    # The prior variance is larger for a term that correlates with the response or with other terms.
    loads = components.vectors**2
    inflation = term_sums(loads @ (1 / (components.eigenvalues + VIF_PENALTY)))
    inflation = (inflation + 1e-12) / (term_sums(loads.sum(axis=1)) + 1e-12)
    marginal = term_sums((data.departure @ columns.T) ** 2) / sizes
    variances = prior = normalized(inflation * (0.5 + marginal / marginal.mean(-1, keepdims=True)))

    for _ in range(ROUNDS):
        deviations = np.sqrt(variances)[:, terms]
        left, values, vectors = spectrum(columns.T * deviations[:, None])
        rotated = (data.departure[:, None] @ left)[:, 0]
        removed, k = _average_over_penalties(values**2, rotated**2, data)
        kept = 1 - removed
        slopes = deviations * (vectors @ (kept * rotated / values)[..., None])[..., 0]
        noise = (data.rss + inner(removed, rotated**2)) / (data.df_resid + components.rank)
        # The EM step: each slope's posterior mean square, in units of the prior's scale.
        uncertain = deviations**2 * (1 - (vectors**2 @ kept[..., None])[..., 0])
        squares = (k / noise)[:, None] * slopes**2 + uncertain
        variances = normalized((prior + term_sums(squares)) / (1 + sizes))
    return slopes, k, removed.sum(axis=-1)


def _average_over_penalties(
    eigenvalues: FloatArray, squares: FloatArray, data: Draws
) -> tuple[FloatArray, FloatArray]:
    """Posterior means of the share removed from each component, and of k on the log scale."""
    # With a strong signal the best k is near noise over signal, far below the least eigenvalue.
    noise = np.where(data.rss > 0, data.rss / max(data.df_resid, 1), np.inf)
    wanted = noise / inner(squares, 1 / eigenvalues)
    low, high = np.log(np.minimum(eigenvalues[:, -1], wanted)) - 4, np.log(eigenvalues[:, 0]) + 7
    log_k = low[:, None] + (high - low)[:, None] * GRID
    k = np.exp(log_k)[..., None]
    removed = k / (eigenvalues[:, None] + k)
    misfit = (removed @ squares[..., None])[..., 0]
    # Relative to the least misfit, the logarithm keeps its digits however many rows there are.
    growth = np.log1p((misfit - misfit[:, :1]) / (data.rss[:, None] + misfit[:, :1]))
    count = data.df_resid + eigenvalues.shape[1]
    log_likelihood = (np.log(removed).sum(axis=-1) - count * growth) / 2
    # The prior density of the degrees of freedom removed is in proportion to their number.
    prior = inner(removed, eigenvalues[:, None] / (eigenvalues[:, None] + k)) * removed.sum(axis=-1)
    # Halving the log likelihood widens the average, which predicts better on real data.
    weights = prior * np.exp((log_likelihood - log_likelihood.max(axis=1, keepdims=True)) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    return (weights[:, None] @ removed)[:, 0], np.exp(inner(weights, log_k))


def _limit_step(
    components: Canonical, data: Draws, slopes: FloatArray, removed: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The slopes after a step from OLS that is too long to be noise is shortened, and its share."""
    if data.df_resid <= 2:
        return slopes, np.ones(len(slopes))
    step = data.departure - slopes @ components.columns
    dependencies = np.sum(NEARLY_SINGULAR / (components.eigenvalues + NEARLY_SINGULAR))
    allowed = (PER_DF * removed + PER_DEPENDENCY * dependencies) * data.rss / (data.df_resid - 2)
    share = np.minimum(divide(allowed, inner(step, step), 1.0), 1)
    ols = data.departure / np.sqrt(components.eigenvalues) @ components.vectors.T
    return share[:, None] * slopes + (1 - share[:, None]) * ols, share
