"""freq_weights against the rows written out."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import sm_biased as smb
from sm_biased import rules
from tests.chunk_support import pieces
from tests.panel_support import MODEL, PANEL, SLOPES

DATA = PANEL[::3].assign(n=np.random.default_rng(0).integers(0, 5, 300))
REPEATED = DATA.loc[DATA.index.repeat(DATA.n)]
COVARIANCES = [{}, *({"cov_type": f"HC{n}"} for n in range(4))]
COVARIANCES += [{"cov_type": name, "cov_kwds": {"groups": "region"}} for name in ("cluster", "CR2")]
COVARIANCES += [{"cov_kwds": {"groups": ["region", "year"]}}]


def both(formula=MODEL, **options):
    build = smb.BiasedRegression.from_formula
    return build(formula, DATA, freq_weights="n", **options), build(formula, REPEATED, **options)


@pytest.mark.parametrize("options", COVARIANCES, ids=str)
@pytest.mark.parametrize("formula", [MODEL, f"{MODEL} | worker + year"])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("written_out", [True, False])
def test_the_fit_is_that_of_repeated_rows(options, formula, weights, written_out, monkeypatch):
    if not written_out:
        monkeypatch.setattr("sm_biased.covariance.base.FEW_CELLS", 0)
    ours, theirs = (model.fit(**options) for model in both(formula, weights=weights))
    # Unless the rows are written out, calibration counts effects only by their degrees of freedom.
    is_rough = "|" in formula and not written_out
    for name in ("nobs", "df_resid", "params", "bse", "pvalues", "fvalue", "llf", "rsquared_adj"):
        close = 0.005 * (name == "pvalues" and is_rough)
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-7, close, err_msg=name)
    assert_allclose(ours.params_table, theirs.params_table, rtol=1e-3 if is_rough else 1e-6)
    assert ours.resid.index.is_unique
    assert_allclose(ours.resid[theirs.resid.index], theirs.resid, atol=1e-10)


def test_transforms_learn_from_the_repeats():
    ours, theirs = both("y ~ bs(x1, df=5) + standardize(x2)", subset=None)
    assert_allclose(ours.fit().params, theirs.fit().params)


def test_methods_that_need_single_rows():
    ours, theirs = (model.fit({"loo": rules.Ridge("loo")}) for model in both())
    assert_frame_equal(ours.params_table, theirs.params_table)
    assert_frame_equal(*(fit.cross_validate(split="shuffled") for fit in (ours, theirs)))
    with pytest.warns(smb.InferenceWarning):
        assert_frame_equal(ours.bootstrap(20).std, theirs.bootstrap(20).std)
    assert_allclose(ours.HC3_se, theirs.HC3_se)
    assert ours.model.loglike(ours.params) == pytest.approx(theirs.llf)
    assert "serial" not in str(ours.summary())


def test_arrays_chunks_and_files():
    expected = both()[1].fit(cov_type="HC3")
    exog = np.column_stack([np.ones(len(DATA)), DATA[SLOPES]])
    arrays = smb.BiasedRegression(DATA.y.to_numpy(), exog, freq_weights=DATA.n.to_numpy())
    stats = smb.SufficientStats.from_formula(MODEL, pieces(DATA[:200], 64), freq_weights="n")
    results = [smb.compare(stats.update(DATA[200:]), cov_type="HC3")]
    results += [model.fit(cov_type="HC3") for model in (arrays, pickle.loads(pickle.dumps(arrays)))]
    for result in results:
        assert_allclose(result.bse, expected.bse)


def test_billions_of_observations_take_no_memory():
    scaled = smb.BiasedRegression.from_formula(MODEL, DATA, freq_weights=DATA.n * 10**8)
    result, expected = scaled.fit(cov_type="HC0"), both()[1].fit(cov_type="HC0")
    assert_allclose(result.bse * 10**4, expected.bse)
    assert str(int(result.nobs)) in str(scaled.fit().summary()).replace(",", "")
    with pytest.raises(smb.NotApplicable, match="freq_weights"):
        result.cross_validate()


def test_refusals():
    with pytest.raises(ValueError, match="whole numbers.*weights="):
        smb.BiasedRegression.from_formula(MODEL, DATA, freq_weights="w")
    with pytest.raises(ValueError, match="freq_weights"):
        both()[0].fit(cov_type="HAC")
