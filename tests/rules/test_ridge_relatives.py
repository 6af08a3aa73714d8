"""Minimax and generalised ridge, Liu, principal components and WALS."""

import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import integrate, linalg, optimize

import sm_biased as smb
from sm_biased.core.canonical import canonical
from sm_biased.core.loss import resolve_loss
from sm_biased.core.outcome import Truth
from sm_biased.rules import WALS, GeneralizedRidge, Liu, MinimaxRidge, PrincipalComponents, Ridge
from sm_biased.rules.ridge.wals import PRIORS
from tests.ridge_support import FRAME, WEIGHTS, deletion_error, matrices, model_of, solve_ridge
from tests.support import LONGLEY, collinear_frame, design_of, draws, formula_of

pytestmark = pytest.mark.filterwarnings("ignore::sm_biased.InferenceWarning")
RULES = [
    MinimaxRidge(),
    GeneralizedRidge(),
    GeneralizedRidge("hk-iterated"),
    *map(Liu, ["opt", "mm", "cl", "gcv", 0.4]),
    PrincipalComponents(0.9, k=0.1),
    WALS(),
]


def orthogonal_frame(correlation=0.0, slopes=6):
    """Columns whose sample correlations are exactly equal."""
    noise = np.random.default_rng(1).standard_normal((20, slopes + 1))
    columns = np.linalg.qr(noise - noise.mean(axis=0))[0]
    x = columns[:, 1:] @ linalg.cholesky(correlation + (1 - correlation) * np.eye(slopes))
    frame = pd.DataFrame(x * np.arange(1, slopes + 1), columns=[f"x{j}" for j in range(slopes)])
    return frame.assign(y=columns[:, 0] + x @ np.linspace(0.1, 0.9, slopes))


def losses(rule, design, truth, loss, count=40_000):
    """The outcome, and each draw's loss under the rule and under OLS."""
    outcome, root = draws(design, truth, count), resolve_loss(design, loss).root
    scores = rule.apply(design, outcome).params @ design.factor.T
    return outcome, *(
        np.sum(((s - truth.scores) @ root.T) ** 2, -1) for s in (scores, outcome.scores)
    )


def t_ratio(sample):
    return sample.mean() / sample.std() * np.sqrt(len(sample))


@pytest.mark.parametrize("correlation", [0.05, 0.999])
def test_minimax_ridge_dominates_up_to_its_bound_and_not_far_beyond(correlation):
    design = design_of(orthogonal_frame(correlation))
    basis = canonical(design).basis

    def excess(strength, component, distance):
        truth = Truth(distance * basis[:, component], 1.0)
        _, ours, ols = losses(MinimaxRidge(strength), design, truth, "standardized")
        return t_ratio(ours - ols)

    points = [(component, distance) for component in (0, -1) for distance in (0, 2, 5, 12)]
    assert max(excess(2, *point) for point in points) < 2.5
    assert max(excess(1, *point) for point in points) < 0
    assert excess(2.8, -1, 12) > 2.5


def test_minimax_ridge_states_its_index_and_guarantee(longley):
    frame = orthogonal_frame(0.5)
    result = model_of(frame).fit_rule(MinimaxRidge())
    index = 5 + (0.5 / 3.5) ** 2
    hkb = model_of(frame).fit_rule(Ridge()).tuning["k"]
    assert result.tuning["index"] == pytest.approx(index)
    assert result.tuning["k"] == pytest.approx(hkb * 13 / 6 * (index - 2) / 15)
    assert result.guarantee.loss == "standardized loss"
    assert model_of(frame).fit_rule(MinimaxRidge(2.1)).guarantee.loss is None
    assert model_of(frame).fit_rule(MinimaxRidge(), cov_type="HC1").guarantee.loss is None

    result = smb.BiasedRegression.from_formula(LONGLEY, longley).fit_rule(MinimaxRidge())
    assert np.array_equal(result.params, result.ols.params)
    assert "index is 1.022" in str(result.summary())


