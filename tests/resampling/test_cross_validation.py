"""Cross-validation against loops that refit from the rows."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn import model_selection as ms
from statsmodels.tools.sm_exceptions import ModelWarning

import sm_biased as smb
from sm_biased import rules
from tests.support import LONGLEY, collinear_frame, formula_of

FRAME = collinear_frame(60)
FORMULA = formula_of(FRAME)
DATA = FRAME.assign(w=np.linspace(0.5, 4, 60), g=np.arange(60) % 12, h=np.arange(60) // 4)
RESTRICTION = "x1 = x2, x3 = 0, x4 + x5 = 0.1"


def fit(data=DATA, weights=None, **options):
    return smb.BiasedRegression.from_formula(FORMULA, data, weights=weights).fit(**options)


def squared_errors(splits, data=DATA, **options):
    """A row for each held-out row, from a user's own loop over the folds."""
    errors = []
    for train, test in splits:
        estimates, held = fit(data.iloc[train], **options).estimates, data.iloc[test]
        errors.append(pd.DataFrame({n: held.y - e.predict(held) for n, e in estimates.items()}))
    return pd.concat(errors).sort_index() ** 2


def errors_of_means(squares, weights=1.0, **covariance):
    excess = squares.sub(squares["ols"], axis=0).drop(columns="ols")
    fits = [
        sm.WLS(excess[name], np.ones(len(excess)), weights).fit(**covariance) for name in excess
    ]
    # Folds that train each other count every pair of rows twice.
    return [0.0, *(np.sqrt(2) * np.asarray(result.bse)[0] for result in fits)]


@dataclass(frozen=True, eq=False)
class Spy(rules.Rule):
    """OLS that notes the responses it was given."""

    seen: list
    needs_rows = True

    def apply(self, design, outcome):
        self.seen.append(set(outcome.rows.endog))
        return rules.Estimate(outcome.params)


def training_masks(fit_options=None, **options):
    spy = Spy([])
    fit(estimators={"spy": spy}, **fit_options or {}).cross_validate(**options)
    return np.array([DATA.y.isin(seen) for seen in spy.seen[1:]])


@pytest.mark.parametrize(
    "splitter",
    [
        ms.KFold(7, shuffle=True, random_state=1),
        ms.TimeSeriesSplit(3, gap=2),
        ms.ShuffleSplit(4, test_size=0.3, random_state=0),
    ],
)
def test_ols_and_ridge_agree_with_scikit_learn(splitter):
    table = fit(estimators={"ridge": rules.Ridge(3.0, scaling="none")}).cross_validate(splitter)
    for name, peer in [
        ("ols", linear_model.LinearRegression()),
        ("ridge", linear_model.Ridge(3.0)),
    ]:
        scores = ms.cross_val_score(
            peer, FRAME.drop(columns="y"), FRAME.y, cv=splitter, scoring="neg_mean_squared_error"
        )
        sizes = [len(test) for _, test in splitter.split(FRAME)]
        assert_allclose(table.loc[name, "mse"], -np.average(scores, weights=sizes), rtol=1e-10)


def test_a_fold_for_each_row_gives_press_on_longley(longley):
    press = smf.ols(LONGLEY, longley).fit(method="qr").get_influence().resid_press
    table = smb.BiasedRegression.from_formula(LONGLEY, longley).fit().cross_validate(16)
    assert_allclose(table.loc["ols", "mse"], np.mean(press**2), rtol=1e-7)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3"])
def test_every_column_matches_refits_under_the_same_restriction(weights, cov_type):
    options = {"weights": weights, "restriction": RESTRICTION, "cov_type": cov_type, "alpha": 0.3}
    splits = list(ms.KFold(4, shuffle=True, random_state=0).split(DATA))
    squares, w = squared_errors(splits, **options), DATA.w if weights else np.ones(60)
    table, mse = fit(**options).cross_validate(splits), np.average(squares, 0, w)
    assert list(table.index) == ["ols", "stein", "pretest", "ridge", "restricted"]
    assert_allclose(table.iloc[:, 0], mse, rtol=1e-10)
    assert_allclose(table["ratio"], mse / mse[0], rtol=1e-10)
    assert_allclose(table["difference"], mse - mse[0], atol=1e-10)
    assert_allclose(table["std_err"], errors_of_means(squares, w, cov_type="HC1"), atol=1e-10)


