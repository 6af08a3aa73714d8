"""Each Stein rule against its published formula, in raw matrices."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, linalg, stats

from sm_biased import rules
from sm_biased.core.calibration import Calibration
from sm_biased.core.loss import resolve_loss
from sm_biased.core.robust import RobustCovariance
from tests.stein_support import FRAMES, fitted, least_squares, with_covariance
from tests.support import collinear_frame, design_of

FRAME = collinear_frame(nobs=30, slopes=6, correlation=0.6, seed=3)
FIT = least_squares(FRAME)
B, RSS, N, K = FIT.params.to_numpy(), FIT.ssr, FIT.df_resid, 7
S = FIT.model.exog.T @ FIT.model.exog
RNG = np.random.default_rng(0)
R = RNG.standard_normal((5, K))
RESTRICTION = (R, R @ (B + 0.2 * FIT.bse.to_numpy() * RNG.standard_normal(K)))
POINT = (np.eye(K), B + np.linalg.cholesky(FIT.cov_params()) @ (1.5 * RNG.standard_normal(K)))
# A loss near enough to prediction loss that the scalar rules apply.
Q = linalg.cholesky(S).T @ np.diag(np.linspace(1, 2, K)) @ linalg.cholesky(S)


def step_to(restriction, covariance):
    """b less its minimum-distance projection on the restriction, and that step's covariance."""
    matrix, value = restriction
    gain = covariance @ matrix.T @ np.linalg.inv(matrix @ covariance @ matrix.T)
    return gain @ (matrix @ B - value), gain @ matrix @ covariance


def assert_step(rule, expected):
    """The move away from OLS is small, so compare it rather than the estimate."""
    assert_allclose(B - fitted(rule, FRAME).params, expected, rtol=1e-7, atol=1e-12)


def standardized(frame):
    """Unit-length centred regressors, their lengths, and the OLS slopes on them."""
    centred = (frame - frame.mean()).drop(columns="y").to_numpy()
    scales = np.linalg.norm(centred, axis=0)
    return centred / scales, scales, least_squares(frame).params.to_numpy()[1:] * scales


@pytest.mark.parametrize("loss", [S, Q])
def test_james_stein_takes_its_constant_from_the_effective_dimension(loss):
    step, covariance = step_to(RESTRICTION, np.linalg.inv(S))
    weights = np.linalg.eigvals(loss @ covariance).real
    phi = (weights.sum() / weights.max() - 2) / (N + 2) * RSS / (step @ S @ step)
    assert_step(rules.Stein(RESTRICTION, loss, positive_part=False), phi * step)
    assert_step(rules.Stein(RESTRICTION, loss, strength=0.01), 0.01 * phi * step)
    assert_step(rules.Stein(RESTRICTION, loss, strength=100), step)
    member = rules.JudgeBock(RESTRICTION, loss, "equal", "equal", positive_part=False)
    assert_step(member, phi * step)


@pytest.mark.parametrize("loss", [S, Q])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3"])
def test_robust_stein_steps_towards_restricted_least_squares(cov_type, loss):
    covariance, design = least_squares(FRAME, cov_type=cov_type).cov_params(), design_of(FRAME)
    restriction = (np.eye(K)[1:], np.zeros(6))
    inverse, matrix = np.linalg.inv(S), restriction[0]
    gain = inverse @ matrix.T @ np.linalg.inv(matrix @ inverse @ matrix.T)
    step, spread = gain @ matrix @ B, covariance.to_numpy()
    weighted = loss @ gain
    top = weighted.T @ gain @ matrix @ spread @ weighted
    largest = linalg.eigvalsh(top + top.T, 2 * gain.T @ weighted).max()
    phi = (np.trace(weighted @ matrix @ spread) - 2 * largest) / (step @ loss @ step)
    assert 0 < phi < 1

    estimate = rules.Stein(loss=loss).apply(design, with_covariance(design, covariance))

    assert_allclose(B - estimate.params, phi * step, rtol=1e-7)
    if cov_type == "nonrobust":
        assert_step(rules.JudgeBock(loss=loss), phi * step * N / (N + 2))


def test_robust_stein_beats_ols_where_the_classical_rule_is_misled():
    design, rng = design_of(FRAME), np.random.default_rng(1)
    variances = np.linspace(1, 3, K)
    scores = np.array([0, 0, 0, 0, 0, 0, 5]) + np.sqrt(variances) * rng.normal(size=(5000, K))
    classical = design.outcome(scores, np.full(5000, 8.0 * N))
    robust = replace(classical, robust=RobustCovariance(np.diag(variances), Calibration(N)))

    def risk(params):
        return np.mean(np.sum((params @ design.factor.T - [0, 0, 0, 0, 0, 0, 5]) ** 2, axis=1))

    misled, aware = (rules.Stein().apply(design, each).params for each in (classical, robust))
    assert risk(aware) < 0.95 * risk(classical.params) < 0.9 * risk(misled)
    assert not rules.Stein().guarantee(design, robust).exact
    assert rules.Stein().risk_estimate(design, robust, resolve_loss(design, "prediction")) is None