@pytest.mark.parametrize(
    "rule",
    [
        Ridge(0.2, unpenalized="x1", target={"x2": 0.3}, subject_to="x3 = x4"),
        Ridge(df=3),
        Ridge(0.2, almost_unbiased=True),
        Liu(0.3),
        PrincipalComponents(3, k=0.1),
        GeneralizedRidge([0, 1, 0.1, np.inf, 0.01]),
        MinimaxRidge(),
    ],
    ids=str,
)
def test_exact_and_estimated_risks_agree_with_simulation(rule):
    design = design_of(FRAME if rule.is_fixed else orthogonal_frame(0.3))
    truth, loss = (
        design.truth(design.observed.params / 2, 1.0),
        resolve_loss(design, "standardized"),
    )
    outcome, ours, _ = losses(rule, design, truth, "standardized")
    assert abs(t_ratio(ours - rule.risk_estimate(design, outcome, loss))) < 3.5
    if rule.is_fixed:
        assert abs(t_ratio(ours - loss.risk(rule.error_moments(design, truth).mse))) < 3.5


@pytest.mark.parametrize(("name", "rounds"), [("hk", 1), ("hk-iterated", 3000)])
def test_generalized_ridge_follows_hoerl_and_kennard(longley, name, rounds):
    frame = longley.rename(columns={"TOTEMP": "y"})
    y, x, scales = matrices(frame)
    z = (x - x.mean(axis=0))[:, 1:] / scales[1:]
    values, vectors = np.linalg.eigh(z.T @ z)
    result = model_of(frame).fit_rule(GeneralizedRidge(name))
    alpha = shrunk = vectors.T @ z.T @ (y - y.mean()) / values
    for _ in range(rounds):
        shrunk = alpha * values * shrunk**2 / (values * shrunk**2 + result.scale)
    assert_allclose(result.params.iloc[1:], vectors @ shrunk / scales[1:], rtol=1e-8)
    assert_allclose(
        model_of(frame).fit_rule(GeneralizedRidge(result.tuning["k"])).params, result.params
    )


def test_liu_blends_ols_and_ridge():
    y, x, scales = matrices(weights=WEIGHTS)
    expected = 0.3 * solve_ridge(y, x, 0 * scales) + 0.7 * solve_ridge(y, x, 0.5 * scales**2)
    assert_allclose(model_of(weights=WEIGHTS).fit_rule(Liu(0.3, k=0.5)).params, expected)


@pytest.mark.parametrize(
    ("name", "column"), [("opt", "mse"), ("cl", "cp"), ("gcv", "gcv"), ("loo", "loo")]
)
def test_rules_for_d_minimise_their_criteria(name, column):
    result = model_of(weights=WEIGHTS).fit_rule(Liu(name, k=0.5, subject_to="x1 = x2"))
    best = optimize.minimize_scalar(lambda d: result.liu_path(d)[column].item(), (0, 1)).x
    assert result.tuning["unclipped"] == pytest.approx(best, abs=1e-6)
    assert result.tuning["d"] == np.clip(result.tuning["unclipped"], 0, 1)


def test_lius_leave_one_out_error_is_that_of_deletion():
    y, x, scales = matrices()

    def liu(y, x):
        return 0.3 * solve_ridge(y, x, 0 * scales) + 0.7 * solve_ridge(y, x, scales**2)

    assert model_of().fit().liu_path(0.3)["loo"].item() == pytest.approx(deletion_error(y, x, liu))


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
@pytest.mark.parametrize("scaling", ["correlation", "none"])
def test_principal_components_are_least_squares_under_the_printed_restrictions(cov_type, scaling):
    result = model_of().fit_rule(PrincipalComponents(3, scaling=scaling), cov_type=cov_type)
    text = result.tuning["restrictions"]
    assert_allclose(
        model_of().fit(restriction=text).params_table["restricted"], result.params, 1e-7
    )
    test = smf.ols(formula_of(FRAME), FRAME).fit(cov_type=cov_type).f_test(", ".join(text))
    # A robust p-value is fitted to the design, so it is not statsmodels'.
    own = model_of().fit(restriction=text, cov_type=cov_type).hypothesis
    pvalue = test.pvalue if cov_type == "nonrobust" else own.pvalue
    assert_allclose([result.tuning["fvalue"], result.tuning["pvalue"]], [test.fvalue, pvalue], 1e-7)