def test_a_hac_fit_gets_blocks_and_hac_standard_errors():
    options = {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}}
    dated = DATA.set_axis(pd.period_range("2000", periods=60, freq="M"))
    squares = squared_errors(ms.KFold(7).split(DATA), dated, **options)
    table = fit(**options).cross_validate(7)
    assert_allclose(table["mse"], squares.mean(), rtol=1e-10)
    assert_allclose(table["std_err"], errors_of_means(squares, **options), atol=1e-10)


def test_a_clustered_fit_gets_whole_clusters_and_clustered_standard_errors():
    options = {"cov_type": "cluster", "cov_kwds": {"groups": "g"}}
    squares = squared_errors(ms.LeaveOneGroupOut().split(DATA, groups=DATA.g), **options)
    expected = errors_of_means(squares, cov_type="cluster", cov_kwds={"groups": DATA.g})
    for folds in (20, ms.LeaveOneGroupOut()):
        table = fit(**options).cross_validate(folds)
        assert_allclose(table["mse"], squares.mean(), rtol=1e-10)
        assert_allclose(table["std_err"], expected, atol=1e-10)


def test_groups_stay_whole_and_every_row_is_held_out_once():
    two_ways = {"cov_type": "cluster", "cov_kwds": {"groups": ["h", "g"]}}
    for masks in (training_masks(folds=5, groups="g"), training_masks(two_ways, folds=5)):
        assert ((~masks).sum(axis=0) == 1).all()
        assert (pd.DataFrame(masks.T).groupby(DATA.g).nunique() == 1).all(axis=None)


def test_an_expanding_window_predicts_only_from_the_past():
    squares = squared_errors(ms.TimeSeriesSplit(5, test_size=6).split(DATA))
    table = fit().cross_validate(5, split="Expanding")
    assert_allclose(table["mse"], squares.mean(), rtol=1e-10)
    assert table.loc["ols", ["scored", "left_out"]].tolist() == [30, 0]
    masks = training_masks(folds=3, split="expanding", groups=2000 - DATA.g, initial=0.25)
    assert (masks == [DATA.g > last for last in (8, 5, 2)]).all()


def test_a_rule_that_tunes_on_rows_is_given_only_the_training_rows():
    options = {"estimators": {"loo": rules.Ridge("loo")}, "weights": "w"}
    squares = squared_errors(ms.KFold(3).split(DATA), **options)
    table = fit(**options).cross_validate(3, split="blocks")
    assert_allclose(table["mse"], np.average(squares, 0, DATA.w), rtol=1e-8)


@pytest.mark.parametrize("rare", ["a", "z"])  # The base level, and another.
@pytest.mark.parametrize("coding", ["C(f)", "C(f, Sum)"])
def test_a_level_that_a_fold_lacks_is_left_out_for_all_and_the_restriction_survives(rare, coding):
    data = DATA.assign(f=[rare] * 2 + list("bcde" * 15)[2:])

    def model(rows):
        return smb.BiasedRegression.from_formula(f"y ~ x1 + {coding}", rows).fit(restriction="~ x1")

    errors = []
    for train, test in ms.KFold(4).split(data):
        held = data.iloc[test[test >= 2]]
        estimates = model(data.iloc[train]).estimates
        errors.append(pd.DataFrame({n: held.y - e.predict(held) for n, e in estimates.items()}))
    table = model(data).cross_validate(4, split="blocks")
    assert_allclose(table["mse"], (pd.concat(errors) ** 2).mean(), rtol=1e-9)
    assert (table["scored"] == 58).all() and (table["left_out"] == 2).all()


