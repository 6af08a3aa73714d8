"""BlockStein against its definition, its guarantee and the invariances that it promises."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg

from sm_biased import rules
from sm_biased.core.canonical import canonical
from sm_biased.core.loss import resolve_loss
from tests.stein_support import (
    DESIGNS,
    excess_loss,
    fitted,
    least_squares,
    t_ratio,
    truth_along,
    with_covariance,
)
from tests.support import collinear_frame, design_of


def predictions(rule, frame):
    params = fitted(rule, frame).params
    return params[0] + frame.drop(columns="y").to_numpy() @ params[1:]


@pytest.mark.parametrize("slopes", [3, 4, 9])
def test_the_fit_is_the_average_over_thresholds_of_two_block_stein_fits(slopes):
    frame = collinear_frame(30, slopes, correlation=0.4, seed=4)
    fit, centred = least_squares(frame), (frame - frame.mean()).drop(columns="y").to_numpy()
    left, values, _ = np.linalg.svd(centred / np.linalg.norm(centred, axis=0), full_matrices=False)
    edges, expected = np.append(values**2, 0), np.full(30, frame["y"].mean())
    for upper, lower in pairwise(edges):
        weak = values**2 < (upper + lower) / 2
        for block in (weak, ~weak) if weak.sum() >= 3 else (np.full(slopes, True),):
            part = left[:, block] @ left[:, block].T @ frame["y"].to_numpy()
            constant = 2 * max(block.sum() - 2, 0) / (fit.df_resid + 2)
            expected += (
                (upper - lower) / edges[0] * max(1 - constant * fit.ssr / (part @ part), 0) * part
            )

    assert_allclose(predictions(rules.BlockStein(), frame), expected, rtol=1e-10)


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_the_risk_estimate_never_exceeds_the_risk_of_ols(design):
    rng, loss = np.random.default_rng(0), resolve_loss(design, "prediction")
    departures = rng.standard_normal((20_000, 7)) * np.exp(rng.normal(0, 2, (20_000, 7)))
    outcome = design.outcome(departures @ canonical(design).basis.T, np.full(20_000, 12.0))
    assert rules.BlockStein().risk_estimate(design, outcome, loss).max() <= design.rank + 1e-9


def test_a_larger_constant_would_lose_to_ols():
    design = DESIGNS["ill"]
    truth = truth_along(design, canonical(design).basis[:, -1], 7)
    at, beyond = (
        t_ratio(excess_loss(rules.BlockStein(x), design, truth, count=100_000)) for x in (2, 2.2)
    )
    assert abs(at) < 3 and beyond > 5
    assert rules.BlockStein(2.2).guarantee(design, design.observed).loss is None


def test_it_gains_where_a_strong_component_stops_the_scalar_rule():
    design = DESIGNS["ill"]
    truth = truth_along(design, canonical(design).basis[:, 0], 50)
    block, scalar = (
        excess_loss(x, design, truth).mean() for x in (rules.BlockStein(), rules.Stein())
    )
    assert block < -4 and scalar > -0.1


@given(st.integers(0, 10_000), st.sampled_from([0.0, 0.3]), st.booleans())
def test_units_origins_and_column_order_do_not_matter_even_with_tied_eigenvalues(seed, mix, noisy):
    rng = np.random.default_rng(seed)
    x = linalg.hadamard(16)[:, 1:8] + mix * linalg.hadamard(16)[:, 8:9]
    x = x + noisy * rng.standard_normal(x.shape)
    y = x @ rng.standard_normal(7) + rng.standard_normal(16)
    recoded = (x + rng.normal(0, 10, 7)) * 10 ** rng.uniform(-6, 6, 7) * rng.choice([-1, 1], 7)
    first = pd.DataFrame(x).add_prefix("x").assign(y=y)
    second = pd.DataFrame(recoded[:, rng.permutation(7)]).add_prefix("x").assign(y=3 - 100 * y)
    for rule in (rules.BlockStein(), rules.SteinComponents(), rules.Hill()):
        assert_allclose((3 - predictions(rule, second)) / 100, predictions(rule, first), atol=1e-9)
    if not (mix or noisy):
        scalar = predictions(rules.Stein(strength=2), first)
        assert_allclose(predictions(rules.BlockStein(), first), scalar, atol=1e-9)


def test_a_robust_covariance_leaves_the_estimate_and_voids_the_guarantee():
    frame, rule = collinear_frame(), rules.BlockStein()
    design = design_of(frame)
    robust = with_covariance(design, least_squares(frame).cov_HC1)
    assert_allclose(rule.apply(design, robust).params, fitted(rule, frame).params)
    assert rule.guarantee(design, robust).loss is None
    assert rule.risk_estimate(design, robust, resolve_loss(design, "prediction")) is None
