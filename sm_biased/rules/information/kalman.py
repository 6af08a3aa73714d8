"""The mixed estimate row by row, by the Kalman filter."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import block_diag
from scipy.optimize import minimize_scalar

from ...core.loss import psd_root, square_matrix
from ...core.rows import Rows
from ...least_squares.regression_design import RegressionDesign
from ...restrictions.selecting import find_symbol
from ...utility.arrays import FloatArray
from ...utility.checks import NotApplicable, check_number, listing
from .mixed import PriorRule


def recursive_coefficients(
    design: RegressionDesign,
    rows: Rows,
    rule: PriorRule | None,
    drift: Mapping[str, float] | ArrayLike | None,
    transition: ArrayLike | None,
    scale: float | None,
) -> pd.DataFrame:
    """The path of ``fit_recursive``, starting from a rule's prior or from a flat one."""
    # Imported here because it brings in the whole of statsmodels' time-series package.
    from statsmodels.tsa.statespace.initialization import Initialization
    from statsmodels.tsa.statespace.kalman_filter import KalmanFilter

    moving = drift is not None or transition is not None
    _require_filterable(design, rows, moving)
    is_absolute = rule is not None and rule.fixed_weight is None
    # Without drift or an absolute prior, any error variance gives the same path.
    is_estimated, variance = scale is None and (drift is not None or is_absolute), 1.0
    if scale is not None:
        variance = check_number("scale", scale, 0, strict=True)
    elif is_estimated:
        design.observed.require_noise()
        variance = float(design.observed.scale)
    basis, means, variances = _start(design, rule, variance)
    # The filter works in units of that standard deviation.
    deviation = np.sqrt(variance)
    # The state is the scores over sqrt(nobs), so the regressors are orthogonal and of size 1.
    count, size, known = design.rank, np.sqrt(design.nobs), len(means)
    # A missing first row lets the prior take one step of the drift before the data begin.
    endog, exog = np.full(len(rows) + 1, np.nan), np.zeros((len(rows) + 1, count))
    endog[1:] = rows.whiten(rows.endog) / deviation
    for span, block in rows.blocks(design.moments.means):
        exog[1:][span] = block @ (design.row_scores @ basis * size)
    axes = block_diag(np.eye(known), _diffuse_axes(exog[:, known:]))
    exog, to_params = exog @ axes, design.root @ basis @ axes * size
    to_state = np.linalg.solve(axes, basis.T @ design.factor / size)

    model = KalmanFilter(k_endog=1, k_states=count, tolerance=0)
    model.bind(endog)
    model["design"], model["selection"] = exog.T[None], np.eye(count)
    model["transition"] = np.eye(count)
    if transition is not None:
        matrix = square_matrix("transition", transition, design.names)
        model["transition"] = to_state @ matrix @ to_params
    if drift is not None:
        steps = _drift_root(design, drift) @ to_state.T
        model["state_cov"] = steps.T @ steps / variance

    def set_error_variance(ratio: float) -> None:
        start = Initialization(count)
        if known:
            spread = np.diag(variances if is_absolute else ratio * variances) / size**2
            start.set((0, known), "known", constant=means / size / deviation, stationary_cov=spread)
        if known < count:
            start.set((known, count), "diffuse")
        model.initialize(start)
        model["obs_cov"] = [[ratio]]

    def misfit(log_ratio: float) -> float:
        set_error_variance(np.exp(log_ratio))
        return -model.loglike()

    log_ratio = 0.0
    if is_estimated and moving:  # OLS counts the coefficients' movement as error.
        log_ratio = minimize_scalar(misfit, bounds=(-20, 5), options={"xatol": 1e-3}).x
    set_error_variance(np.exp(log_ratio))
    model.set_conserve_memory(memory_conserve=True)
    model.set_conserve_memory(memory_no_filtered_mean=False)
    filtered = model.filter()
    path = filtered.filtered_state[:, 1:].T @ to_params.T * deviation
    path[: max(filtered.nobs_diffuse - 2, 0)] = np.nan
    return pd.DataFrame(path, columns=list(design.names))


def _require_filterable(design: RegressionDesign, rows: Rows, moving: bool) -> None:
    if not design.identified.all():
        dependent = listing(np.array(design.names)[~design.identified])
        raise NotApplicable(
            f"The recursive form needs independent columns, and these are not: {dependent}. "
            "Drop one of them."
        )
    if moving and rows.sigma_root is not None:
        raise NotApplicable(
            "Coefficients cannot drift in a model with correlated errors, because whitening mixes "
            "the rows. Use weights in place of sigma."
        )


def _start(
    design: RegressionDesign, rule: PriorRule | None, scale: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Directions in the scores, and the prior mean and relative variance of the leading ones."""
    if rule is None:
        return np.eye(design.rank), np.zeros(0), np.zeros(0)
    prior, weight = rule.prior(design), rule.fixed_weight or scale
    # Treat the prior as flat where it has under 1e-10 of the sample's precision.
    informed = weight * prior.strengths**2 > 1e-10
    strengths = prior.strengths[informed]
    return (
        np.column_stack([prior.exact.basis, prior.exact.free_basis]),
        np.concatenate([prior.exact.offset, prior.values[informed] / strengths]),
        np.concatenate([np.zeros(prior.exact.rank), 1 / (weight * strengths**2)]),
    )


def _diffuse_axes(exog: FloatArray) -> FloatArray:
    """Axes scaled so that each row that first identifies a direction has length one along it.

    The diffuse filter has an absolute tolerance, which the first rows of a slow trend fall below.
    """
    unseen, axes = np.eye(exog.shape[1]), []
    for row in exog:
        if not unseen.size:
            break
        if (length := np.linalg.norm(news := row @ unseen)) > 1e-8:
            unseen = unseen @ np.linalg.qr(news[:, None], mode="complete")[0]
            axes.append(unseen[:, :1] / length)
            unseen = unseen[:, 1:]
    return np.hstack([*axes, unseen])


def _drift_root(design: RegressionDesign, drift: Mapping[str, float] | ArrayLike) -> FloatArray:
    if not isinstance(drift, Mapping | pd.Series):
        if np.ndim(drift) != 2:
            raise ValueError(
                "drift must map names to the standard deviations of their steps, such as "
                f"{{{design.names[-1]!r}: 0.01}}, or be a covariance matrix; got {drift!r}."
            )
        return psd_root("drift", drift, design.names)
    deviations = np.zeros(len(design.names))
    for name, deviation in drift.items():
        columns = list(find_symbol(str(name), design.layout).columns)
        deviations[columns] = check_number(f"The drift of {name}", deviation, 0, 1e150)
    return np.diag(deviations)