def test_the_r_k_class_is_ridge_under_the_same_restrictions():
    result = model_of().fit_rule(PrincipalComponents(2, k=0.3))
    ridge = model_of().fit_rule(Ridge(0.3, subject_to=result.tuning["restrictions"]))
    assert_allclose(result.params, ridge.params, rtol=1e-7)
    assert_allclose(result.standard_errors("sampling"), ridge.standard_errors("sampling"), 1e-7)


def test_a_share_of_variance_picks_the_fewest_components():
    share = model_of().fit_rule(PrincipalComponents(3)).tuning["explained"]
    fits = [model_of().fit_rule(PrincipalComponents(share + step)) for step in (-1e-9, 1e-9)]
    assert [fit.tuning["n_components"] for fit in fits] == [3, 4]


def test_a_cut_between_equal_eigenvalues_is_refused():
    with pytest.raises(smb.NotApplicable, match="Components 2 to 6 have equal.*Keep 1 or 6"):
        model_of(orthogonal_frame(0.5)).fit_rule(PrincipalComponents(3))


@pytest.mark.parametrize("name", PRIORS)
def test_posterior_moments_are_right_at_every_t(name):
    prior = PRIORS[name]
    for t in (0.02, 1.0, 4.5, 11.99, 12.01, 25.0, 1e4):

        def moment(power, t=t):
            def integrand(theta):
                exponent = prior.rate * (t**prior.shape - abs(theta) ** prior.shape)
                density = abs(theta) ** prior.power * np.exp(exponent - (t - theta) ** 2 / 2)
                return (theta - t) ** power * density

            cuts = sorted([t - 12, t, t + 12] + [0] * (t < 12))
            return sum(
                integrate.quad(integrand, *ends, epsabs=1e-13, epsrel=1e-11, limit=200)[0]
                for ends in pairwise(cuts)
            )

        mass, first, second = map(moment, range(3))
        shift, both = first / mass, np.array([t, -t])
        assert_allclose(prior.factor(both), 1 + shift / t, rtol=1e-9)
        assert_allclose(prior.variance(both), second / mass - shift**2, rtol=1e-9)


def test_posterior_means_have_their_published_values():
    t = np.array([1.0, 2.0])
    assert_allclose(t * PRIORS["laplace"].factor(t), [0.619712, 1.388538], atol=5e-7)
    assert_allclose(t * PRIORS["weibull"].factor(t), [0.582286, 1.378602], atol=5e-7)


def test_wals_shrinks_orthogonal_regressors_one_by_one():
    frame = orthogonal_frame()
    ols = smf.ols(formula_of(frame), frame).fit()
    expected = ols.params * PRIORS["weibull"].factor(ols.tvalues.to_numpy())
    assert_allclose(model_of(frame).fit_rule(WALS()).params.iloc[1:], expected.iloc[1:])


def test_wals_covariance_links_focus_and_auxiliary_coefficients():
    result = model_of().fit_rule(WALS(["x1", "x2"]))
    _, x, _ = matrices()
    covariance = result.cov_params(kind="posterior").to_numpy()
    # Given the auxiliary coefficients, the focus ones are least squares on what those leave.
    link = np.vstack([-np.linalg.lstsq(x[:, :3], x[:, 3:])[0], np.eye(3)])
    expected = link @ covariance[3:, 3:] @ link.T
    expected[:3, :3] += result.scale * np.linalg.inv(x[:, :3].T @ x[:, :3])
    assert_allclose(covariance, expected, rtol=1e-9)


