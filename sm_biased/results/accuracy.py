"""Estimators' bias and MSE matrices, and how two of them compare."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..analysis.risk_setting import method_label
from ..core.loss import LossLike, resolve_loss
from ..core.outcome import ErrorMoments
from ..fit.base import Fit
from ..risk.matrices import Assessment, jackknife, mse_shares
from ..utility.arrays import FloatArray, divide
from ..utility.checks import suggest

TIE, SIMULATED_TIE = 1e-8, 1e-3  # How near to a half an estimator's share of two MSEs is a tie.
NOISE_LIMIT = 4  # Standard errors within which a simulated difference proves nothing.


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
    method : {"exact", "asymptotic", "simulated"}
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
        For each estimator ``"simulated"``, or else ``"exact"`` (``"asymptotic"`` after `shrink`),
        which has standard errors of 0.
    assumption : str
        What the figures take for granted.
    """

    def __init__(self, fit: Fit, found: dict[str, Assessment], assumption: str):
        design = fit.design
        self._fit, self._found, self.assumption = fit, found, assumption
        self._names = list(design.names)
        self._root = np.where(design.identified[:, None], design.root, np.nan)
        self.method = {name: method_label(fit, one.method) for name, one in found.items()}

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

        The table has a row for each estimator: ``risk`` relative to OLS with its ``std_err``, the
        ``expected_loss`` itself, and the ``method``.
        """
        resolved, rows = resolve_loss(self._fit.design, loss), []
        benchmark = resolved.risk(next(iter(self._found.values())).moments.mse)
        for name, one in self._found.items():
            value, error = jackknife(lambda moments: resolved.risk(moments.mse), one)
            rows.append([*divide([value, error], benchmark, np.nan), value, self.method[name]])
        index = pd.Index(self._found, name="estimator")
        return pd.DataFrame(rows, index, ["risk", "std_err", "expected_loss", "method"])

    def compare(self, first: str, second: str | None = None) -> MSEComparison:
        """Whether the second's MSE matrix exceeds the first's by a positive semidefinite one.

        By default the second is OLS. The answer is an `MSEComparison`.
        """
        second = next(iter(self._found)) if second is None else second
        if unknown := [name for name in (first, second) if name not in self._found]:
            hint = suggest(unknown[0], self._found)
            raise KeyError(f"There is no estimator {unknown[0]!r}. {hint}")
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
        return MSEComparison(first, second, verdict, low, high, method_label(self._fit, method))
