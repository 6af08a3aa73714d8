"""Saving, loading, pickling and removing the rows."""

import copy
import io
import pickle
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import sm_biased as smb
from sm_biased import rules
from sm_biased.storage import archive
from tests.support import collinear_frame

DATA = collinear_frame(48).assign(g=list("abcdef") * 8, w=np.linspace(1, 3, 48), secret="hidden")
DATA = DATA.assign(band=pd.cut(DATA["x5"], 2), day=pd.to_datetime(np.arange(48) % 2, unit="D"))
KNOTS = [float(DATA["x3"].median())]
FORMULA = "y ~ center(x1) + np.exp(x2 / 9) + bs(x3, knots=KNOTS) + band + C(day, Sum)"


def fit(data=DATA):
    model = smb.BiasedRegression.from_formula(FORMULA, data, weights="w")
    return model.fit(restriction="~ center(x1)", cov_type="HC1")


def reloaded(result):
    return pickle.loads(pickle.dumps(result))


def test_results_come_back_whole():
    result = fit()
    for before, after in [(result, reloaded(result))] + [
        (estimate, reloaded(estimate)) for estimate in result.estimates.values()
    ]:
        assert type(after) is type(before)
        assert str(after.summary()) == str(before.summary())
        assert_frame_equal(after.tidy(), before.tidy(), check_exact=True)
        assert_series_equal(after.resid, before.resid)
        assert_series_equal(after.predict(DATA[:5]), before.predict(DATA[:5]))
        assert after.tuning == before.tuning
    assert_frame_equal(sm.stats.anova_lm(reloaded(result)), sm.stats.anova_lm(result))
    assert_frame_equal(reloaded(result).cross_validate(4), result.cross_validate(4))
    assert_frame_equal(reloaded(result.model).fit().tidy(), result.model.fit().tidy())


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2000", periods=48, tz="Europe/Paris", name="when"),
        pd.period_range("2000", periods=48, freq="Q"),
        pd.MultiIndex.from_product([list("abcdef"), range(8)], names=["firm", None]),
        pd.Index([f"row {row}" for row in range(48)]),
    ],
)
def test_row_labels_survive(index):
    result = fit(DATA.set_axis(index))
    assert_series_equal(reloaded(result).resid, result.resid, check_freq=False)


def test_a_fresh_process_predicts_from_the_file_alone(tmp_path):
    data = DATA.copy()
    result = fit(data)
    data["x1"] += 100
    result.estimates["ridge"].save(tmp_path / "ridge.smb", remove_data=True)
    DATA[:3].to_pickle(tmp_path / "new.pickle")
    script = (
        "import pickle; load = lambda name: pickle.load(open(name, 'rb')); "
        "print(*load('ridge.smb').predict(load('new.pickle')))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert_allclose(np.array(printed.split(), float), result.estimates["ridge"].fittedvalues[:3])


def test_files_hold_plain_data_and_no_unused_columns(tmp_path):
    fit().save(tmp_path / "fit.smb")
    content = (tmp_path / "fit.smb").read_bytes()
    for word in (
        b"secret",
        b"hidden",
        b"sm_biased.",
        b"pandas",
        DATA["x4"].to_numpy()[:1].tobytes(),
    ):
        assert word not in content
    assert_allclose(sm.load(tmp_path / "fit.smb").params, smb.load(tmp_path / "fit.smb").params)


def test_remove_data_removes_the_rows_of_these_results_only():
    small, large = fit(), fit(pd.concat([DATA] * 50))
    sibling, summary = large.model.fit(), str(large.summary())
    small.remove_data()
    large.remove_data()
    assert len(pickle.dumps(large)) < 1.05 * len(pickle.dumps(small))
    assert str(reloaded(large).summary()) == summary
    assert_allclose(
        large.estimates["ridge"].predict(DATA[:2]),
        fit(pd.concat([DATA] * 50)).estimates["ridge"].fittedvalues[:2],
    )
    assert len(sibling.resid) == 2400
    with pytest.raises(smb.NeedsRows):
        sm.stats.anova_lm(large)
    for name in ("resid", "fittedvalues", "get_influence"):
        with pytest.raises(AttributeError, match="needs the rows"):
            getattr(large, name)


def test_a_local_function_is_asked_for_by_name():
    def twice(values):
        return 2 * values

    result = smb.RidgeRegression.from_formula("y ~ twice(x1) + x2", DATA).fit()
    loaded = reloaded(result)
    assert_allclose(copy.deepcopy(result).predict(DATA), result.fittedvalues)
    assert str(loaded.summary()) == str(result.summary())
    with pytest.raises(ValueError, match="eval_env={'twice': twice}"):
        loaded.predict(DATA)
    assert_allclose(loaded.predict(DATA, eval_env={"twice": twice}), result.fittedvalues)


def test_the_estimates_of_a_users_rule_are_saved_without_its_code():
    @dataclass(frozen=True)
    class Half(rules.Rule):
        def apply(self, design, outcome):
            return rules.Estimate(outcome.params / 2)

    result = fit().model.fit({"half": Half()})
    loaded = reloaded(reloaded(result))
    assert_frame_equal(loaded.tidy(), result.tidy())
    assert "half" in str(loaded.summary())
    with pytest.raises(ValueError, match="your own code"):
        loaded.get_robustcov_results("HC1")


def test_other_files_are_refused(monkeypatch):
    content = pickle.dumps(fit())
    for bad in (content[:-40], pickle.dumps(DATA), pickle.dumps([1]), b""):
        with pytest.raises(ValueError, match="saved by sm_biased"):
            smb.load(io.BytesIO(bad))
    monkeypatch.setattr(archive, "FORMAT_VERSION", 0)
    with pytest.raises(ValueError, match="Upgrade sm_biased"):
        smb.load(io.BytesIO(content))


@pytest.mark.parametrize("code", ["extra['x']", "np.array(values)", "I(x1 / everyone[:48])"])
def test_the_callers_own_rows_are_neither_saved_nor_reused(code):
    everyone = np.linspace(0.123456789, 7, 60) ** 2
    names = {"everyone": everyone, "values": list(everyone[:48]), "extra": {"x": everyone[:48]}}
    result = smb.RidgeRegression.from_formula(f"y ~ {code} + x2", DATA, eval_env=names).fit()
    result.remove_data()
    content = pickle.dumps(result)
    assert everyone[5].tobytes() not in content
    assert repr(float(everyone[5])).encode() not in content
    with pytest.raises(ValueError, match="no column|not saved"):
        pickle.loads(content).predict(DATA)


def test_the_model_of_a_loaded_fit_keeps_its_clusters(grunfeld):
    result = smb.BiasedRegression.from_formula("invest ~ value", grunfeld, groups="firm").fit()
    assert_frame_equal(pickle.loads(pickle.dumps(result)).model.fit().tidy(), result.tidy())
