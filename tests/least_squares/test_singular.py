"""Designs of less than full rank."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import sm_biased as smb
from tests.support import collinear_frame

pytestmark = pytest.mark.filterwarnings("ignore::sm_biased.SingularDesignWarning")

DATA = collinear_frame(45).join(pd.get_dummies(pd.Series(list("abc") * 15)))
TRAP, FULL_RANK = "y ~ a + b + c + x1 + x2", "y ~ b + c + x1 + x2"


def model(formula, data=DATA):
    return smb.BiasedRegression.from_formula(formula, data)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1", "HC3"])
@pytest.mark.parametrize("restrictions", [(None, None), ("a = b = c, x1 = 0", "b = c = x1 = 0")])
def test_a_dummy_trap_agrees_with_a_full_rank_coding(cov_type, restrictions):
    with pytest.warns(smb.SingularDesignWarning, match="dependent: Intercept, a, b, c. "):
        trap = model(TRAP).fit(restriction=restrictions[0], cov_type=cov_type)
    coded = model(FULL_RANK).fit(restriction=restrictions[1], cov_type=cov_type)
    assert_allclose(trap.hypothesis.fvalue, coded.hypothesis.fvalue)
    for name in set(trap.estimates) - {"ridge", "multiple_stein"}:  # These see the columns.
        one, other = trap.estimates[name], coded.estimates[name]
        assert_allclose(one.fittedvalues, other.fittedvalues)
        assert_allclose(one.bse[["x1", "x2"]], other.bse[["x1", "x2"]])
        assert_allclose(one.linear_combination("b - a"), other.linear_combination("b"), atol=1e-12)
        assert one.pvalues[["Intercept", "a", "b", "c"]].isna().all()
    assert "a *" in str(trap.summary())


def test_what_the_data_do_not_determine_is_refused():
    result = model(TRAP).fit()
    assert result.is_estimable("a - c, Intercept + b")
    assert not result.is_estimable("a")
    for call in (result.t_test, result.f_test, result.linear_combination):
        with pytest.raises(ValueError, match="not estimable"):
            call("a")
    new = DATA[:2].assign(a=True)
    with pytest.warns(smb.SingularDesignWarning, match="1 rows"):
        assert result.predict(new).isna().tolist() == [False, True]


@pytest.mark.parametrize("copies", [1, 500])
@pytest.mark.parametrize(
    ("column", "dependent"),
    [
        (lambda d: 0.1 * d["x1"] - 7 * d["x3"], ["x1", "x3", "extra"]),
        (lambda d: 1e9 * d["x2"] + 1e10, ["Intercept", "x2", "extra"]),
        (lambda d: 0.0, ["extra"]),
        (lambda d: 0.3, ["Intercept", "extra"]),
    ],
)
def test_only_the_dependent_columns_are_named(column, dependent, copies):
    data = pd.concat([DATA.assign(extra=column)] * copies)
    result = model("y ~ x1 + x2 + x3 + extra", data).fit()
    assert result.collinearity.dependencies[-1] == dependent
    assert list(result.identified.index[~result.identified]) == dependent
    assert_allclose(result.resid, smf.ols("y ~ x1 + x2 + x3", data).fit().resid, atol=1e-9)
    assert "Exact dependency" in str(result.summary())


@pytest.mark.parametrize("slopes", [11, 15, 60])
def test_ridge_fits_more_columns_than_rows(slopes):
    data = collinear_frame(12, slopes)
    exog = data.drop(columns="y")
    ridge = smb.RidgeRegression(data["y"], exog.assign(const=1.0))
    centred = (exog - exog.mean()).to_numpy()
    gram = centred.T @ centred
    expected = np.linalg.solve(gram + 0.5 * np.diag(np.diag(gram)), centred.T @ data["y"])
    result = ridge.fit(0.5)
    assert_allclose(result.params[:-1], expected)
    assert result.predict(exog.assign(const=1.0, x1=0.0)).notna().all()
    assert result.pvalues.isna().all()
    assert "too few rows" in str(result.summary())
    with pytest.raises(ValueError, match="too few rows"):
        ridge.fit("hkb")


def test_a_constant_implied_by_dummies_is_found_beside_an_empty_column():
    result = model("y ~ 0 + empty + a + b + c + x1 + x2", DATA.assign(empty=0.0)).fit()
    assert_allclose(result.fvalue, smf.ols(FULL_RANK, DATA).fit().fvalue)


def test_statsmodels_own_methods_do_not_test_what_is_not_identified():
    result = model(TRAP).fit()
    with pytest.raises(ValueError, match="not estimable"):
        result.wald_test_terms()
    for name in ("summary2", "HC1_se"):
        with pytest.raises(AttributeError, match="some are not"):
            getattr(result, name)
