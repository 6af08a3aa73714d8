"""A new covariance, prior or kind of interval is one class and one line of registration."""

import pickle
from dataclasses import dataclass, fields

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import sm_biased as smb
from sm_biased.core.inference import Inference, ols_inference
from sm_biased.core.robust import RobustCovariance
from sm_biased.covariance import options, saved
from sm_biased.covariance.base import Sandwich
from sm_biased.effects import priors
from sm_biased.fit.saved import INFERENCES

DATA = sm.datasets.stackloss.load_pandas().data
MODEL = smb.BiasedRegression.from_formula("STACKLOSS ~ AIRFLOW + WATERTEMP + ACIDCONC", DATA)


@dataclass(frozen=True, eq=False, kw_only=True)
class Doubled(Sandwich):
    kind = "doubled"

    def estimate(self, regression, read):
        _, residuals = regression.regressors_and_residuals(read.in_memory.rows)
        matrix = 2 * residuals @ residuals / regression.df_resid * np.eye(regression.rank)
        return self, RobustCovariance(matrix, self.noiseless_calibration(regression, bias=2))


def test_a_new_covariance(monkeypatch):
    monkeypatch.setitem(options.COV_TYPES, "doubled", Doubled(name="doubled"))
    monkeypatch.setattr(saved, "REGISTER", (*options.REGISTER, Doubled()))
    result, usual = pickle.loads(pickle.dumps(MODEL.fit(cov_type="doubled"))), MODEL.fit()
    assert_allclose(result.bse, np.sqrt(2) * usual.bse)
    assert_allclose(result.conf_int(), usual.conf_int())  # The reference undoes the bias.
    assert "doubled" in str(result.summary())


class Cautious(priors.Constant):
    def shrink(self, evidence, alpha):
        return super().shrink(evidence, alpha / 5)


def test_a_new_prior(monkeypatch):
    monkeypatch.setitem(priors.PRIORS, "cautious", Cautious())
    given = DATA.STACKLOSS, np.full(len(DATA), 4.0)
    found = smb.shrink_effects(*given, prior="cautious")
    assert_allclose(found.table.lower, smb.shrink_effects(*given, alpha=0.01).table.lower)
    assert str(pickle.loads(pickle.dumps(found)).summary()) == str(found.summary())


@dataclass(frozen=True, eq=False, kw_only=True)
class Bonferroni(Inference):
    tests: int

    def interval(self, alpha, contrasts=None, noise=0.0):
        return super().interval(alpha / self.tests, contrasts, noise)


@dataclass(frozen=True, eq=False)
class Simultaneous(smb.rules.Rule):
    def apply(self, design, outcome):
        return smb.rules.Estimate(outcome.params)

    def inference(self, design, outcome, estimate):
        usual = ols_inference(design, outcome)
        return Bonferroni(*(getattr(usual, one.name) for one in fields(usual)), tests=5)


def test_a_new_kind_of_interval_is_saved_once_it_is_registered(monkeypatch):
    result = MODEL.fit_rule(Simultaneous())
    with pytest.raises(smb.NotApplicable, match="Bonferroni"):
        pickle.dumps(result)
    monkeypatch.setitem(INFERENCES, "bonferroni", Bonferroni)
    assert_allclose(pickle.loads(pickle.dumps(result)).conf_int(), MODEL.fit().conf_int(0.01))
