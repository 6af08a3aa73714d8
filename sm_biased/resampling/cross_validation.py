"""Out-of-sample squared error of several rules on common folds."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..core.inference import ols_inference
from ..core.rows import Rows
from ..covariance.base import Covariance
from ..least_squares.reduction import reduce_rows
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray, divide, lengths
from ..utility.layout import Layout
from .folds import Errors, FittedFolds
from .refit import refitted_outcome
from .splits import Splits


class CrossValidation(pd.DataFrame):
    """The table of ``cross_validate``."""

    _metadata = ["predictions"]  # noqa: RUF012 (pandas asks for a list)
    _predict: Callable[[], pd.DataFrame]

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Each estimator's prediction of each row by the folds that held it out, or else NaN."""
        return self._predict()


def score(
    design: RegressionDesign,
    folds: FittedFolds,
    names: list[str],
    splits: Splits,
    dependence: Covariance,
) -> CrossValidation:
    """A row for each rule, OLS first. ``dependence`` is what the standard errors allow for."""
    weights, unit = folds.rows.weights, float(design.moments.spread[-1]) or 1.0

    def losses(errors: Errors) -> FloatArray:
        """OLS's squared errors, then each rule's less those, in a unit that cannot overflow."""
        ols, differences = errors.of_ols / unit, errors.differences / unit
        return np.vstack([ols**2, differences * (differences - 2 * ols)])

    if dependence.positions is None and splits.distinct_rows == sum(map(len, splits.held_out)):
        count = sum(map(len, folds.scored))
        means, std_errs = _independent_means(folds, losses, len(names), count)
    else:
        # A row that several folds hold out is still one observation.
        by_row, times = _row_means(folds, losses, len(names))
        scored = np.flatnonzero(times)
        shares = (times if weights is None else times * weights)[scored]
        count, shares, by_row = len(scored), shares / shares.sum(), by_row[:, scored]
        means, dependence = by_row @ shares, dependence.take(scored)
        std_errs = np.array([0.0, *(_error_of_mean(one, shares, dependence) for one in by_row[1:])])
    difference = np.append(0.0, means[1:])
    is_perfect = not design.observed.rss and design.df_resid > 0
    # Where folds train each other, every pair of rows enters the difference twice.
    inflation = np.sqrt(2.0) if splits.trains_both_ways else 1.0
    return CrossValidation(
        {
            "mse": (means[0] + difference) * unit * unit,
            "ratio": divide(means[0] + difference, 0.0 if is_perfect else means[0], np.nan),
            "difference": difference * unit * unit,
            "std_err": np.append(0.0, std_errs[1:]) * inflation * unit * unit,
            "scored": count,
            "left_out": splits.distinct_rows - count,
        },
        names,
    )


def predict(folds: FittedFolds, response: FloatArray, count: int) -> FloatArray:
    """A column for each of ``count`` rules. ``response`` still has any absorbed effects."""

    def predictions(errors: Errors) -> FloatArray:
        ols = response[errors.positions] - errors.of_ols
        return np.vstack([ols, ols + errors.differences])

    folds.rows.verify()
    return _row_means(folds, predictions, count)[0].T


def _row_means(
    folds: FittedFolds, measure: Callable[[Errors], FloatArray], count: int
) -> tuple[FloatArray, FloatArray]:
    """Each row's mean of ``count`` measures, and how many folds scored it."""
    totals, times = np.zeros((count, len(folds.rows))), np.zeros(len(folds.rows))

    def add(some: Iterable[Errors]) -> None:
        for errors in some:
            for total, values in zip([*totals, times], [*measure(errors), 1.0]):
                np.add.at(total, errors.positions, values)

    folds.map(add)
    totals /= np.where(times > 0, times, np.nan)
    return totals, times


def _independent_means(
    folds: FittedFolds, losses: Callable[[Errors], FloatArray], count: int, nobs: int
) -> tuple[FloatArray, FloatArray]:
    """The weighted means of ``count`` losses and their standard errors, from running sums."""
    weights = folds.rows.weights
    largest = 1.0 if weights is None else weights.max()

    def add(some: Iterable[Errors]) -> FloatArray:
        sums = np.zeros((5, count))
        for errors in some:
            loss = losses(errors)
            own = np.ones(loss.shape[1]) if weights is None else weights[errors.positions] / largest
            squared = own**2
            parts = own.sum(), squared.sum(), loss @ own, loss @ squared, loss**2 @ squared
            sums += np.broadcast_arrays(*parts)
        return sums

    total, squared_weight, weighted, cross, squares = np.sum(folds.map(add), axis=0)
    means = weighted / total
    spread = np.maximum(squares - 2 * means * cross + means**2 * squared_weight, 0.0)
    return means, np.sqrt(spread * divide(nobs, nobs - 1, np.nan)) / total


def _error_of_mean(values: FloatArray, shares: FloatArray, dependence: Covariance) -> float:
    """The robust standard error of a weighted regression on a constant alone."""
    count = len(values)
    if not values.any():
        return 0.0
    if count < 2 or dependence.is_degenerate:
        return np.nan
    if dependence.positions is None:
        return float(lengths(shares * (values - values @ shares)) * np.sqrt(count / (count - 1)))
    rows = Rows(values, np.ones((count, 1)), shares)
    design = RegressionDesign(reduce_rows(rows), Layout("loss", ("mean",)))
    outcome = refitted_outcome(replace(dependence, calibrate=False), design, rows)
    return float(ols_inference(design, outcome).standard_errors()[0])
