"""Out-of-sample squared error of several rules on common folds."""

import numpy as np
import pandas as pd

from ..core.arrays import FloatArray, divide
from ..core.design import Design
from ..core.inference import ols_inference
from ..core.layout import Layout
from ..core.reduction import reduce_rows
from ..core.robust import Covariance
from ..core.rows import Rows
from .refit import PartialDesign, Refitter, covered, restricted_to
from .splits import Splits


def cross_validate(
    design: Design,
    rows: Rows,
    covariance: Covariance,
    refitter: Refitter,
    splits: Splits,
    dependence: Covariance,
) -> pd.DataFrame:
    """A row for each of the refitter's rules, of which OLS must be the first.

    ``covariance`` is what the rules use in each fold, and ``dependence`` is what the standard
    errors allow for.
    """
    losses, times_scored = np.zeros((len(refitter.rules), len(rows))), np.zeros(len(rows))
    offered = np.zeros(len(rows), dtype=bool)
    for fold, (moments, test) in enumerate(splits.folds(rows)):
        part, positions = PartialDesign(design, moments), splits.held_out[fold]
        offered[positions] = True
        # With no more rows than columns no row is estimable, and OLS is the shortest solution.
        if part.rank < design.rank and design.df_resid > 0:
            known = part.estimable(test.exog)
            positions, test = positions[known], test.take(known)
        if not len(test):
            continue
        if covariance.kind != "nonrobust" or refitter.needs_rows:
            train = splits.training(fold)
            outcome = covered(
                restricted_to(covariance, train), part, part.observed, rows.take(train)
            )
        else:
            outcome = covariance.applied(part, part.observed, None)
        for total, loss in zip(losses, _losses(refitter.apply_all(part, outcome), test)):
            total[positions] += loss
        times_scored[positions] += 1

    scored = np.flatnonzero(times_scored)
    if not len(scored):
        raise ValueError(
            "OLS can predict no held-out row from its training rows: there are too few of them, "
            "or each fold holds out whole levels of a factor. Use more folds, or split='shuffled'."
        )
    # A row that several folds hold out is still one observation.
    base, *excess = (total[scored] / times_scored[scored] for total in losses)
    weights = (times_scored if rows.weights is None else times_scored * rows.weights)[scored]
    shares, dependence = weights / weights.sum(), restricted_to(dependence, scored)
    ols_mse, difference = base @ shares, np.array([0.0, *(loss @ shares for loss in excess)])
    table = pd.DataFrame(
        {
            "mse": ols_mse + difference,
            "ratio": divide(ols_mse + difference, ols_mse, np.nan),
            "difference": difference,
            "std_err": [0.0, *(_error_of_mean(loss, shares, dependence) for loss in excess)],
            "scored": len(scored),
            "left_out": offered.sum() - len(scored),
        },
        list(refitter.rules),
    )
    table.attrs["folds_as_ols"] = {name: refitter.failures[name] for name in refitter.rules}
    return table


def _losses(params: FloatArray, rows: Rows) -> list[FloatArray]:
    """The first estimate's squared errors, and the others' less those, without cancellation."""
    fitted, *shifts = np.vstack([params[0], params[1:] - params[0]]) @ rows.exog.T
    errors = rows.endog - fitted
    return [errors**2, *(shift * (shift - 2 * errors) for shift in shifts)]


def _error_of_mean(values: FloatArray, shares: FloatArray, dependence: Covariance) -> float:
    """The robust standard error of a weighted regression on a constant alone."""
    count, size = len(values), np.abs(values).max()
    if not size:
        return 0.0
    if count < 2 or 1 in dependence.n_groups:
        return np.nan
    values = values / size  # They are squares already, and are about to be squared again.
    if dependence.kind not in ("HAC", "cluster"):
        scores = shares * (values - values @ shares)
        return float(size * np.sqrt(scores @ scores * count / (count - 1)))
    rows = Rows(values, np.ones((count, 1)), shares)
    design = Design(reduce_rows(rows), Layout("loss", ("mean",)))
    outcome = covered(dependence, design, design.observed, rows)
    return float(size * ols_inference(design, outcome).standard_errors()[0])
