"""Any rule as a scikit-learn regressor."""

import dataclasses
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from .core.rule import Rule, fields_of
from .fit.regression import RegressionFit
from .inputs.array_data import read_arrays
from .inputs.limits import check_cells
from .inputs.sample import Reading
from .inputs.stats import SufficientStats
from .results.comparison import run_one
from .rules import Ridge
from .utility.arrays import FloatArray
from .utility.checks import NotApplicable, check_flag, import_extra, suggest

if not TYPE_CHECKING:
    import_extra("sklearn", "sklearn")

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

__all__ = ["RuleRegressor"]


class RuleRegressor(RegressorMixin, BaseEstimator):
    """A linear regression estimated by a rule.

    Parameters
    ----------
    rule : Rule, optional
        By default ``Ridge()``. Its arguments are nested parameters, such as ``rule__k``. Its
        restrictions use the columns' names, or ``x0``, ``x1`` and so on for an array, and
        ``Intercept``.
    fit_intercept : bool
        Whether to add a constant.

    Attributes
    ----------
    coef_ : ndarray
    intercept_ : float
    tuning_ : dict
        What the rule chose, such as ``k`` or the ``weight`` on OLS.
    stats_ : SufficientStats
        The training data, reduced. `compare` turns it into tables and tests.
    n_features_in_ : int
    feature_names_in_ : ndarray
        Only if the columns had names.

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [2.0], [3.0]], [0.0, 2.0, 4.0, 6.0]
    >>> RuleRegressor(Ridge(1.0)).fit(X, y).coef_.round(3).tolist()
    [1.0]
    """

    def __init__(self, rule: Rule | None = None, *, fit_intercept: bool = True):
        self.rule = rule
        self.fit_intercept = fit_intercept

    @property
    def _rule(self) -> Rule:
        return Ridge() if self.rule is None else self.rule

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, and if ``deep`` the rule's own as ``rule__name``."""
        nested = _arguments(self._rule) if deep else {}
        return super().get_params(deep) | {f"rule__{name}": v for name, v in nested.items()}

    def set_params(self, **params: object) -> Self:
        """Set parameters. A rule is frozen, so ``rule__name`` replaces it with a changed copy."""
        nested = [key for key in params if key.startswith("rule__")]
        changes = {key.removeprefix("rule__"): params.pop(key) for key in nested}
        super().set_params(**params)
        known = _arguments(self._rule)
        for name in changes.keys() - known.keys():
            raise ValueError(f"{self._rule} has no parameter {name!r}. {suggest(name, known)}")
        if changes := {name: v for name, v in changes.items() if v is not known[name]}:
            self.rule = dataclasses.replace(self._rule, **changes)  # type: ignore[type-var]
        return self

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the rule.

        Parameters
        ----------
        X : array_like, rows by features
        y : array_like
        sample_weight : array_like, optional
            Frequencies: a weight of 3 is the same as three copies of the row, also in the degrees
            of freedom. The ``weights`` of `BiasedRegression` are inverse variances instead.

        Raises
        ------
        ValueError
            If weights are fractional and the rule works on single rows.
        """
        x, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        names = list(getattr(self, "feature_names_in_", (f"x{n}" for n in range(x.shape[1]))))
        if constant := check_flag("fit_intercept", self.fit_intercept):
            x, names = np.column_stack([np.ones(len(x)), x]), ["Intercept", *names]
        exog = pd.DataFrame(x, columns=names, copy=False)
        reading = read_arrays(y, exog, weights=_as_weights(sample_weight), hasconst=constant)
        if sample_weight is not None:
            reading = _as_frequencies(reading, self._rule)
        stats = SufficientStats.from_reading(reading)
        warn = not getattr(self._rule, "resolves_singularity", False)
        try:
            fit = RegressionFit.build(stats, reading.sample, warn_singular=warn)
            results = run_one(fit, self._rule)
        except NotApplicable as error:
            if sample_weight is None or stats.design.df_resid > 0:
                raise
            raise NotApplicable(
                f"{error} sample_weight counts rows, and it sums to {stats.nobs:g}."
            ) from None
        params = np.array(results.params)
        self.coef_, self.intercept_ = params[int(constant) :], float(params[0] if constant else 0)
        self.tuning_, self.stats_ = dict(results.tuning), stats
        return self

    def predict(self, X: ArrayLike) -> FloatArray:
        """``X @ coef_ + intercept_``."""
        check_is_fitted(self)
        return validate_data(self, X, dtype=float, reset=False) @ self.coef_ + self.intercept_


def _arguments(rule: Rule) -> dict[str, object]:
    return {field.name: getattr(rule, field.name) for field in fields_of(rule) if field.init}


def _as_weights(given: ArrayLike | None) -> ArrayLike | None:
    """An array, so that a Series is matched by position, as everywhere in scikit-learn."""
    if given is None or np.isscalar(given):
        return given
    weights = check_array(given, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.ndim > 1:
        raise ValueError(f"sample_weight must be a vector; got shape {weights.shape}.")
    return weights


def _as_frequencies(reading: Reading, rule: Rule) -> Reading:
    """The reading that the rows would give if each were repeated as often as its weight says."""
    rows = reading.sample.rows
    assert rows.weights is not None
    total = float(rows.weights.sum())
    if not getattr(rule, "needs_rows", False):
        nobs: Any = round(total) if np.isclose(total, round(total), 1e-12, 0) else total
        moments = dataclasses.replace(reading.moments, nobs=nobs, log_weight=0.0)
        return dataclasses.replace(reading, moments=moments)
    if np.any(rows.weights % 1):
        raise ValueError(
            f"{rule} works on single rows, so sample_weight must hold whole numbers. Round them, "
            "or use a rule that needs only the statistics, such as Ridge('gcv')."
        )
    check_cells(int(total), rows.exog.shape[1])
    copies = rows.take(np.repeat(np.arange(len(rows)), rows.weights.astype(int)))
    exog = pd.DataFrame(copies.exog, columns=list(reading.layout.names))
    return read_arrays(copies.endog, exog, hasconst=reading.layout.hasconst)
