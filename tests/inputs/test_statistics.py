"""Merging, updating and saving statistics, and the second pass for robust covariances."""

import gc
import pickle
import weakref
from functools import reduce

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import sm_biased as smb
from tests.chunk_support import Counted, assert_same_fit, panel, pieces
from tests.support import LONGLEY

from_formula, from_arrays = smb.SufficientStats.from_formula, smb.SufficientStats.from_arrays
DATA = panel()
EVEN, ODD = DATA.iloc[::2], DATA.iloc[1::2]
FORMULA = "y ~ x + z + v + region"
BY_FIRM = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}


def reloaded(stats):
    return pickle.loads(pickle.dumps(stats))


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3", "cluster"])
def test_a_second_pass_gives_the_robust_covariances_of_statsmodels(kind):
    source = Counted(pieces(DATA, 23))
    stats = from_formula(FORMULA, source, weights="w")
    fit = BY_FIRM if kind == "cluster" else {"cov_type": kind}
    ours = smb.compare(stats, calibrate=False, **fit)
    assert source.calls == 3
    assert_same_fit(stats, FORMULA, DATA, fit, weights="w")
    assert source.calls <= 5
    used = DATA.dropna().query("w > 0")
    keywords = {"groups": used.firm} if kind == "cluster" else None
    expected = smf.wls(FORMULA, used, weights=used.w).fit(
        cov_type=kind, cov_kwds=keywords, use_t=True
    )
    assert_allclose(ours.bse[expected.bse.index], expected.bse, rtol=1e-9)
    assert_allclose(ours.pvalues[expected.bse.index], expected.pvalues, rtol=1e-7)


def test_robust_errors_on_longley_keep_their_digits(longley):
    stats = from_formula(LONGLEY, pieces(longley, 1))
    assert_same_fit(stats, LONGLEY, longley, {"cov_type": "HC1"})


def test_a_frame_is_read_again_with_its_lags_and_the_callers_arrays():
    names = {"trend": np.arange(len(DATA))}
    formula, options = "y ~ x.shift(1) + z + trend", {"weights": DATA.w.to_numpy()}
    stats = from_formula(formula, DATA, eval_env=names, **options)
    fit = {"cov_type": "cluster", "cov_kwds": {"groups": DATA.firm}}
    assert_same_fit(stats, formula, DATA, fit, eval_env=names, **options)


def test_clusters_span_chunks_whatever_their_dtype():
    frames = pieces(DATA, 50)
    frames[1], frames[2] = frames[1].astype({"firm": float}), frames[2].astype({"firm": "category"})
    ours, _ = assert_same_fit(from_formula(FORMULA, frames), FORMULA, DATA, BY_FIRM)
    assert "25 clusters" in str(ours.summary())
    frames[3] = frames[3].astype({"firm": str})
    with pytest.raises(ValueError, match="groups holds whole numbers .* text in chunk 3"):
        smb.compare(from_formula(FORMULA, frames), **BY_FIRM)


def test_bad_groups_are_explained():
    stats = from_formula(FORMULA, pieces(DATA.assign(one=1, gap=DATA.firm.where(DATA.v < 2)), 60))
    for groups, message in [
        (None, "needs cov_kwds"),
        (DATA.firm, "name of one column"),
        ("frim", "no column 'frim'.*'firm'"),
        ("one", "at least 2 clusters"),
        ("gap", "In chunk .*groups is missing in row"),
    ]:
        with pytest.raises(ValueError, match=message):
            smb.compare(stats, cov_type="cluster", cov_kwds={"groups": groups})


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.assign(y=frame.y + 1e-5 * (frame.index == 70)),
        lambda frame: frame.assign(z=frame.z.to_numpy()[::-1]),
        lambda frame: frame.assign(w=frame.w * 1.01),
        lambda frame: frame.assign(v=frame.v.mask(frame.index == 70)),
        lambda frame: frame.iloc[1:],
    ],
)
def test_the_second_pass_notices_changed_data(change):
    source = Counted(pieces(DATA, 60))
    stats = from_formula(FORMULA, source, weights="w")
    source.frames[1] = change(source.frames[1])
    for fit in ({"cov_type": "HC1"}, BY_FIRM):
        with pytest.raises(RuntimeError, match="data have changed"):
            smb.compare(stats, **fit)


