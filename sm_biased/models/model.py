"""What all the models share: reading data, and standing in for a statsmodels model."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.regression.linear_model import OLS, RegressionModel

from ..core.rule import Rule
from ..fit.regression import RegressionFit
from ..inputs.absorbed_levels import Absorb
from ..inputs.array_data import read_arrays
from ..inputs.columns import Data
from ..inputs.complete_rows import require_rows
from ..inputs.error_model import ByRow, Groups
from ..inputs.formula_data import read_formula
from ..inputs.formulas.scope import Environment, caller_namespace
from ..inputs.sample import Reading, Sample
from ..inputs.selection import Subset
from ..inputs.stats import SufficientStats
from ..inputs.variables import Recipe
from ..interop.to_statsmodels import describe_data, labelled_data
from ..restrictions.restriction import RestrictionLike
from ..restrictions.selecting import Terms
from ..results.comparison import run_one
from ..results.regression_results import Results
from ..results.statsmodels_bridge import statsmodels_model
from ..rules import Adaptive, Mixed
from ..rules.information.kalman import recursive_coefficients
from ..storage.archive import Saveable, State
from ..utility.arrays import FloatArray
from ..utility.checks import NotApplicable

FROM_STATSMODELS = (
    "fit_regularized",
    "hessian_factor",
    "normalized_cov_params",
    "pinv_wexog",
    "wexog_singular_values",
)


class Model(RegressionModel, Saveable):
    """A linear model whose rows are read once, when it is built; see `BiasedRegression`."""

    def __init__(
        self,
        endog: Data,
        exog: Data,
        *,
        weights: ByRow = None,
        sigma: ByRow = None,
        groups: Groups = None,
        freq_weights: ByRow = None,
        absorb: Absorb = None,
        missing: str = "none",
        hasconst: bool | None = None,
    ):
        reading = read_arrays(
            endog,
            exog,
            weights=weights,
            sigma=sigma,
            groups=groups,
            freq_weights=freq_weights,
            absorb=absorb,
            missing=missing,
            hasconst=hasconst,
        )
        self._read(reading)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        subset: Subset = None,
        *,
        weights: ByRow = None,
        sigma: ByRow = None,
        groups: Groups = None,
        freq_weights: ByRow = None,
        missing: str = "drop",
        hasconst: bool | None = None,
        eval_env: Environment = None,
    ) -> Self:
        """A model of this class, from a patsy formula.

        Parameters
        ----------
        formula : str
            Factors after a bar are absorbed, as in ``"y ~ x | firm + year"``.
        data : DataFrame, Polars or Arrow table, or dict of columns
        subset : boolean mask, column name or row labels, optional
            The rows to use.
        weights, sigma, groups, freq_weights, missing, hasconst
            As for the model; the first four may also be column names. Series are matched by
            index. Incomplete rows are dropped by default.
        eval_env : dict or int, optional
            Where to find names that are not columns. By default, the caller's.

        Examples
        --------
        >>> smb.BiasedRegression.from_formula("STACKLOSS ~ AIRFLOW", data).exog_names
        ['Intercept', 'AIRFLOW']
        """
        recipe = Recipe(subset, weights, sigma, groups, freq_weights, missing)
        model = cls.__new__(cls)
        model._read(read_formula(formula, data, caller_namespace(eval_env), recipe, hasconst))
        return model

    def _read(self, reading: Reading) -> None:
        require_rows(reading.moments.nobs, {})
        self._adopt(SufficientStats.from_reading(reading), reading.sample)

    def _adopt(self, stats: SufficientStats, sample: Sample) -> None:
        self.stats, self._sample = stats, sample
        # hasconst=False spares two scans of exog, which would cost more than the whole fit.
        super().__init__(*labelled_data(stats, sample), missing="none", hasconst=False)
        del self.pinv_wexog  # The base class's placeholder would hide the real one.
        design = stats.design
        self.rank = design.rank
        self.k_constant = self.data.k_constant = int(design.has_constant)
        explicit = np.flatnonzero(0 if design.constant is None else design.constant)
        self.data.const_idx = int(explicit[0]) if len(explicit) == 1 else None
        describe_data(self.data, stats)
        if stats.encoder is not None:
            self.formula = stats.encoder.formula

    def initialize(self) -> None:
        """Unlike the base class, keep no whitened copy of the data."""
        self.nobs = float(self.stats.nobs)
        self._df_model, self._df_resid = None, float(self.stats.design.df_resid)

    def whiten(self, x: ArrayLike) -> FloatArray:
        """Transform an array with a row per observation so that its errors are white."""
        return self._sample.rows.whiten(np.asarray(x, dtype=float))

    @cached_property
    def wendog(self) -> FloatArray:
        """The whitened response."""
        return self.whiten(self.endog)

    @cached_property
    def wexog(self) -> FloatArray:
        """The whitened design."""
        return self.whiten(self.exog)

    @property
    def weights(self) -> FloatArray:
        """The weights of the rows used."""
        weights = self._sample.rows.own_weights
        return np.ones(len(self.endog)) if weights is None else weights

    def __getattr__(self, name: str) -> Any:
        if hasattr(type(self), name):  # One of our own properties raised: let it say why.
            return object.__getattribute__(self, name)
        if name not in FROM_STATSMODELS:
            raise AttributeError(f"The model has no attribute {name!r}.")
        return getattr(self._statsmodels, name)

    @cached_property
    def _statsmodels(self) -> RegressionModel:
        return statsmodels_model(self.stats, self._sample)

    def loglike(self, params: ArrayLike, scale: float | None = None) -> float:
        """The normal log-likelihood at ``params``, as statsmodels' model of the same data gives it.

        ``scale`` is the error variance, over which it is otherwise maximised. As in statsmodels it
        cannot be given with weights or ``sigma``, and effects cannot be absorbed.
        """
        given = {} if scale is None else {"scale": scale}  # statsmodels' WLS and GLS take none.
        return float(self._statsmodels.loglike(params, **given))

    def score(self, params: ArrayLike, scale: float | None = None) -> FloatArray:
        """The gradient of `loglike`."""
        return np.asarray(self._whitened.score(np.asarray(params), scale))

    def hessian(self, params: ArrayLike, scale: float | None = None) -> FloatArray:
        """The second derivatives of `loglike`."""
        return np.asarray(self._whitened.hessian(np.asarray(params), scale))

    @cached_property
    def _whitened(self) -> OLS:
        return OLS(self._statsmodels.wendog, self._statsmodels.wexog)

    def _get_init_kwds(self) -> dict[str, object]:
        rows, groups = self._sample.rows, self._sample.groups
        given = {
            "weights": rows.own_weights,
            "freq_weights": rows.counts,
            "absorb": list(rows.codes) or None,
            "sigma": None if rows.sigma_root is None else rows.sigma_root @ rows.sigma_root.T,
            "groups": None if groups is None else groups.T.squeeze(),
        }
        known = {name: value for name, value in given.items() if value is not None}
        return {"hasconst": self.stats.layout.hasconst, **known}

    def fit_rule(
        self,
        rule: Rule,
        *,
        focus: Terms | None = None,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, object] | None = None,
        use_t: bool | None = None,
        calibrate: bool = True,
    ) -> Results:
        """The `Results` of one ``rule``, with its own inference, and the OLS fit in ``ols``.

        The other arguments are as for `BiasedRegression.fit`. `NotApplicable` is raised if the rule
        does not apply to these data or this covariance.

        Examples
        --------
        >>> round(model.fit_rule(rules.Ridge(0.1)).tuning["df"], 2)
        3.5
        """
        restriction = rule.tested_restriction if isinstance(rule, Rule) else None
        focus = rule.focus if focus is None and isinstance(rule, Adaptive) else focus
        fit = RegressionFit.build(
            self.stats,
            self._sample,
            self,
            restriction=restriction,
            focus=focus,
            cov_type=cov_type,
            cov_kwds=cov_kwds,
            use_t=use_t,
            calibrate=calibrate,
        )
        return run_one(fit, rule)

    def fit_recursive(
        self,
        restriction: RestrictionLike = None,
        cov: ArrayLike | None = None,
        *,
        sd: ArrayLike | None = None,
        relative: bool = False,
        drift: Mapping[str, float] | ArrayLike | None = None,
        transition: ArrayLike | None = None,
        scale: float | None = None,
    ) -> pd.DataFrame:
        """Update the coefficients row by row with the Kalman (1960) filter.

        The columns must be independent, and no effects absorbed. Coefficients cannot move under a
        full ``sigma``.

        Parameters
        ----------
        restriction, cov, sd, relative : optional
            The prior, as for `rules.Mixed`. It is flat wherever they say nothing, so without them
            this is recursive least squares.
        drift : mapping or matrix, optional
            Lets coefficients take a random step before each row: names with the standard
            deviations of their steps, or the covariance matrix of all the steps.
        transition : matrix, optional
            Multiplies the coefficients before each step. By default the identity.
        scale : float, optional
            The error variance. By default that of OLS on all the rows or, if the coefficients move,
            its maximum-likelihood estimate.

        Returns
        -------
        DataFrame
            The estimate from the prior and the rows so far, for each row used; NaN until they
            determine every coefficient. Without drift the last row is the mixed estimate.
        """
        if self.stats.effects:
            raise NotApplicable("Absorbed effects rest on later rows too. Write them as dummies.")
        design, sample = self.stats.design, self._sample.repeated
        flat = restriction is None and cov is None and sd is None
        rule = None if flat else Mixed(restriction, cov, sd=sd, relative=relative)
        path = recursive_coefficients(design, sample.rows, rule, drift, transition, scale)
        return path.set_axis(sample.selection.labels)

    def _to_state(self) -> State:
        return {
            "statistics": self.stats._to_state(with_rows=True),
            "sample": self._sample.to_state(),
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        stats = SufficientStats._from_state(state["statistics"])
        return cls._of(stats, Sample.from_state(state["sample"]))

    @classmethod
    def _of(cls, stats: SufficientStats, sample: Sample) -> Self:
        model = cls.__new__(cls)
        model._adopt(stats, sample)
        return model
