"""Judge and Bock's raw scale and function h, Gruber's rise in RSS, and a floor under k."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import sm_biased as smb
from sm_biased.core.canonical import canonical
from sm_biased.rules import Baranchik, Hill, JudgeBock, MinimaxRidge, Ridge
from tests.ridge_support import FRAME, model_of
from tests.stein_support import DESIGNS, excess_loss, simulate, t_ratio, truth_along
from tests.support import design_of

RNG = np.random.default_rng(0)
EXOG = RNG.standard_normal((200, 7)) * [1, 1, 1, 1, 1, 3, 9]
EXOG[:, 0] = 1.0
ENDOG = EXOG @ np.full(7, 0.1) + RNG.standard_normal(200)
RAW, OLS = smb.BiasedRegression(ENDOG, EXOG, hasconst=False), sm.OLS(ENDOG, EXOG).fit()
GRAM = EXOG.T @ EXOG


def test_minimax_ridge_on_the_raw_scale_is_equation_7_8():
    values = np.linalg.eigvalsh(GRAM)
    index = np.sum((values[0] / values) ** 2)
    k = (index - 2) / (OLS.df_resid + 2) * OLS.ssr / (OLS.params @ OLS.params)
    result = RAW.fit_rule(MinimaxRidge(scaling="none"))
    assert k > 0 and result.guarantee.loss == "coefficient loss"
    assert_allclose(result.params, np.linalg.solve(GRAM + k * np.eye(7), EXOG.T @ ENDOG))


@pytest.mark.parametrize("power", [0, 2])
def test_hill_on_the_raw_scale_is_equation_7_10(power):
    b, raised = OLS.params, np.linalg.matrix_power
    step = 5 / (OLS.df_resid + 2) * OLS.ssr * raised(GRAM, 1 - power) @ b
    result = RAW.fit_rule(Hill(power, positive_part=False, scaling="none"))
    assert_allclose(result.params, b - step / (b @ raised(GRAM, 2 - power) @ b))


@pytest.mark.parametrize("rule", [MinimaxRidge(2, "none"), Hill(0, scaling="none")], ids=str)
def test_with_a_constant_the_raw_guarantee_is_for_the_slopes(rule):
    design = smb.BiasedRegression(ENDOG, EXOG).stats.design
    assert "unscaled columns" in rule.guarantee(design, design.observed).loss
    for direction in canonical(design, "none").basis.T[[0, -1]]:
        for distance in (0, 3, 8):
            found = simulate(rule, design, truth_along(design, direction, distance))
            assert t_ratio(found.excess(design.root[1:])) < 3


def test_the_books_condition_number_is_not_the_scaled_ratio():
    data = sm.datasets.stackloss.load_pandas()
    result = smb.BiasedRegression(data.endog, sm.add_constant(data.exog)).fit()
    assert round(result.collinearity.eigenvalue_ratio) == 2509
    assert round(result.condition_number**2) == 3_281_634


def rising(size):
    return 0.6 * size / (size + 0.2)


def test_a_function_h_gives_equation_5_20():
    fit = sm.OLS(FRAME["y"], sm.add_constant(FRAME.drop(columns="y"))).fit()
    size, result = fit.ess / fit.ssr, model_of().fit_rule(JudgeBock(h=rising))
    assert_allclose(result.params[1:], (1 - rising(size) / size) * fit.params[1:])
    assert_allclose(result.tuning["h"], rising(size))
    assert result.guarantee.loss is None and f"[0, {6 / 26:.4g}]" in result.guarantee.text
    assert result.risk()["method"].iloc[-1] == "simulated"


def test_a_function_h_gives_equation_6_3():
    ols, result = model_of().fit().ols, model_of().fit_rule(Baranchik(h=rising))
    odds = ols.rsquared / (1 - ols.rsquared)
    assert_allclose(result.params[1:], (1 - rising(odds) / odds) * ols.params[1:])
    assert f"[0, {6 / 26:.4g}]" in result.guarantee.text


@pytest.mark.parametrize("rule", [Ridge(rss_increase=1), Ridge("loo", min_k=1e-4)], ids=str)
def test_the_path_of_such_a_fit_is_that_of_plain_ridge(rule):
    assert model_of().fit_rule(rule).ridge_path().equals(model_of().fit().ridge_path())


def test_a_constant_function_gives_the_usual_rule():
    options = {"loss": "standardized", "kappa": "inverse", "omega": "inverse"}
    usual = model_of().fit_rule(JudgeBock(**options))
    given = model_of().fit_rule(JudgeBock(**options, h=lambda _: usual.tuning["h"]))
    assert_allclose(given.params, usual.params)


def test_a_rising_h_within_the_bound_dominates_ols():
    design = DESIGNS["ill"]  # Its bound is 10 / 14.
    for distance in (0, 3, 8):
        truth = truth_along(design, canonical(design).basis[:, -1], distance)
        assert excess_loss(JudgeBock(h=rising), design, truth).mean() < 0


@pytest.mark.parametrize("options", [{}, {"unpenalized": "x1", "scaling": "none"}])
@pytest.mark.parametrize("increase", [0, 1e-3, 0.5])
def test_the_residual_sum_of_squares_rises_by_what_was_asked(increase, options):
    result = model_of().fit_rule(Ridge(rss_increase=increase, **options))
    assert_allclose(np.sum(result.resid**2) - result.ols.ssr, increase, atol=1e-9)
    path = model_of().fit().ridge_path([result.tuning["k"]], **options)
    dual = Ridge(max_norm=path["norm"].item(), **options)
    assert_allclose(model_of().fit_rule(dual).params, result.params, rtol=1e-7)


def test_a_rise_beyond_the_explained_sum_of_squares_leaves_the_mean():
    assert_allclose(model_of().fit_rule(Ridge(rss_increase=1e6)).fittedvalues, FRAME["y"].mean())


def test_min_k_stops_leave_one_out_from_fitting_rounding_errors():
    rounding = np.random.default_rng(0).standard_normal(len(FRAME))
    frame = FRAME.assign(x5=1 - FRAME["x4"] + 1e-4 * rounding, y=FRAME["y"] + rounding)
    exact, floored = (model_of(frame).fit_rule(Ridge("loo", min_k=k)) for k in (0, 1e-4))
    assert abs(exact.params["x5"]) > 1000 and abs(floored.params["x5"]) < 1
    assert floored.tuning["k"] == 1e-4 and floored.tuning["at_edge"]
    assert_allclose(*(model_of().fit_rule(Ridge("loo", min_k=k)).params for k in (0, 1e-4)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: JudgeBock(h=0.1), "h must be a function"),
        (lambda: JudgeBock(h=rising, strength=2), "not both"),
        (lambda: JudgeBock(h=lambda size: size * np.nan), "finite number"),
        (lambda: Hill(scaling="raw"), "scaling must be"),
        (lambda: Ridge(rss_increase=-1), "rss_increase must be"),
        (lambda: Ridge("gcv", rss_increase=1), "only one of"),
        (lambda: Ridge(0.1, min_k=1), "min_k bounds"),
    ],
)
def test_bad_options_are_explained(make, message):
    design = design_of(FRAME)
    with pytest.raises(ValueError, match=message):
        make().apply(design, design.observed)
