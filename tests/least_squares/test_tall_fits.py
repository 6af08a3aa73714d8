"""The pass that reads X in place, on one thread and on several."""

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose

import sm_biased as smb
from sm_biased.least_squares import reduction

ROWS = 120_000
RNG = np.random.default_rng(0)
NOISE, ERRORS = RNG.normal(size=(ROWS, 20)), RNG.normal(size=ROWS)


def changed(change):
    exog = NOISE + np.linspace(-4, 4, 20)
    exog[:, 0] = 1.0
    change(exog)
    return exog


def put(index, value):
    return lambda exog: exog.__setitem__(index, value)


# Each design, and whether it can be read in place.
DESIGNS = {
    "near zero": (put(np.s_[:, 0], 1.0), True),
    "no constant": (put(np.s_[:, 0], NOISE[:, 0]), True),
    "a constant of 0.1": (put(np.s_[:, 0], 0.1), True),
    "a year": (put(np.s_[:, 3], 2000 + NOISE[:, 3]), True),
    "a rare dummy": (put(np.s_[:, 3], np.arange(ROWS) % 9001 == 7), True),
    "nearly a constant": (put(np.s_[5, 0], -1.0), False),
    "all far from zero": (put(np.s_[:, 1:], 1e4 + NOISE[:, 1:]), False),
    "collinear": (put(np.s_[:, 2:4], NOISE[:, [2]] + [0, 1e-5] * NOISE[:, [3]]), False),
}


def blas_threads():
    return [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("name", DESIGNS)
def test_the_fit_keeps_its_digits(name, order, monkeypatch):
    change, in_place = DESIGNS[name]
    exog = np.asarray(changed(change), order=order)
    endog, found = exog[:, 1:] @ np.linspace(-1, 1, 19) + ERRORS, []
    directly = reduction._factorise_in_place
    monkeypatch.setattr(
        reduction, "_factorise_in_place", lambda *a: found.append(directly(*a)) or found[-1]
    )
    result = smb.BiasedRegression(endog, exog).fit({})
    assert (found[0] is not None) == in_place
    # At the solution a further step of least squares, on the residuals, is nothing.
    step = np.linalg.lstsq(exog, endog - exog @ result.params)[0]
    assert np.abs(step / result.bse).max() < 1e-5
    assert_allclose(result.resid @ result.resid, result.ssr, rtol=1e-10)


def test_threads_change_no_result_and_are_given_back():
    exog, groups = changed(DESIGNS["a year"][0]), np.arange(ROWS) % 500

    def figures():
        model = smb.BiasedRegression(ERRORS, exog, weights=1 + groups % 3)
        with pytest.warns(smb.InferenceWarning):
            spread = model.fit().bootstrap(20).std
        fits = [model.fit(cov_type="HC3"), model.fit(cov_kwds={"groups": groups})]
        plain = smb.BiasedRegression(ERRORS, exog).fit()
        return [spread, *(fit.bse for fit in fits), plain.params_table, plain.cross_validate().mse]

    with threadpoolctl.threadpool_limits(1):
        alone = figures()
    with threadpoolctl.threadpool_limits(2):
        before, together = blas_threads(), figures()
        result = smb.BiasedRegression(ERRORS, exog).fit()
        exog[-7, 5] += 1
        with pytest.raises(RuntimeError, match="edited"):
            result.get_robustcov_results("HC1")
        assert blas_threads() == before
    for one, other in zip(alone, together):
        assert_allclose(one, other, rtol=1e-7, atol=1e-12)


def test_the_bootstrap_of_long_data_has_the_classical_spread():
    result = smb.BiasedRegression(ERRORS[:30_000], changed(put(0, 1.0))[:30_000]).fit()
    with pytest.warns(smb.InferenceWarning):
        ratios = result.bootstrap(400).std["ols"] / result.bse
    assert_allclose(ratios, 1, atol=0.13)
    assert ratios.mean() == pytest.approx(1, abs=0.03)
