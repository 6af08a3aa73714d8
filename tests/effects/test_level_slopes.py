"""A treatment's effect by site."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import sm_biased as smb
from benchmarks.effects_coverage import fitted, sites

pytestmark = pytest.mark.filterwarnings("ignore::sm_biased.SingularDesignWarning")


def trial(size=12):
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(20), size + np.arange(20))
    data = pd.DataFrame({"site": site, "treat": np.arange(len(site)) % 3 // 2})
    data = data.assign(x=rng.normal(size=len(site)) + data.treat, is_treated=data.treat == 1)
    noise = rng.normal(0, np.exp(np.sin(site)))
    data["arm"] = np.where(data.treat, "treated", "control")
    return data.assign(room=data.index // 2, y=data.x + (1 + site / 10) * data.treat + noise)


def test_classical_slopes_are_shrunk_with_the_covariance_of_statsmodels():
    data = trial()
    other = smf.ols("y ~ x + treat:C(site) + C(site)", data).fit()
    names = other.params.filter(like="treat").index
    sizes = data.groupby("site").size()
    expected = smb.shrink_effects(other.params[names], cov=other.cov_params(), nobs=list(sizes))
    table = fitted("y ~ x + treat:C(site) | site", data).group_effects("treat:C(site)").table
    assert_allclose(table, expected.table, atol=1e-8)
    assert table.index.identical(sizes.index)


@pytest.mark.parametrize("options", [{}, {"groups": "site"}])
@pytest.mark.parametrize(
    ("right", "term"),
    [
        ("treat * C(site)", "site : treat"),
        ("C(site, Sum) * is_treated", "is_treated:site"),
        ("is_treated:C(site) | site", "is_treated:C(site)"),
        ("C(site) / arm", "arm:site"),
    ],
)
def test_every_coding_gives_one_table(right, term, options):
    expected = fitted("y ~ x + treat:C(site) | site", trial(), **options).group_effects(
        "treat:site"
    )
    found = fitted(f"y ~ x + {right}", trial(), **options).group_effects(term)
    assert_frame_equal(found.table, expected.table)


def test_large_sites_keep_nearly_their_own_robust_errors():
    data = trial(600)
    other = smf.ols("y ~ x + treat:C(site) + C(site)", data).fit(cov_type="HC2")
    fit = fitted("y ~ x + treat:C(site) | site", data, groups="site")
    errors = fit.group_effects("treat:site").table.std_err
    assert_allclose(errors, other.bse.filter(like="treat"), rtol=0.06)


@pytest.mark.parametrize("rooms", [False, True])
def test_errors_of_tiny_sites_are_right_on_average(rooms):
    rng = np.random.default_rng(0)
    samples = [sites(rng, 100, 2, rooms) for _ in range(15)]
    truth = np.concatenate([truth for truth, _ in samples])
    table = pd.concat([found.table for _, found in samples])
    assert np.mean(((table.estimate - truth) / table.std_err) ** 2) == pytest.approx(1, abs=0.15)
    assert np.mean((table.lower < truth) & (truth < table.upper)) > 0.935


def test_a_site_with_one_pair_is_shrunk_and_one_without_treatment_is_not():
    data = trial().query("site > 1 or (site == 1 and treat == 0) or index in (1, 2)")
    table = (
        fitted("y ~ treat:C(site) | site", data, groups="site").group_effects("treat:site").table
    )
    assert table.nobs[0] == 2 and table.std_err[0] > table.std_err.median()
    assert table.shrunk.isna().tolist() == [site == 1 for site in range(20)]


@pytest.mark.parametrize("options", [{"groups": "site"}, {"groups": "room"}])
@pytest.mark.parametrize("term", ["site", "treat:site"])
def test_frequencies_are_repeated_rows(term, options):
    data = trial(60).assign(count=lambda d: 1 + d.index % 4)
    formula = "y ~ x + treat:C(site) | site"
    found = fitted(formula, data, freq_weights="count", **options).group_effects(term)
    expected = fitted(formula, data.loc[data.index.repeat(data["count"])], **options)
    columns = ["nobs", "estimate", "std_err"]
    assert_allclose(found.table[columns], expected.group_effects(term).table[columns], rtol=0.01)


def test_what_has_no_single_slope_or_needs_independence_is_refused():
    data = trial()
    with pytest.raises(smb.NotApplicable, match="With treat:x in the model"):
        fitted("y ~ treat:C(site) + treat:x | site", data).group_effects("treat:site")
    with pytest.raises(smb.NotApplicable, match="several slopes"):
        fitted("y ~ C(room % 3):C(site)", data).group_effects("C(room % 3):C(site)")
    shared_control = fitted("y ~ treat:C(site)", data.query("treat == 1 or index < 9"))
    with pytest.raises(smb.NotApplicable, match="are correlated"):
        shared_control.group_effects("treat:site", prior="flexible")
    robust = fitted("y ~ treat:C(site) | site", data, groups="site")
    assert robust.group_effects("treat:site", prior="flexible").table.shrunk.notna().all()
    robust.remove_data()
    with pytest.raises(smb.NeedsRows):
        robust.group_effects("treat:site")
