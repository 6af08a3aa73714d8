"""Rules that read rows, applied to many simulated samples at once."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sm_biased.core.rows import Rows
from sm_biased.least_squares.reduction import reduce_rows
from sm_biased.least_squares.regression_design import RegressionDesign
from sm_biased.rules import Liu, Ridge
from sm_biased.utility.layout import Layout
from tests.support import collinear_frame


def gaps_and_steps(rule, nobs, weighted=False, lone=False, count=30):
    """Each sample's distance, in error deviations, from its own fit to the batch's and to OLS."""
    rng, frame = np.random.default_rng(0), collinear_frame(nobs, 5)
    exog = np.column_stack([np.ones(nobs), frame.drop(columns="y")])
    if lone:
        exog[:, -1] = np.arange(nobs) == 0
    rows = Rows(frame["y"].to_numpy(), exog, 1.0 + np.arange(nobs) % 3 if weighted else None)
    layout = Layout("y", ("Intercept", *frame.columns[1:]))
    design = RegressionDesign(reduce_rows(rows), layout)
    signals = np.geomspace(0.01, 300, count)[:, None] * rng.standard_normal((count, 6))
    axes = rows.whiten(exog) @ design.root
    responses = signals @ axes.T + rng.standard_normal((count, nobs))
    residuals = responses - responses @ axes @ axes.T
    outcome = replace(design.outcome(responses @ axes, np.sum(residuals**2, axis=1)), rows=rows)
    alone = []
    for response in responses:
        sample = replace(rows, endog=rows.unwhiten(response))
        own = RegressionDesign(reduce_rows(sample), layout)
        alone.append(rule.apply(own, replace(own.observed, rows=sample)).params)
    together = rule.apply_to_draws(design, outcome, residuals)
    changes = [together - alone, outcome.params - alone]
    return np.linalg.norm(changes @ design.factor.T, axis=-1)


OPTIONS = [{}, {"unpenalized": "x1", "target": {"x2": 0.1}}, {"subject_to": "x1 = x3"}]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(
    ("nobs", "weighted", "lone"), [(40, False, False), (40, True, True), (2500, False, False)]
)
def test_leave_one_out_ridge_agrees_to_plotting_accuracy(nobs, weighted, lone, options):
    gaps, steps = gaps_and_steps(Ridge("loo", **options), nobs, weighted, lone)
    # Where two minima are all but tied, the grid may pick the other.
    assert np.sum(gaps > 0.03 * (1 + steps)) <= 1 and np.median(gaps / steps.clip(1)) < 0.003


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(("kind", "choice"), [(Liu, "loo"), (Liu, "gcv"), (Ridge, "hkb")])
def test_closed_forms_agree_exactly(kind, choice, options):
    assert_allclose(gaps_and_steps(kind(choice, **options), 40, True)[0], 0, atol=1e-8)