@pytest.mark.filterwarnings("ignore::sm_biased.SingularDesignWarning")
def test_with_more_columns_than_rows_every_row_is_scored():
    wide = collinear_frame(12, 20)
    model = smb.BiasedRegression.from_formula(formula_of(wide), wide)
    table = model.fit_rule(rules.Ridge(3.0, scaling="none")).cross_validate(ms.KFold(4))
    predicted = ms.cross_val_predict(linear_model.Ridge(3.0), wide.drop(columns="y"), wide.y, cv=4)
    assert_allclose(table.loc["ridge", "mse"], np.mean((wide.y - predicted) ** 2))


def test_hc3_survives_a_fold_that_leaves_a_level_one_row():
    data = DATA.assign(f=np.isin(np.arange(60), [0, 59]))
    results = smb.BiasedRegression.from_formula(FORMULA + " + f", data).fit(cov_type="HC3")
    assert np.isfinite(results.cross_validate(3, split="blocks")).all(axis=None)


def test_a_rule_that_cannot_apply_in_a_fold_equals_ols_there():
    results = fit(DATA.assign(g=np.arange(60) % 6), cov_type="cluster", cov_kwds={"groups": "g"})
    with pytest.warns(ModelWarning, match="could not apply in 6 of 6 folds.*singular"):
        table = results.cross_validate()
    assert table.loc["pretest", "mse"] == table.loc["ols", "mse"] != table.loc["ridge", "mse"]
    assert table.attrs["folds_as_ols"] == {"ols": 0, "stein": 0, "pretest": 6, "ridge": 0}


def test_repeating_the_folds_does_not_shrink_the_standard_errors():
    splits = list(ms.KFold(5).split(DATA))
    assert_allclose(fit().cross_validate(splits * 3), fit().cross_validate(splits), atol=1e-12)


def test_the_seed_alone_decides_the_folds():
    first, again, other = (fit().cross_validate(seed=seed) for seed in (0, 0, 1))
    assert first.equals(again) and first.equals(fit().cross_validate())
    assert not first.equals(other)


@given(st.integers(-100, 100), st.floats(-1e3, 1e3), st.sampled_from("CF"))
def test_units_origins_and_memory_order_change_only_the_scale(power, shift, order):
    exog = sm.add_constant(FRAME.drop(columns="y").to_numpy())
    moved = np.asarray(exog * 7 + shift * (np.arange(6) > 0), order=order)
    table = smb.BiasedRegression((FRAME.y + shift) * 10.0**power, moved).fit().cross_validate(3)
    expected = smb.BiasedRegression(FRAME.y, exog).fit().cross_validate(3)
    table[["mse", "difference", "std_err"]] /= 100.0**power
    assert_allclose(table, expected, atol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "from 2 to 10,000"),
        ({"folds": 10**9}, "from 2 to 10,000"),
        ({"folds": "ten"}, "whole number"),
        ({"split": "block"}, "Did you mean 'blocks'"),
        ({"split": "grouped"}, "needs groups="),
        ({"groups": np.zeros(60)}, "at least 2 groups"),
        ({"groups": ["g", "h"]}, "one column"),
        ({"split": "expanding", "groups": "g", "time": "h"}, "either time or .* groups; got both"),
        ({"time": np.ones(60)}, "at least 2 groups or times"),
        ({"split": "expanding", "initial": 1}, "initial must be"),
        ({"folds": ms.KFold(3), "split": "blocks"}, "not both"),
        ({"folds": []}, "no splits"),
        ({"folds": [1, 2]}, "must be a pair"),
        ({"folds": [(range(50), [60])]}, "from 0 to 59"),
        ({"folds": [(range(50), [49, 50])]}, "not be out of sample"),
        ({"folds": [(range(3), [50])]}, "can predict no held-out row"),
    ],
)
def test_bad_splits_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        fit().cross_validate(**options)


@pytest.mark.parametrize("method", ["cross_validate", "bootstrap"])
def test_resampling_needs_the_rows_as_they_were(method):
    endog, exog = FRAME.y.to_numpy(copy=True), sm.add_constant(FRAME.to_numpy()[:, 1:])
    results = smb.BiasedRegression(endog, exog).fit()
    endog[3] += 1
    with pytest.raises(RuntimeError, match="edited"):
        getattr(results, method)()
    with pytest.raises(smb.NeedsRows):
        getattr(smb.compare(smb.SufficientStats.from_arrays(endog, exog)), method)()