def test_wals_sampling_covariance_is_the_delta_method():
    design, rule = design_of(FRAME), WALS("x1")
    scores, rss = design.observed.scores, np.full(6, design.observed.rss)
    up, down = (
        rule.apply(design, design.outcome(scores + h * np.eye(6), rss)) for h in (1e-5, -1e-5)
    )
    slope = (up.params - down.params) / 2e-5
    result = model_of().fit_rule(rule)
    assert_allclose(result.cov_params(kind="sampling"), result.scale * slope.T @ slope, rtol=1e-6)


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_draws_together_equal_draws_alone(rule):
    design = design_of(collinear_frame(correlation=0.1, nobs=200))
    flat = draws(design, design.truth(design.observed.params / 4, 1.0), 6)
    together = rule.apply(
        design, design.outcome(flat.scores.reshape(2, 3, -1), flat.rss.reshape(2, 3))
    )
    alone = [
        rule.apply(design, design.outcome(*draw)).params for draw in zip(flat.scores, flat.rss)
    ]
    assert_allclose(together.params.reshape(6, -1), alone, rtol=1e-10, atol=1e-14)
    assert {np.shape(value)[:2] for value in together.tuning.values()} == {(2, 3)}


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_fits_ignore_units_and_order_and_survive_saving(rule):
    result = model_of().fit_rule(rule)
    other = model_of(((FRAME + 50) * [1, 1e4, 1e-3, 1, -7, 2]).iloc[:, ::-1]).fit_rule(rule)
    assert_allclose(other.fittedvalues - 50, result.fittedvalues, atol=1e-9)
    loaded = pickle.loads(pickle.dumps(result))
    assert str(loaded.summary()) == str(result.summary())
    assert_allclose(loaded.standard_errors("sampling"), result.standard_errors("sampling"))


@pytest.mark.filterwarnings("ignore::sm_biased.SingularDesignWarning")
@pytest.mark.parametrize(
    "rule", [*RULES[:-1], *map(Ridge, ["loo", "reml", "km4", "cule"])], ids=str
)
@pytest.mark.parametrize(
    "formula",
    ["y ~ 1", "y ~ x1", "y ~ 0 + x1 + x2", "y ~ x1 + x2 + I(x1 + x2)", "I(0 * y) ~ x1 + x2"],
)
def test_odd_designs_fit_and_print(rule, formula):
    result = smb.BiasedRegression.from_formula(formula, FRAME).fit_rule(rule)
    assert result.ssr >= result.ols.ssr
    assert result.rsquared >= -1e-12 or not result.centered_tss
    assert max(map(len, str(result.summary()).splitlines())) <= 80
    assert np.isfinite(result.ridge_path()["params"]).all(axis=None)


@pytest.mark.filterwarnings("ignore::sm_biased.SingularDesignWarning")
@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (
            lambda: model_of().fit_rule(WALS(), cov_type="HC1").conf_int(kind="posterior"),
            "classical errors",
        ),
        (lambda: model_of().fit_rule(WALS(FRAME.columns[1:])), "all are in focus"),
        (lambda: model_of(FRAME.assign(x6=FRAME["x1"])).fit_rule(WALS()), "these are not: x1, x6"),
        (lambda: WALS(prior="normal"), "prior must be one of"),
        (lambda: model_of().fit_rule(PrincipalComponents(6)), "at most 5"),
        (lambda: PrincipalComponents(1.5), "whole number"),
        (lambda: model_of().fit_rule(GeneralizedRidge([1, 2])), "each of the 5 components"),
        (lambda: GeneralizedRidge(0.1), "use Ridge"),
        (lambda: Liu(np.inf), "d must be a number"),
        (lambda: Liu("gcv", almost_unbiased=True), "needs a number or a formula"),
    ],
)
def test_bad_input_is_explained(fit, message):
    with pytest.raises(ValueError, match=message):
        fit()
