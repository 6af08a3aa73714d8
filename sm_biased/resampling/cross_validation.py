"""Out-of-sample squared error of several rules on common folds."""

import numpy as np
import pandas as pd

from ..core.inference import ols_inference
from ..core.rows import Rows
from ..covariance.base import Covariance
from ..least_squares.reduction import reduce_rows
from ..least_squares.regression_design import RegressionDesign
from ..utility.arrays import FloatArray, divide
from ..utility.layout import Layout
from .folds import folds_of
from .refit import PartialDesign, Refitter, refitted_outcome
from .splits import Splits


class CrossValidation(pd.DataFrame):
    """The table of ``cross_validate``. ``predictions`` has each estimator's prediction of each
    row from the folds that held it out, and NaN for a row that was not scored."""

    _metadata = ["predictions"]  # noqa: RUF012 (pandas asks for a list)
    predictions: pd.DataFrame


def cross_validate(
    design: RegressionDesign,
    rows: Rows,
    covariance: Covariance,
    refitter: Refitter,
    splits: Splits,
    dependence: Covariance,
    response: FloatArray,
    labels: pd.Index,
) -> CrossValidation:
    """A row for each of the refitter's rules, of which OLS must be the first.

    ``covariance`` is what the rules use in each fold, and ``dependence`` is what the standard
    errors allow for. ``response`` still has any absorbed effects.
    """
    totals, times_scored = np.zeros((len(rows), 2 * len(refitter.rules))), np.zeros(len(rows))
    offered, (losses, predictions) = np.zeros(len(rows), dtype=bool), np.split(totals.T, 2)
    for positions in splits.held_out:
        offered[positions] = True
    needs_rows = covariance.is_robust or refitter.needs_rows
    for fold in folds_of(splits, rows, needs_rows):
        part, positions, test = PartialDesign(design, fold.moments), fold.positions, fold.test
        # With no more rows than columns no row is estimable, and OLS is the shortest solution.
        if part.rank < design.rank and design.df_resid > 0:
            known = part.estimable_rows(test.exog)
            positions, test = positions[known], test.take(known)
        if not len(test):
            continue
        placed = covariance if fold.training is None else covariance.take(fold.training)
        params = refitter.apply_all(part, refitted_outcome(placed, part, fold.rows))
        params[1:] -= params[0]  # Differences from OLS are formed first, so that they keep digits.
        fitted = params @ test.exog.T
        errors = test.endog - fitted[0]
        own = fitted * (fitted - 2 * errors)
        own[0], fitted[0] = errors**2, response[positions] - errors
        # ``totals`` has a row for each observation, which makes these scattered writes quick.
        earlier = totals.take(positions, axis=0) if times_scored[positions].any() else 0.0
        totals[positions] = np.hstack([own.T, fitted.T]) + earlier
        times_scored[positions] += 1

    scored = np.flatnonzero(times_scored)
    if not len(scored):
        raise ValueError(
            "OLS can predict no held-out row from its training rows: there are too few of them, "
            "or each fold holds out whole levels of a factor. Use more folds, or split='shuffled'."
        )
    # A row that several folds hold out is still one observation.
    base, *excess = np.divide(
        losses if len(scored) == len(rows) else losses[:, scored], times_scored[scored], order="C"
    )
    weights = (times_scored if rows.weights is None else times_scored * rows.weights)[scored]
    shares, dependence = weights / weights.sum(), dependence.take(scored)
    ols_mse, difference = base @ shares, np.array([0.0, *(loss @ shares for loss in excess)])
    is_perfect = not design.observed.rss and design.df_resid > 0
    errors = np.array([_error_of_mean(loss, shares, dependence) for loss in excess])
    table = CrossValidation(
        {
            "mse": ols_mse + difference,
            "ratio": divide(ols_mse + difference, 0.0 if is_perfect else ols_mse, np.nan),
            "difference": difference,
            "std_err": [0.0, *(errors * np.sqrt(1 + splits.trains_both_ways))],
            "scored": len(scored),
            "left_out": offered.sum() - len(scored),
        },
        list(refitter.rules),
    )
    table.attrs["folds_as_ols"] = {name: refitter.failures[name] for name in refitter.rules}
    predictions[1:] += predictions[0]
    predictions = predictions / np.where(times_scored > 0, times_scored, np.nan)
    table.predictions = pd.DataFrame(predictions.T, labels, list(refitter.rules), copy=False)
    return table


def _error_of_mean(values: FloatArray, shares: FloatArray, dependence: Covariance) -> float:
    """The robust standard error of a weighted regression on a constant alone."""
    count, size = len(values), np.abs(values).max()
    if not size:
        return 0.0
    if count < 2 or dependence.is_degenerate:
        return np.nan
    values = values / size  # They are squares already, and are about to be squared again.
    if dependence.positions is None:
        deviations = shares * (values - values @ shares)
        return float(size * np.sqrt(deviations @ deviations * count / (count - 1)))
    rows = Rows(values, np.ones((count, 1)), shares)
    design = RegressionDesign(reduce_rows(rows), Layout("loss", ("mean",)))
    outcome = refitted_outcome(dependence, design, rows)
    return float(size * ols_inference(design, outcome).standard_errors()[0])