def test_correlated_rows_and_unsaved_rules_are_refused(tmp_path):
    model = smb.BiasedRegression.from_formula(FORMULA, DATA, sigma=np.eye(60) + 0.1)
    with pytest.raises(smb.NotApplicable, match="full sigma"):
        model.fit().cross_validate()
    fit(estimators={"mine": Spy([])}).save(tmp_path / "fit")
    with pytest.raises(smb.NotApplicable, match="your own code"):
        smb.load(tmp_path / "fit").cross_validate()


@pytest.mark.parametrize(
    ("right", "options", "dated", "split"),
    [
        ("firm", {}, False, "shuffled"),  # Its residuals are correlated, firm after firm.
        ("firm", {"groups": "firm"}, False, "shuffled"),
        ("firm", {"groups": "firm"}, True, "blocks"),
        ("C(year)", {}, True, "shuffled"),
        ("C(year)", {"groups": "firm"}, True, "grouped"),
    ],
)
def test_the_default_split_keeps_no_whole_level_out(grunfeld, right, options, dated, split):
    if dated:
        grunfeld.index = pd.to_datetime(grunfeld["year"].astype(int).astype(str)).to_numpy()
    model = smb.BiasedRegression.from_formula(
        f"invest ~ value + capital + {right}", grunfeld, **options
    )
    table = model.fit({}).cross_validate()
    assert (table.attrs["split"], table.loc["ols", "scored"]) == (split, 220)


def test_a_split_that_was_asked_for_says_how_many_rows_it_leaves_out(grunfeld):
    result = smb.BiasedRegression.from_formula("invest ~ value + firm", grunfeld).fit({})
    with pytest.warns(ModelWarning, match="of 220 held-out rows are not scored"):
        assert result.cross_validate(split="blocks").attrs["split"] == "blocks"


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", ["plain", "weighted", "collinear", "repeated"])
def test_long_data_give_the_errors_of_a_loop_over_the_folds(order, kind):
    rng = np.random.default_rng(0)
    exog = sm.add_constant(rng.normal(50, 1, (40_000, 4)))
    if kind == "collinear":
        exog[:, 2] = exog[:, 1] + 1e-4 * exog[:, 2]
    endog = exog[:, 3] / 50 + rng.normal(size=len(exog))
    weights = rng.uniform(1, 3, len(exog)) if kind == "weighted" else np.ones(len(exog))
    splits = list(ms.KFold(3, shuffle=True, random_state=0).split(exog))
    predicted = np.empty((len(exog), 2))
    for train, test in splits:
        ols = sm.WLS(endog[train], exog[train], weights[train]).fit(method="qr")
        predicted[test, 0] = ols.predict(exog[test])
        predicted[test, 1] = np.average(endog[train], weights=weights[train])
    squares = pd.DataFrame((endog[:, None] - predicted) ** 2, columns=["ols", "mean"])

    given = {"weights": weights} if kind == "weighted" else {}
    model = smb.BiasedRegression(endog, np.asarray(exog, order=order), **given)
    result = model.fit({"mean": rules.Restricted()})
    table = result.cross_validate(splits * 2 if kind == "repeated" else splits)
    assert_allclose(table["mse"], np.average(squares, 0, weights), rtol=1e-9)
    assert_allclose(table["std_err"], errors_of_means(squares, weights, cov_type="HC1"), rtol=1e-6)
    assert_allclose(pickle.loads(pickle.dumps(table)).predictions, predicted, rtol=1e-7)


@pytest.mark.parametrize(("memory", "split"), [(0.0, "shuffled"), (0.1, "blocks")])
def test_long_data_are_split_in_blocks_if_their_errors_are_correlated(memory, split):
    noise, regressor = np.random.default_rng(0).normal(size=(2, 100_001))
    model = smb.BiasedRegression(noise[1:] + memory * noise[:-1], sm.add_constant(regressor[1:]))
    assert model.fit({}).cross_validate().attrs["split"] == split
