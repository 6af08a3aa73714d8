"""Checks shared by the tests of priors, inequalities, pre-tests and selection."""

import json

import numpy as np
from numpy.testing import assert_allclose

import sm_biased as smb
from tests.support import ROOT, collinear_frame, draws, formula_of

PINNED = json.loads((ROOT / "tests" / "pinned" / "information.json").read_text())
FRAME = collinear_frame(nobs=25, slopes=4, correlation=0.7)


def model_of(frame=FRAME, **options):
    return smb.BiasedRegression.from_formula(formula_of(frame), frame, **options)


def arrays_of(frame=FRAME):
    x = frame.drop(columns="y").to_numpy()
    return frame["y"].to_numpy(), np.column_stack([np.ones(len(x)), x])


def prose(results):
    """The summary without its line breaks."""
    return " ".join(results.summary().as_text().split())


def assert_moments_match(moments, errors):
    """Exact bias and MSE lie within 4.5 standard errors of those of simulated score errors."""
    products = errors[:, :, None] * errors[:, None, :]
    for exact, sample in [(moments.bias, errors), (moments.mse, products)]:
        noise = sample.std(axis=0) / np.sqrt(len(sample))
        assert np.all(np.abs(sample.mean(axis=0) - exact) <= 4.5 * noise + 1e-9)


def assert_exact_moments(rule, design, truth, count=40_000):
    params = rule.apply(design, draws(design, truth, count)).params
    assert_moments_match(rule.error_moments(design, truth), params @ design.factor.T - truth.scores)


def assert_batch_equals_loop(rule, design, truth):
    flat = draws(design, truth, 12)
    batch = design.outcome(flat.scores.reshape(3, 4, -1), flat.rss.reshape(3, 4))
    together = rule.apply(design, batch)
    inference = rule.inference(design, batch, together)
    limits = np.array(inference.interval(0.1))
    for index in np.ndindex(3, 4):
        outcome = design.outcome(batch.scores[index], batch.rss[index])
        alone = rule.apply(design, outcome)
        assert_allclose(together.params[index], alone.params, atol=1e-10)
        for name, value in together.tuning.items():
            assert_allclose(value[index], alone.tuning[name], atol=1e-9, err_msg=name)
        expected = rule.inference(design, outcome, alone).interval(0.1)
        assert_allclose(limits[:, *index], expected, atol=1e-8)