@pytest.mark.parametrize("loss", [np.eye(K), Q])
def test_berger_and_strawderman_match_their_matrix_forms(loss):
    gap, tilt, a = B - POINT[1], np.linalg.solve(loss, S), (K - 2) / (N + 2)
    berger = a * RSS * tilt @ gap / (gap @ S @ tilt @ gap)
    assert_step(rules.Berger(POINT, loss, positive_part=False), berger)

    least = linalg.eigvalsh(loss, S).min()
    penalty = a * least * RSS / (gap @ S @ gap + 2 * K / (N + 2) * RSS)
    kept = np.linalg.solve(np.eye(K) + penalty * tilt, gap)
    assert_step(rules.Strawderman(POINT, loss), gap - kept)


@pytest.mark.parametrize("c", [-40.0, 0.5, 2.0, 3.9])
def test_berger_strawderman_removes_a_posterior_mean(c):
    gap = B - POINT[1]
    tilt = np.linalg.solve(Q, S) * linalg.eigvalsh(Q, S).min()
    rate = (N + 2) * (gap @ S @ tilt @ gap) / (2 * RSS)
    mass, moment = (
        integrate.quad(lambda t: np.exp(-rate * t), 0, 1, weight="alg", wvar=(power, 0))[0]
        for power in (K / 2 - c, K / 2 - c + 1)
    )
    assert_step(rules.BergerStrawderman(POINT, Q, c), moment / mass * tilt @ gap)


def test_berger_strawderman_stays_finite_for_many_restrictions_and_any_fit():
    design = design_of(collinear_frame(nobs=520, slopes=500))
    scores = np.outer([0, 1e-4, 1, 1e6], np.ones(501))
    estimate = rules.BergerStrawderman().apply(design, design.outcome(scores, np.full(4, 21.0)))
    assert_allclose(estimate.tuning["max_weight"][[0, 1, 3]], [1 / 250, 1 / 250, 1], rtol=1e-6)


def test_judge_bock_matches_the_books_matrices_and_bound():
    weights, vectors = (part[..., ::-1] for part in linalg.eigh(Q, S))
    kappa, omega = np.linspace(0.6, 1, K), np.linspace(1, 0.3, K)
    to_z, gap = np.linalg.inv(vectors), B - POINT[1]
    c, b = vectors * kappa @ to_z, to_z.T * omega @ to_z
    gains = np.linalg.eigvals(c @ np.linalg.solve(S, Q)).real
    bound = 2 * (gains.sum() - 2 * gains.max()) / (N + 2) / linalg.eigvalsh(c.T @ Q @ c, b).max()
    rule = rules.JudgeBock(POINT, Q, 5 * kappa, omega, positive_part=False)

    assert_step(rule, bound / 2 * RSS / (gap @ b @ gap) * c @ gap)
    assert fitted(rule, FRAME).tuning["minimax_bound"] == pytest.approx(bound)
    assert rule.minimax_bound(weights, N) == pytest.approx(bound)


def test_a_loss_on_some_coefficients_is_met_as_if_the_others_were_absent():
    chosen, inverse = [1, 2, 3, 4], np.linalg.inv(S)
    precision = np.linalg.inv(inverse[np.ix_(chosen, chosen)])
    pull = precision @ B[chosen]
    rule = rules.Berger(loss=np.diag(np.isin(range(K), chosen) * 1.0), positive_part=False)
    step = (B - fitted(rule, FRAME).params)[chosen]
    assert_allclose(step, 2 / (N + 2) * RSS * pull / (pull @ pull), rtol=1e-8)


@pytest.mark.parametrize("power", [0, 1, 2, 1.5])
def test_hill_matches_its_matrix_form(power):
    z, scales, slopes = standardized(FRAME)
    tilt = linalg.fractional_matrix_power(z.T @ z, 1 - power).real
    step = 4 / (N + 2) * RSS * tilt @ slopes / (slopes @ z.T @ z @ tilt @ slopes) / scales
    means = FRAME.drop(columns="y").mean()
    assert_step(rules.Hill(power, positive_part=False), [-means @ step, *step])


@pytest.mark.parametrize("loss", ["prediction", "standardized"])
def test_stein_components_restricts_the_weakest_eigenvectors(loss):
    z, scales, _ = standardized(FRAME)
    weakest = np.linalg.eigh(z.T @ z)[1][:, :5].T * scales
    expected = fitted(rules.Stein(np.column_stack([np.zeros(5), weakest]), loss), FRAME)
    assert_step(rules.SteinComponents(loss=loss), B - expected.params)
    assert_step(rules.SteinComponents(0, loss), B - fitted(rules.Stein(loss=loss), FRAME).params)


