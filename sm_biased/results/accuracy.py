"""Bias, MSE matrices and Bayes risk at coefficients of the user's choice."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..analysis.risk_setting import (
    check_simulation,
    common_hypothesis,
    each_estimator,
    risk_assumption,
    risk_outcome,
    with_attrs,
)
from ..core.design import Design
from ..core.loss import LossLike, psd_root, resolve_loss
from ..core.outcome import ErrorMoments
from ..fit.base import Fit
from ..fit.member import BaseResults, Member
from ..risk.experiment import Experiment
from ..risk.matrices import Assessment, Scenario, jackknife, mse_shares
from ..utility.arrays import FloatArray, divide
from ..utility.checks import check_number, listing, suggest

Coefficients: TypeAlias = ArrayLike | Mapping[str, float]
TIE, SIMULATED_TIE = 1e-8, 1e-3
NOISE_LIMIT = 4  # Standard errors within which a simulated difference proves nothing.


def read_params(name: str, given: Coefficients, names: tuple[str, ...]) -> FloatArray:
    """A finite number for each coefficient: by name from a mapping or Series, else in order."""
    if isinstance(given, pd.Series) and not given.index.equals(pd.RangeIndex(len(given))):
        given = given.to_dict()
    if isinstance(given, Mapping):
        given = {str(key): value for key, value in given.items()}
        for key in given.keys() - set(names):
            raise ValueError(
                f"{name} names {key!r}, which is no coefficient. {suggest(key, names)}"
            )
        if absent := [key for key in names if key not in given]:
            raise ValueError(f"{name} needs a value for every coefficient; add {listing(absent)}.")
        given = [given[key] for key in names]
    values = np.atleast_1d(given)
    if (
        values.dtype.kind not in "iuf"
        or values.shape != (len(names),)
        or not all(np.isfinite(values))
    ):
        raise ValueError(
            f"{name} must be {len(names)} finite numbers, for {listing(names)}; got {values}."
        )
    return values.astype(float)


def read_spread(given: Coefficients | None, design: Design) -> FloatArray:
    """The root, in scores, of a prior covariance given as a matrix or as variances."""
    if given is None:
        return np.zeros((0, design.rank))
    shape = (len(given),) if isinstance(given, Mapping) else np.shape(given)
    if len(shape) < 2:
        variances = given if shape else np.full(len(design.names), given)
        given = np.diag(read_params("prior_cov", variances, design.names))
    return psd_root("prior_cov", given, design.names) @ design.factor.T


@dataclass(frozen=True)
class MSEComparison:
    """One estimator against another in the MSE-matrix sense, that is, under every loss at once.

    Attributes
    ----------
    verdict : {"better", "worse", "equal", "neither", "undecided"}
        ``"better"`` if the first has no larger an MSE for any combination of the coefficients.
        ``"undecided"`` if that turns on less than four standard errors of simulation;
        differences that are also below 0.4% count as ties.
    min_ratio, max_ratio : float
        The extremes, over those combinations, of the first's MSE over the second's.
    method : {"exact", "simulated"}
    """

    first: str
    second: str
    verdict: str
    min_ratio: float
    max_ratio: float
    method: str


class Accuracy:
    """Each estimator's bias and MSE matrix. Coefficients that are not identified get NaN.

    Attributes
    ----------
    method : dict
        ``"exact"`` or ``"simulated"`` for each estimator. Exact figures have standard errors of 0.
    assumption : str
        What the figures take for granted.
    """

    def __init__(self, design: Design, found: dict[str, Assessment], assumption: str):
        self._design, self._found, self.assumption = design, found, assumption
        self._names = list(design.names)
        self._root = np.where(design.identified[:, None], design.root, np.nan)
        self.method = {name: one.method for name, one in found.items()}

    def __repr__(self) -> str:
        methods = ", ".join(f"{name} ({method})" for name, method in self.method.items())
        return f"<Bias and MSE of {methods}>"

    @property
    def bias(self) -> pd.DataFrame:
        """A row for each coefficient and a column for each estimator."""
        return self._biases(0)

    @property
    def bias_std_err(self) -> pd.DataFrame:
        """The simulation error of `bias`."""
        return self._biases(1)

    def _biases(self, part: int) -> pd.DataFrame:
        def bias(moments: ErrorMoments) -> FloatArray:
            return self._root @ moments.bias

        columns = {name: jackknife(bias, one)[part] for name, one in self._found.items()}
        return pd.DataFrame(columns, self._names)

    @cached_property
    def mse(self) -> dict[str, pd.DataFrame]:
        """Each estimator's expected outer product of errors: covariance plus squared bias."""
        return {name: self._square(self._mse(one.moments)) for name, one in self._found.items()}

    @cached_property
    def mse_std_err(self) -> dict[str, pd.DataFrame]:
        """The simulation error of `mse`."""
        return {n: self._square(jackknife(self._mse, one)[1]) for n, one in self._found.items()}

    def _mse(self, moments: ErrorMoments) -> FloatArray:
        matrix = self._root @ moments.mse @ self._root.T
        # Rounding can leave a coefficient that a true restriction fixes just below zero.
        np.fill_diagonal(matrix, np.maximum(np.diag(matrix), 0))
        return matrix

    def _square(self, matrix: FloatArray) -> pd.DataFrame:
        return pd.DataFrame(matrix, self._names, self._names)

    def risk(self, loss: LossLike | None = None) -> pd.DataFrame:
        """Each estimator's risk under a loss, which is given as to `Results.risk_curve`.

        Returns
        -------
        DataFrame
            A row for each estimator: ``risk`` relative to OLS with its ``std_err``, the
            ``expected_loss`` itself, and the ``method``.

        Raises
        ------
        ValueError
            If the loss cannot be read.

        Examples
        --------
        >>> import sm_biased as smb, statsmodels.api as sm
        >>> data = sm.datasets.stackloss.load_pandas()
        >>> result = smb.RidgeRegression(data.endog, sm.add_constant(data.exog)).fit(0.1)
        >>> result.accuracy([-40, 0.7, 1.3, 0]).risk()["risk"].round(2).to_dict()
        {'ols': 1.0, 'ridge': 0.97}
        """
        resolved, rows = resolve_loss(self._design, loss), []
        benchmark = resolved.risk(next(iter(self._found.values())).moments.mse)
        for one in self._found.values():
            value, error = jackknife(lambda moments: resolved.risk(moments.mse), one)
            rows.append([*divide([value, error], benchmark, np.nan), value, one.method])
        index = pd.Index(self._found, name="estimator")
        return pd.DataFrame(rows, index, ["risk", "std_err", "expected_loss", "method"])

    def compare(self, first: str, second: str | None = None) -> MSEComparison:
        """Whether the second's MSE matrix exceeds the first's by a positive semidefinite one.

        By default the second is OLS.

        Returns
        -------
        MSEComparison
            With the ``verdict``, and the extreme ratios of the two MSEs.

        Raises
        ------
        KeyError
            If there is no such estimator.

        Examples
        --------
        >>> import sm_biased as smb, statsmodels.api as sm
        >>> data = sm.datasets.stackloss.load_pandas()
        >>> result = smb.RidgeRegression(data.endog, sm.add_constant(data.exog)).fit(0.1)
        >>> result.accuracy([-40, 0.7, 1.3, 0]).compare("ridge").verdict
        'neither'
        """
        second = next(iter(self._found)) if second is None else second
        for name in {first, second} - self._found.keys():
            raise KeyError(f"There is no estimator {name!r}. {suggest(name, self._found)}")
        pair = self._found[first], self._found[second]
        shares, errors = jackknife(mse_shares, *pair)
        noise = NOISE_LIMIT * errors
        ties = np.abs(shares - 0.5) <= np.where(noise < SIMULATED_TIE, noise + TIE, 0)
        gaps = np.where(ties, 0.0, shares - 0.5)
        # Simulation error in one direction can move every ratio.
        clear = np.abs(gaps) >= noise.max()
        wins, loses = bool(np.any(gaps[clear] < 0)), bool(np.any(gaps[clear] > 0))
        verdict = ["equal", "better", "worse", "neither"][wins + 2 * loses]
        if verdict != "neither" and np.any(gaps[~clear]):
            verdict = "undecided"
        low, high = divide(0.5 + gaps, 0.5 - gaps, np.inf)[[0, -1]].tolist()
        method = "simulated" if any(one.replicates for one in pair) else "exact"
        return MSEComparison(first, second, verdict, low, high, method)