def test_the_second_pass_notices_an_edited_frame():
    data = DATA.copy()
    stats = from_formula(FORMULA, data)
    data.loc[9, "z"] += 1
    with pytest.raises(RuntimeError, match="their values differ"):
        smb.compare(stats, cov_type="HC1")


def test_saving_drops_the_source_which_can_be_supplied_again(tmp_path):
    stats = from_formula(FORMULA, lambda: iter(pieces(DATA, 60)), weights="w")
    stats.save(tmp_path / "stats")
    loaded = smb.load(tmp_path / "stats")
    assert_same_fit(loaded, FORMULA, DATA, weights="w")
    with pytest.raises(smb.NeedsRows, match="with_source"):
        smb.compare(loaded, cov_type="HC1")
    assert_same_fit(loaded.with_source(ODD, pieces(EVEN, 50)), FORMULA, DATA, BY_FIRM, weights="w")
    with pytest.raises(RuntimeError, match="rows are usable, not 235"):
        smb.compare(loaded.with_source(ODD), cov_type="HC1")


def test_robust_results_from_statistics_can_be_saved_and_refitted():
    results = smb.compare(from_formula(FORMULA, pieces(DATA, 60)))
    robust = results.get_robustcov_results("cluster", groups="firm")
    expected = smb.BiasedRegression.from_formula(FORMULA, DATA).fit(**BY_FIRM)
    pd.testing.assert_frame_equal(reloaded(robust).tidy(), expected.tidy(), rtol=1e-9)


def test_statistics_stay_small():
    many = pd.concat([DATA] * 50, ignore_index=True)
    sizes = [len(pickle.dumps(from_formula(FORMULA, data, eval_env={}))) for data in (DATA, many)]
    assert abs(sizes[1] - sizes[0]) < 100
    exog = np.array(sm.add_constant(DATA[["z", "v"]]))
    stats, alive = from_arrays(DATA.w.to_numpy(), exog), weakref.ref(exog)
    results, frame = smb.compare(from_formula(FORMULA, many, eval_env={})), weakref.ref(many)
    results.remove_data()
    del exog, many
    gc.collect()
    assert alive() is None and frame() is None
    with pytest.raises(smb.NeedsRows, match="from_formula"):
        smb.compare(stats, cov_type="HC1")


def test_merged_statistics_are_those_of_all_the_rows():
    merged = from_formula(FORMULA, EVEN).merge(from_formula(FORMULA, pieces(ODD, 40)))
    assert_same_fit(merged, FORMULA, DATA, BY_FIRM)
    partly_loaded = from_formula(FORMULA, EVEN).merge(reloaded(from_formula(FORMULA, ODD)))
    assert_same_fit(partly_loaded, FORMULA, DATA)
    with pytest.raises(smb.NeedsRows):
        smb.compare(partly_loaded, cov_type="HC1")