def test_stein_pretest_jumps_from_the_restricted_fit_to_james_stein():
    step, _ = step_to((np.eye(K)[1:], np.zeros(6)), np.linalg.inv(S))
    kept, rejected = (rules.SteinPretest(critical=FIT.fvalue * side) for side in (1.001, 0.999))
    assert_step(kept, step)
    assert_step(rejected, 4 / (N + 2) * N / (6 * FIT.fvalue) * step)
    assert fitted(rejected, FRAME).tuning["rejected"]
    assert not fitted(kept, FRAME).tuning["rejected"]
    assert fitted(rules.SteinPretest(), FRAME).tuning["critical"] == pytest.approx(
        stats.f.isf(0.05, 6, N)
    )


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_limited_translation_moves_the_furthest_coefficient_by_the_limit(cov_type):
    design, fit = design_of(FRAME), least_squares(FRAME, cov_type=cov_type)
    robust = cov_type != "nonrobust"
    outcome = with_covariance(design, fit.cov_params()) if robust else design.observed
    limited, free = (rules.LimitedTranslation(limit=x).apply(design, outcome) for x in (0.01, 50))
    assert np.max(np.abs(limited.params - B) / fit.bse) == pytest.approx(0.01)
    assert free.tuning["weight"] == pytest.approx(1 - 4 / (N + 2) * N / (6 * fit.fvalue))
    assert limited.tuning["limited"] and not free.tuning["limited"]
    assert (rules.LimitedTranslation().guarantee(design, outcome).loss is None) == robust


def test_baranchik_and_king_scale_the_slopes_by_a_function_of_r_squared():
    rows, p, r2 = 30, 6, FIT.rsquared
    factors = {
        rules.Baranchik(): 1 - (p - 2) / (rows - p + 1) * (1 - r2) / r2,
        rules.King(): (rows - p - 2) * r2 / (p + (rows - 2 * p - 2) * r2),
    }
    for rule, factor in factors.items():
        params = fitted(rule, FRAME).params
        assert_allclose(params[1:], factor * B[1:], rtol=1e-10)
        assert FIT.model.exog.mean(axis=0) @ params == pytest.approx(FRAME["y"].mean())


@pytest.mark.parametrize("rule", [rules.Berger, rules.Strawderman, rules.Hill, rules.Baranchik])
def test_zero_strength_is_ols(rule):
    design = design_of(FRAME)
    estimate = rule(strength=0).apply(design, design.observed)
    assert_array_equal(estimate.params, design.observed.params)
    assert rule(strength=2.01).guarantee(design, design.observed).loss is None


ORTHOGONAL = pd.DataFrame(linalg.hadamard(16)[:, 1:7] * 1.0).add_prefix("x").assign(y=FRAME["y"])


@pytest.mark.parametrize(
    ("rule", "frame", "message"),
    [
        (rules.Berger("x1 = x2 = 0"), FRAME, "at least 3 independent restrictions; got 2"),
        (rules.Berger(loss=np.diag([0, 1, 1, 0, 0, 0, 0.0])), FRAME, "weighs only 2 of the 6"),
        (rules.Stein(loss="coefficients"), FRAMES["ill"], "effective dimension of 1"),
        (rules.JudgeBock(loss="coefficients"), FRAMES["ill"], "minimax bound is zero"),
        (rules.JudgeBock(kappa=[1, 2, 3, 4, 5, 6]), FRAME, "weighs equally"),
        (rules.JudgeBock(omega=[1, 1]), FRAME, "each of the 6 restricted directions"),
        (rules.BergerStrawderman(c=4), FRAME, "c must be below 4"),
        (rules.SteinComponents(4), FRAME, "at most 3; got 4"),
        (rules.SteinComponents(2), ORTHOGONAL, "same eigenvalue"),
        (rules.King(), FRAME[:8], "at least 2 residual degrees"),
        (rules.Hill(), FRAME.assign(y=FRAME["x1"]), "fit is perfect"),
        (rules.BlockStein(), FRAME.assign(y=FRAME["x1"]), "fit is perfect"),
        (rules.BlockStein(), FRAME[:7], "too few rows"),
        (rules.BlockStein(), FRAME[["y", "x1", "x2"]], "at least 3"),
        (rules.Hill(), FRAME[["y"]], "at least 3"),
    ],
)
def test_a_rule_that_cannot_apply_says_why(rule, frame, message):
    with pytest.raises(ValueError, match=message):
        fitted(rule, frame)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: rules.JudgeBock(kappa="invers"), "Did you mean 'inverse'"),
        (lambda: rules.JudgeBock(omega=[1, 0, 1]), "Each omega must be a number"),
        (lambda: rules.Hill(power=9), "power must be"),
        (lambda: rules.LimitedTranslation(limit=-1), "limit must be"),
        (lambda: rules.SteinComponents(1.5), "whole number"),
        (lambda: rules.BlockStein(strength=np.nan), "strength must be"),
        (lambda: rules.Baranchik(positive_part="no"), "True or False"),
        (lambda: rules.King().random_regressor_risk(7, 5, 0.5), "nobs must be.*from 8"),
        (lambda: rules.King().random_regressor_risk(30, 5, 1), "below 1"),
    ],
)
def test_bad_arguments_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