def accuracy(
    results: BaseResults[Fit],
    params: Coefficients,
    scale: float | None = None,
    *,
    prior_cov: Coefficients | None = None,
    draws: int | None = None,
    seed: int = 0,
    errors: str = "observed",
) -> Accuracy:
    """Each estimator's bias vector and MSE matrix, if the true coefficients were ``params``.

    Parameters
    ----------
    params : array_like, Series or dict
    scale : float, optional
        The true error variance; by default its estimate. A robust covariance is rescaled in
        proportion.
    prior_cov : matrix, variances or one variance, optional
        Average over true coefficients that are normal around ``params`` with this covariance.
        The figures are then exact only for linear estimators.
    draws : int, optional
        For rules without a formula; by default up to 100,000, and 1,024 for a costly rule.
        It is rounded up to fill 16 batches, and to ten for each random variable.
    seed, errors
        As for `risk_curve`.

    Returns
    -------
    Accuracy
        With ``bias``, ``mse[name]``, ``risk(loss)`` and ``compare(name, other)``.

    Raises
    ------
    ValueError
        If ``params`` lacks a finite value for a coefficient, or ``prior_cov`` is no covariance.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.RidgeRegression(data.endog, sm.add_constant(data.exog)).fit(0.1)
    >>> print(result.accuracy([-40, 0.7, 1.3, 0]).bias.loc["AIRFLOW", "ridge"].round(3))
    -0.085
    """
    fit, design = results._fit, results._fit.design
    scale = None if scale is None else check_number("scale", scale, 0, strict=True)
    hypothesis, robust = (
        common_hypothesis(fit, results._members),
        risk_outcome(fit, errors).robust,
    )
    experiment = Experiment.of(design, fit.outcome, hypothesis, robust, scale)
    mean = design.factor @ read_params("params", params, design.names)
    scenario = Scenario(experiment, mean, read_spread(prior_cov, design))
    options = check_simulation(draws, seed)

    def assess(member: Member) -> Assessment:
        exact = scenario.exact(member.rule)
        return exact or scenario.simulated(member.rule, *options)

    found = {name: one for name, one in each_estimator(results, assess, None).items() if one}
    return Accuracy(design, found, risk_assumption(fit, errors))


def bayes_risk(
    results: BaseResults[Fit],
    prior_mean: Coefficients,
    prior_cov: Coefficients,
    loss: LossLike | None = None,
    *,
    scale: float | None = None,
    draws: int | None = None,
    seed: int = 0,
    errors: str = "observed",
) -> pd.DataFrame:
    """Risk relative to OLS, averaged over a normal prior for the coefficients.

    Short for ``accuracy(prior_mean, scale, prior_cov=prior_cov, ...).risk(loss)``.

    Returns
    -------
    DataFrame
        As from `Accuracy.risk`.

    Raises
    ------
    ValueError
        If the prior or the loss cannot be read.

    Examples
    --------
    >>> import sm_biased as smb, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> result = smb.RidgeRegression(data.endog, sm.add_constant(data.exog)).fit(0.1)
    >>> result.bayes_risk([-40, 0.7, 1.3, 0], 0.01)["risk"].round(2).to_dict()
    {'ols': 1.0, 'ridge': 0.98}
    """
    resolve_loss(results._fit.design, loss)
    found = accuracy(
        results, prior_mean, scale, prior_cov=prior_cov, draws=draws, seed=seed, errors=errors
    )
    return with_attrs(results, found.risk(loss), loss, errors)
