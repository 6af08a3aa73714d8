"""Ranks, the top share, discoveries and the distribution, against simulation and statsmodels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.multitest import multipletests

from benchmarks import effects_coverage
from sm_biased import shrink_effects
from sm_biased.effects.shrinking import shrink_units


def sample(count, seed=0):
    rng = np.random.default_rng(seed)
    truth, errors = rng.standard_normal(count), rng.lognormal(-0.5, 1, count)
    return truth, rng.normal(truth, errors), errors


def simulated_ranks(means, cov):
    draws = np.random.default_rng(1).multivariate_normal(means, cov, 10_000, method="cholesky")
    return stats.rankdata(-draws, axis=1)


@pytest.mark.parametrize("count", [10, 100, 160, 400])
def test_ranks_are_those_of_draws_from_the_posterior(count):
    _, values, errors = sample(count)
    found = shrink_effects(values, errors)
    ranks = simulated_ranks(found.table.shrunk, np.diag(1 / (1 / found.variance + errors**-2)))
    assert_allclose(found.top_probability(0.2), np.mean(ranks <= count / 5, axis=0), atol=0.03)
    limits = np.quantile(ranks, [0.025, 0.975], axis=0).T
    assert_allclose(found.table[["rank_lower", "rank_upper"]], limits, atol=1 + 0.04 * count)


def test_an_error_that_all_share_does_not_blur_the_ranks():
    truth, _, _ = sample(20)
    found = shrink_effects(truth + 3, cov=4 + 1e-6 * np.eye(20))
    assert found.table.rank_lower.equals(found.table.rank_upper)
    assert found.top_probability(0.25).tolist() == list(stats.rankdata(-truth) <= 5)
    assert (found.table.upper - found.table.shrunk).min() > 3.9


@pytest.mark.parametrize("prior", ["trend", "flexible"])
def test_probabilities_are_calibrated_among_many_units(prior):
    truth, values, errors = sample(30_000)
    found = shrink_effects(values, errors, nobs=1, prior=prior)
    chances, ranks = found.top_probability(0.1), stats.rankdata(-truth)
    bins = pd.cut(chances, [0, 0.05, 0.2, 0.5, 0.8, 1])
    assert (chances - (ranks <= 3000)).groupby(bins, observed=True).mean().abs().max() < 0.04
    covered = (found.table.rank_lower <= ranks) & (ranks <= found.table.rank_upper)
    assert covered.mean() == pytest.approx(0.95, abs=0.012)
    assert_allclose(found.cdf([-2, 0, 1]), stats.norm.cdf([-2, 0, 1]), atol=0.015)
    assert found.cdf(np.inf) == 1


def test_groups_missing_units_and_a_sorted_table_do_not_disturb_the_answers():
    _, values, errors = sample(31)
    values[0] = np.nan
    raw = pd.DataFrame({"estimate": values, "std_err": errors, "group": np.arange(31) // 11})
    found = shrink_units(raw)
    chances = found.top_probability(0.2)
    assert np.isnan(chances[0]) and not found.discoveries(-99)[0]
    assert_allclose(chances.groupby(raw.group).sum(), 2, atol=0.05)
    assert found.table.groupby("group").rank_upper.max().tolist() == [10, 11, 9]
    found.table.loc[:] = found.table.sort_values("rank").to_numpy()
    assert found.top_probability(0.2).equals(chances)


def test_discoveries_are_those_of_benjamini_and_hochberg():
    _, values, errors = sample(500)
    expected = multipletests(stats.norm.sf(values, 0.3, errors), 0.2, "fdr_bh")[0]
    found = shrink_effects(values, errors).discoveries(0.3, alpha=0.2)
    assert found.tolist() == expected.tolist() and found.sum() > 20


@pytest.mark.parametrize("design", ["rare binary response", "sites with few pupils"])
def test_skewed_or_estimated_noise_makes_few_false_discoveries(design):
    *_, false = effects_coverage.rates(effects_coverage.DESIGNS[design], 200, 0.01, 20)
    assert false <= 10


def test_each_answer_says_what_it_rests_on_and_checks_its_arguments():
    found = shrink_effects(*sample(10)[1:])
    assert "model-based" in found.top_probability(0.5).name and "model-based" in found.cdf([0]).name
    assert "promised" in found.discoveries().name
    with pytest.raises(ValueError, match=r"share must be a number in \(0, 1\); got 10"):
        found.top_probability(10)
    with pytest.raises(ValueError, match="threshold must be a number"):
        found.discoveries("zero")