def test_empty_and_one_row_statistics_merge():
    data = DATA.dropna()
    frames = [data.iloc[:0], data.iloc[:1], data.iloc[1:], data.iloc[:0]]
    parts = [from_formula("y ~ x + z", frame) for frame in frames]
    assert_same_fit(reduce(smb.SufficientStats.merge, parts), "y ~ x + z", data)
    for columns in (["x", "z"], ["x", "one", "z"]):
        arrays = [(f.y.to_numpy(), f.assign(one=1.0)[columns].to_numpy()) for f in [*frames, data]]
        *parts, whole = (from_arrays(*pair) for pair in arrays)
        merged, expected = reduce(smb.SufficientStats.merge, parts), sm.OLS(*arrays[-1])
        assert list(merged.names) == list(whole.names) == expected.exog_names
        assert_allclose(smb.compare(merged).params, expected.fit().params, rtol=1e-9)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("y ~ x + z", "y ~ x + v", "different columns"),
        ("y ~ x + z", "y ~ z + x", "different columns"),
        ("y ~ x", "v ~ x", "different responses"),
        ("y ~ center(x)", "y ~ center(x)", r"center\(x\) was learned from different rows"),
        ("y ~ bs(z, df=4)", "y ~ bs(z, df=4)", "learned from different rows"),
        ("y ~ I(z - z.mean())", "y ~ I(z - z.mean())", "not computed row by row"),
        ("y ~ I(z - shift)", "y ~ I(z - shift)", "different values of shift"),
        ("y ~ curve(z)", "y ~ curve(z)", "different values of curve"),
        ("y ~ base", "y ~ base", "levels of base are a, m in one and b, m in the other"),
    ],
)
def test_statistics_of_different_regressions_do_not_merge(first, second, message):
    one, other = (
        from_formula(
            formula,
            data.assign(base=np.where(data.v > 0, "m", level)),
            eval_env={"shift": shift, "curve": curve},
        )
        for formula, data, level, shift, curve in [
            (first, EVEN, "a", 1, np.log),
            (second, ODD, "b", 2, np.sqrt),
        ]
    )
    with pytest.raises(ValueError, match=message):
        one.merge(other)


def test_arrays_of_different_shapes_or_names_do_not_merge():
    stats = from_arrays(DATA.w, DATA[["z", "v"]])
    for other in (DATA[["v", "z"]], DATA[["z"]].to_numpy()):
        with pytest.raises(ValueError, match="different columns"):
            stats.merge(from_arrays(DATA.w, other))
    with pytest.raises(ValueError, match="from a formula cannot be merged"):
        stats.merge(from_formula("w ~ 0 + z + v", DATA))
    with pytest.raises(TypeError, match="update"):
        stats.merge(DATA)
    with pytest.raises(ValueError, match="merge"):
        stats.update(DATA)


@pytest.mark.parametrize("keep", [lambda stats: stats, reloaded])
def test_update_adds_rows_under_the_learned_centre_levels_and_weights(keep):
    first = keep(from_formula("y ~ center(x) + z + region", EVEN, weights="w"))
    stats = first.update(pieces(ODD.iloc[1:], 25)).update(ODD.iloc[:0]).update(ODD.iloc[:1])
    centre = EVEN.dropna().query("w > 0").x.mean()
    used = DATA.dropna().query("w > 0").assign(x=lambda data: data.x - centre)
    expected = smf.wls("y ~ x + z + region", used, weights=used.w).fit()
    results = smb.compare(stats)
    assert_allclose(results.params, expected.params, rtol=1e-9)
    assert_allclose(results.bse, expected.bse, rtol=1e-9)
    assert (stats.dropped, first.nobs) == (5, 118)


def test_update_keeps_the_sources_for_a_second_pass():
    stats = from_formula(FORMULA, EVEN).update(pieces(ODD, 50))
    assert_same_fit(stats, FORMULA, DATA, BY_FIRM)


def test_update_refuses_what_it_cannot_carry_over():
    with pytest.raises(ValueError, match="levels that the model does not know: atlantis"):
        from_formula(FORMULA, EVEN).update(ODD.assign(region="atlantis"))
    with pytest.raises(ValueError, match="it uses shift"):
        from_formula("y ~ x.shift(1)", EVEN).update(ODD)
    weighted = reloaded(from_formula(FORMULA, EVEN, weights=EVEN.w))
    with pytest.raises(ValueError, match="Pass weights="):
        weighted.update(ODD)
    with pytest.raises(TypeError, match="'weight'"):
        weighted.update(ODD, weight="w")
    assert_same_fit(weighted.update(ODD, weights=ODD.w), FORMULA, DATA, weights="w")


def test_a_loaded_formula_is_given_the_callers_function_again():
    names = {"cube": lambda values: values**3}
    loaded = reloaded(from_formula("y ~ x + cube(v)", EVEN, eval_env=names))
    with pytest.raises(ValueError, match="eval_env="):
        loaded.update(ODD)
    assert_same_fit(loaded.update(ODD, eval_env=names), "y ~ x + cube(v)", DATA, eval_env=names)
