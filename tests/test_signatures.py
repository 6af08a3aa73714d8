"""Signatures that spell out another object's options stay in step with it."""

import inspect

import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import sm_biased as smb
from sm_biased import rules
from sm_biased.covariance.options import COV_TYPES

DATA = sm.datasets.stackloss.load_pandas().data
FORMULA = "STACKLOSS ~ AIRFLOW + WATERTEMP + ACIDCONC"


def defaults(function):
    parameters = inspect.signature(function).parameters.values()
    return {one.name: one.default for one in parameters if one.default is not one.empty}


@pytest.mark.parametrize("name", ["Ridge", "Stein", "Pretest"])
def test_a_one_rule_model_has_the_options_and_defaults_of_its_rule(name):
    expected = defaults(getattr(rules, name)) | defaults(smb.BiasedRegression.fit_rule)
    assert defaults(getattr(smb, f"{name}Regression").fit) == expected


@pytest.mark.parametrize("method", ["ridge_path", "ridge_penalties", "k_to", "k_from"])
def test_ridge_tables_take_every_option_of_ridge_but_the_amount(method):
    options = defaults(rules.Ridge).keys() - {"k", "df", "max_norm", "rss_increase", "min_k"}
    assert options <= defaults(getattr(smb.Results, method)).keys()


def test_the_liu_path_takes_every_option_of_liu():
    assert defaults(smb.Results.liu_path).keys() == defaults(rules.Liu).keys()


def test_get_robustcov_results_takes_every_keyword_of_a_covariance():
    options = {"cov_type", "use_t"}.union(*(one.keywords for one in COV_TYPES.values()))
    assert defaults(smb.Comparison.get_robustcov_results).keys() == options


def test_none_overrides_an_option_that_would_be_inherited():
    model = smb.RidgeRegression.from_formula(FORMULA, DATA)
    aimed = model.fit(0.1, target={"AIRFLOW": 1})
    assert_allclose(aimed.ridge_path(0.1)["params"].iloc[0], aimed.params)
    assert_allclose(aimed.ridge_path(0.1, target=None)["params"].iloc[0], model.fit(0.1).params)


@pytest.mark.filterwarnings("ignore::sm_biased.InferenceWarning")
def test_cov_params_takes_the_scale_of_another_program():
    result = smb.RidgeRegression.from_formula(FORMULA, DATA).fit(0.1)
    variances = result.cov_params(kind="sampling", scale="lmridge").to_numpy().diagonal()
    assert_allclose(variances, result.standard_errors("sampling", scale="lmridge") ** 2)
