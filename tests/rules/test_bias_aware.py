"""Intervals that allow for a bounded bias, and intervals cut to a feasible range."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sm_biased.core.inference import Inference

BIASES = np.array([0.0, 0.3, 2.0, 40.0, 1.0])
DEVIATIONS = np.array([1.0, 1.0, 0.5, 1.0, 0.0])


def biased(params, scale, df):
    return Inference(params, np.diag(DEVIATIONS), scale, df, df, "", bias_root=BIASES[:, None])


@pytest.mark.parametrize("df", [3, 25, 1e6, np.inf])
def test_interval_has_its_level_at_the_largest_bias(df):
    rng, count = np.random.default_rng(0), 200_000
    scale = np.ones(count) if np.isinf(df) else rng.chisquare(df, count) / df
    errors = 2 * (BIASES + DEVIATIONS * rng.standard_normal((count, 5)))
    half_width = biased(np.zeros(5), np.array(4.0), df).interval(0.1)[1]
    coverage = np.mean(np.abs(errors) <= half_width * np.sqrt(scale)[:, None], axis=0)
    assert_allclose(coverage[:4], 0.9, atol=0.003)
    assert coverage[4] > 0.897  # Pure bias: it is the estimate of sigma that is random.
    assert half_width[0] == pytest.approx(2 * stats.t.isf(0.05, df), rel=1e-6)


@pytest.mark.parametrize("df", [7, np.inf])
def test_pvalues_and_statistics_agree_with_the_interval(df):
    inference = biased(np.arange(5.0), np.array(2.0), df)
    lower, upper = inference.interval(0.05)
    assert_allclose(inference.pvalues(null=upper), 0.05, rtol=1e-6)
    assert_allclose(inference.statistics(null=lower), stats.t.isf(0.025, df), rtol=1e-6)
    assert_allclose(inference.pvalues(null=inference.params), 1)
    assert np.isfinite(inference.statistics(null=1e9)).all()
    assert_allclose(inference.interval(0.05, np.eye(5)[[2]])[0], lower[2])


def test_standard_errors_are_the_root_of_the_worst_mse():
    inference = biased(np.zeros(5), np.array(4.0), 9)
    assert_allclose(inference.standard_errors(), 2 * np.hypot(BIASES, DEVIATIONS))
    assert_allclose(np.diag(inference.covariance()), inference.standard_errors() ** 2)


def test_bounds_cut_the_intervals_of_coefficients():
    free = Inference(np.array([0.1, 0.5]), np.eye(2), np.array(1.0), 9, 9, "")
    cut = replace(free, bounds=np.array([[0, np.inf], [0, 1]]))
    assert_allclose(cut.interval(0.05), [[0, 0], [free.interval(0.05)[1][0], 1]])


def test_many_intervals_at_once_equal_those_taken_singly():
    inference = biased(np.zeros(5), np.array(1.0), 12)
    contrasts = np.random.default_rng(0).standard_normal((2000, 5)) ** 3
    together = inference.interval(0.05, contrasts)[1]
    assert_allclose(together[:20], inference.interval(0.05, contrasts[:20])[1], rtol=1e-5)
