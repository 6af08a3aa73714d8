"""Monte Carlo experiments on a design of the user's choice."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..analysis.accuracy import Coefficients, read_params
from ..core.loss import LossLike, resolve_loss
from ..core.rule import Rule
from ..fit.regression import RegressionFit
from ..inputs.array_data import read_arrays
from ..inputs.stats import SufficientStats
from ..least_squares.regression_design import RegressionDesign
from ..restrictions.restriction import RestrictionLike
from ..results.comparison import run_all
from ..results.monte_carlo import MonteCarlo
from ..risk.experiment import check_draws, takes_many_draws
from ..risk.records import Record
from ..risk.samples import ErrorDraw, Generator, Population
from ..utility.arrays import FloatArray
from ..utility.checks import check_count, check_level, check_number, choose
from ..utility.progress import with_progress

ERRORS = ("normal", "t", "heteroskedastic")
MEASURES = ("bias", "mse", "coverage", "length")


def monte_carlo(
    exog: ArrayLike | Callable[[Generator], ArrayLike],
    params: Coefficients,
    estimators: Mapping[str, Rule] | None = None,
    *,
    errors: str | Callable[[Generator, FloatArray], ArrayLike] = "normal",
    scale: float = 1.0,
    df: float | None = None,
    restriction: RestrictionLike = None,
    loss: LossLike = "prediction",
    alpha: float = 0.05,
    cov_type: str | None = None,
    cov_kwds: Mapping[str, object] | None = None,
    use_t: bool | None = None,
    calibrate: bool = True,
    draws: int = 10_000,
    seed: int = 0,
) -> MonteCarlo:
    """Fit every estimator to the same simulated samples, tuning it afresh in each.

    Parameters
    ----------
    exog : array_like, or function of a numpy ``Generator``
        The regressors, with their constant. A function draws new ones for each sample.
    params : array_like, Series or dict
        The true coefficients.
    estimators : dict of str to rule, optional
        By default those of `BiasedRegression.fit`.
    errors : {"normal", "t", "heteroskedastic"} or function
        Heteroskedastic errors are normal, with variances in proportion to the rows' leverages.
        A function takes a ``Generator`` and the regressors as an array, and returns one sample's
        errors.
    scale : float
        The average error variance. A function's errors are multiplied by its root.
    df : float, optional
        Degrees of freedom of t errors, above 2; by default 5.
    loss : {"prediction", "coefficients", "standardized"} or matrix
        With random regressors the named losses are those of each sample's own design. For the
        error in predicting a new row, give the matrix ``E[x x']``.
    alpha : float
        Level of the intervals, and of the default pre-test.
    restriction, cov_type, cov_kwds, use_t, calibrate
        As for `BiasedRegression.fit`.
    draws : int
        From 100 to 10,000,000. Memory does not grow with it.
    seed : int

    Returns
    -------
    MonteCarlo
        Each estimator's ``risk``, and the bias and coverage of its ``coefficients``.

    Examples
    --------
    >>> found = smb.monte_carlo(model.exog, [1, 0, 0, 0], {"stein": rules.Stein()})
    >>> found.risk["risk"].round(1).to_dict()
    {'ols': 1.0, 'stein': 0.7}
    """
    draws, alpha = check_draws(draws), check_level(alpha)
    pilot_rng, rng = np.random.default_rng(check_count("seed", seed)).spawn(2)
    scale = check_number("scale", scale, 0, strict=True)
    errors = errors if callable(errors) else choose("errors", errors, ERRORS)
    first = exog(pilot_rng) if callable(exog) else exog
    regressors, design = _read_exog(first)
    truth = read_params("params", params, design.names)
    draw_errors = _error_draw(errors, scale, df)

    # One ordinary fit checks the arguments, and finds the default estimators that apply.
    endog = regressors @ truth + draw_errors(pilot_rng, regressors, 1)[0]
    reading = read_arrays(endog, first)
    stats = SufficientStats.from_reading(reading)
    fit = RegressionFit.build(
        stats,
        reading.sample,
        restriction=restriction,
        alpha=alpha,
        cov_type=cov_type,
        cov_kwds=cov_kwds,
        use_t=use_t,
        calibrate=calibrate,
    )
    members, label = run_all(fit, estimators)._members, resolve_loss(fit.design, loss).label
    records = {
        name: Record(member.rule, takes_many_draws(member.rule, fit.design, fit.outcome))
        for name, member in members.items()
    }

    population = Population(fit.design, regressors, truth, fit.covariance, fit.outcome)
    needs_rows = fit.covariance.is_robust or any(m.rule.needs_rows for m in members.values())
    with_rows = needs_rows or errors != "normal"
    slow = any(record.rule.is_costly or not record.takes_many_draws for record in records.values())
    is_singly = callable(exog) or population.has_own_references
    size = 1 if is_singly else min(population.block_size(with_rows), 256 if slow else draws)
    starts = range(0, draws, size)
    sizes = (min(size, draws - start) for start in starts)
    if callable(exog):
        blocks = population.random(
            rng, draws, draw_errors, lambda rng: _checked("exog", exog(rng), regressors.shape)
        )
    elif with_rows:
        blocks = population.fixed(rng, sizes, draw_errors)
    else:
        blocks = population.normal(rng, sizes, scale)
    for block in with_progress(blocks, len(starts), "Monte Carlo"):
        for record in records.values():
            record.add(block, truth, loss, alpha)
    notes = {name: member.problem for name, member in members.items() if member.problem}
    return MonteCarlo(*_tables(records, fit.design), draws, label, notes)


def _read_exog(exog: ArrayLike | pd.DataFrame) -> tuple[FloatArray, RegressionDesign]:
    if np.ndim(exog) not in (1, 2):
        raise TypeError(
            "exog must be a matrix of regressors, or a function that draws one from a Generator; "
            f"got {type(exog).__name__}. For a formula, use patsy.dmatrix."
        )
    reading = read_arrays(np.zeros(np.shape(exog)[0]), exog)
    return reading.sample.rows.exog, RegressionDesign(reading.moments, reading.layout)


def _checked(name: str, drawn: ArrayLike, shape: tuple[int, ...]) -> FloatArray:
    values = np.array(drawn, dtype=float)
    values = values[:, None] if values.ndim < len(shape) and values.ndim else values
    if values.shape != shape or not np.isfinite(values).all():
        raise ValueError(
            f"The function given as {name} must return finite numbers of shape {shape} every "
            f"time; got shape {values.shape} with {np.sum(~np.isfinite(values))} not finite."
        )
    return values


def _error_draw(
    errors: str | Callable[[Generator, FloatArray], ArrayLike], scale: float, df: float | None
) -> ErrorDraw:
    if df is not None and errors != "t":
        raise ValueError(f"df is for errors='t'; got errors={errors!r}.")
    tails = 5.0 if df is None else check_number("df", df, 2, strict=True)

    def draw(rng: Generator, exog: FloatArray, count: int) -> FloatArray:
        shape = count, len(exog)
        if callable(errors):
            exog = np.broadcast_to(exog, exog.shape)  # Read-only, as it may be the user's own.
            return np.array(
                [_checked("errors", errors(rng, exog), shape[1:]) for _ in range(count)]
            )
        if errors == "t":
            return np.sqrt(1 - 2 / tails) * rng.standard_t(tails, shape)
        return rng.standard_normal(shape) * (1.0 if errors == "normal" else deviations(exog))

    latest: list[FloatArray] = []  # Regressors and their deviations: fixed ones are read once.

    def deviations(exog: FloatArray) -> FloatArray:
        if not latest or latest[0] is not exog:
            leverages = np.sum((exog @ _read_exog(exog)[1].root) ** 2, axis=1)
            latest[:] = exog, np.sqrt(leverages / leverages.mean())
        return latest[1]

    return lambda rng, exog, count: np.sqrt(scale) * draw(rng, exog, count)


def _tables(
    records: dict[str, Record], design: RegressionDesign
) -> tuple[pd.DataFrame, pd.DataFrame]:
    risk = pd.DataFrame(
        [(*r.relative_risk, r.losses.mean[0], r.losses.std_err[0]) for r in records.values()],
        pd.Index(records, name="estimator"),
        ["risk", "std_err", "expected_loss", "expected_loss_std_err"],
    )
    parts = {}
    for name, record in records.items():
        columns: dict[str, FloatArray] = {}
        for measure in MEASURES:
            running = getattr(record, measure)
            columns |= {measure: running.mean, f"{measure}_std_err": running.std_err}
        parts[name] = pd.DataFrame(columns, list(design.names))
        parts[name].loc[~design.identified] = np.nan
    return risk, pd.concat(parts, names=["estimator", "term"])
