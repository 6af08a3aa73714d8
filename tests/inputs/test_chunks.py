"""Statistics from data in chunks."""

import io

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sm_biased as smb
from sm_biased import rules
from sm_biased.inputs.formulas import stateful
from sm_biased.inputs.formulas.stateful import standardize
from tests.chunk_support import LONGLEY_CERTIFIED, Counted, assert_same_fit, panel, pieces
from tests.support import LONGLEY

from_formula = smb.SufficientStats.from_formula
DATA = panel()


@pytest.mark.parametrize(
    ("formula", "passes"),
    [
        ("y ~ x + z + v", 1),
        ("y ~ np.log(x) + I(z**2) + x:v + I(v > 0)", 1),
        ("y ~ x + z + C(year, levels=[2001, 2000, 1999, 1998])", 1),
        ("y ~ x + z*region + C(year, Sum)", 2),
        ("y ~ 0 + C(region, Treatment('south')) + x + pd.cut(z, [0, 2, 4, 99])", 2),
        ("standardize(y) ~ center(x) + scale(z, ddof=1) + v", 2),
        ("y ~ bs(z, df=4) + cr(x, df=3, constraints='center')", 2),
        ("y ~ bs(z, knots=[2, 3]) + region", 3),
        ("y ~ center(center(x) ** 2) + z + v", 3),
    ],
)
def test_chunks_give_the_fit_in_memory_in_the_fewest_passes(formula, passes):
    source = Counted(pieces(DATA, 37))
    stats = from_formula(formula, source, weights="w")
    assert source.calls == passes
    ours, theirs = assert_same_fit(stats, formula, DATA, weights="w")
    new = DATA.iloc[10:20]
    assert_allclose(ours.estimates["ridge"].predict(new), theirs.estimates["ridge"].predict(new))


def test_chunks_of_a_csv_file_agree_with_statsmodels():
    text, formula = DATA.to_csv(index=False), "y ~ x + z + region + C(year)"
    stats = from_formula(formula, lambda: pd.read_csv(io.StringIO(text), chunksize=50))
    ours, expected = smb.compare(stats), smf.ols(formula, DATA).fit()
    assert_allclose(ours.params[expected.params.index], expected.params, rtol=1e-9)
    assert_allclose(ours.bse[expected.params.index], expected.bse, rtol=1e-9)


def test_parquet_batches_are_chunks(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    DATA.to_parquet(path := tmp_path / "panel.parquet")
    stats = from_formula("y ~ x + z + region", lambda: parquet.ParquetFile(path).iter_batches(64))
    assert_same_fit(stats, "y ~ x + z + region", DATA)


@given(st.lists(st.integers(0, len(DATA)), max_size=6), st.integers(0, 99))
def test_the_order_and_the_cuts_do_not_matter(cuts, seed):
    shuffled, cuts = DATA.sample(frac=1, random_state=seed), [0, 1, 1, *sorted(cuts), len(DATA)]
    cuts = sorted(cuts)
    frames = [shuffled.iloc[a:b] for a, b in zip(cuts, cuts[1:] + cuts[-1:])] + [pd.DataFrame()]
    formula = "y ~ center(x) + z + region"
    ours, expected = (smb.compare(from_formula(formula, d), {}) for d in (frames, DATA))
    pd.testing.assert_frame_equal(ours.tidy(), expected.tidy(), rtol=1e-9)


@pytest.mark.parametrize("size", [1, 2, 5, 9])
def test_longley_keeps_its_digits(longley, size):
    stats = from_formula(LONGLEY, pieces(longley, size))
    assert_allclose(smb.compare(stats).params, LONGLEY_CERTIFIED, rtol=1e-10)


@pytest.mark.parametrize("term", ["z", "region"])
def test_a_column_far_from_zero_keeps_its_digits(term):
    data = DATA.assign(stamp=DATA.v + 1.7e9)
    stats = from_formula(f"y ~ stamp + {term}", pieces(data, 7), weights="w")
    used = data.dropna(subset="y").query("w > 0")
    expected = smf.wls(f"y ~ I(stamp - 1.7e9) + {term}", used, weights=used.w).fit().params
    assert_allclose(smb.compare(stats).params[1:], expected[1:], rtol=1e-11)


def test_standardize_by_whole_chunks_learns_what_patsy_does():
    names = {"quick": standardize}
    stats = from_formula("y ~ quick(z, ddof=1)", pieces(DATA, 37), eval_env=names)
    expected = smf.ols("y ~ standardize(z, ddof=1)", DATA.dropna(subset="y")).fit()
    assert_allclose(smb.compare(stats).params, expected.params, rtol=1e-12)


def test_the_summary_is_that_in_memory_but_for_what_residuals_show():
    stats = from_formula("y ~ x + z + region", pieces(DATA, 50))
    fits = assert_same_fit(stats, "y ~ x + z + region", DATA, {"restriction": "region = 0"})
    ours, theirs = (fit.summary() for fit in fits)
    assert ours.tables[1].data == theirs.tables[1].data
    assert "could not be checked" in " ".join(str(ours).split())


def test_subset_and_groups_are_column_names():
    data = DATA.assign(late=DATA.year > 1998, firm=DATA.firm.where(DATA.firm != 4))
    options = {"subset": "late", "groups": "firm", "weights": "w"}
    stats = from_formula("y ~ x + z + C(year)", pieces(data, 40), **options)
    assert_same_fit(stats, "y ~ x + z + C(year)", data, {"cov_type": "cluster"}, **options)
    with pytest.raises(ValueError, match="weights must be the name of one column"):
        from_formula("y ~ x", pieces(DATA, 120), weights=np.ones(120))


@pytest.mark.filterwarnings("ignore:.*not supported as a fill value")
@pytest.mark.parametrize("size", [1, 7])
@pytest.mark.parametrize(
    "term",
    [
        "C(year)",
        "year",
        "C(year // 2)",
        "region",
        "C(region)",
        "region.str.upper()",
        "region.fillna('none')",
        "I(region == 'west')",
        "flag",
        "C(flag)",
        "I(~flag)",
    ],
)
def test_dtypes_that_vary_between_chunks_change_nothing(term, size):
    data = DATA.iloc[::8].reset_index(drop=True)
    data = data.assign(year=data.year.astype("Int64"), flag=(data.v > 0).astype("boolean"))
    data.loc[:6, "region"] = data.loc[20, "year"] = data.loc[7:13, "flag"] = None
    text, formula = data.to_csv(index=False), f"y ~ x + {term}"
    stats = from_formula(formula, lambda: pd.read_csv(io.StringIO(text), chunksize=size))
    assert_same_fit(stats, formula, pd.read_csv(io.StringIO(text)))


def test_categoricals_keep_an_order_on_which_the_chunks_agree():
    order = pd.CategoricalDtype(["west", "unused", "east", "south", "north"])
    data = DATA.astype({"region": order})
    stats = from_formula("y ~ region", pieces(data, 30))
    assert stats.names[1:] == ("region[T.east]", "region[T.south]", "region[T.north]")
    assert_same_fit(stats, "y ~ region", data)


def test_categoricals_with_different_categories_are_sorted():
    frames = [frame.astype({"region": "category"}) for frame in pieces(DATA, 30)]
    assert_same_fit(from_formula("y ~ region", frames), "y ~ region", pd.concat(frames))


def test_a_level_seen_only_in_dropped_rows_gets_no_column():
    data = DATA.copy()
    data.loc[3, "region"] = "atlantis"
    assert_same_fit(from_formula("y ~ x + region", pieces(data, 3)), "y ~ x + region", data)


@pytest.mark.parametrize("term", ["year", "C(year)"])
def test_numbers_in_one_chunk_and_text_in_another_are_refused(term):
    frames = pieces(DATA, 60)
    frames[2] = frames[2].assign(year="unknown")
    with pytest.raises(ValueError, match="in chunk 2 but .* in chunk 3.*dtype="):
        from_formula(f"y ~ {term}", frames)


@pytest.mark.parametrize(
    ("term", "name"),
    [
        ("x.shift(1)", "shift"),
        ("I(x - x.mean())", "mean"),
        ("I(x / np.std(Q('x')))", "std"),
        ("x.rank()", "rank"),
        ("pd.qcut(x, 4)", "qcut"),
        ("pd.cut(x, 4)", "cut with a number of bins"),
        ("np.arange(len(x))", "len"),
        ("C(region, levels=region.unique())", "unique"),
    ],
)
def test_code_that_looks_across_rows_is_refused_by_name(term, name):
    with pytest.raises(ValueError, match=f"not computed row by row .it uses {name}"):
        from_formula(f"y ~ {term}", pieces(DATA, 60))


@pytest.mark.parametrize("size", [1, 60])
@pytest.mark.parametrize(
    "function",
    [lambda x: x - x.mean(), lambda x: x / x.max(), lambda x: x - x.min(), np.cumsum],
)
def test_the_callers_function_is_refused_if_it_looks_across_rows(function, size):
    with pytest.raises(ValueError, match=r"function\(z\) is not computed row by row"):
        from_formula("y ~ function(z)", pieces(DATA, size))


def test_a_callers_array_is_not_matched_to_chunks():
    scale = np.arange(60.0)  # noqa: F841
    with pytest.raises(ValueError, match="not computed row by row"):
        from_formula("y ~ I(z * scale)", pieces(DATA, 60))


@pytest.mark.parametrize(
    "term",
    [
        "positive_log(z)",
        "np.max([z, v], axis=0)",
        "region.str.count('o')",
        "year.map(rates)",
        "np.where(v > limits.max(), z, 0)",
        "center(positive_log(z))",
    ],
)
def test_code_that_only_looks_doubtful_is_allowed(term):
    def positive_log(values):
        assert (values > 0).all()
        return np.log(values)

    rates = {1998: 1.0, 1999: 4.0, 2000: 2.0, 2001: 3.0}
    names = {"positive_log": positive_log, "rates": rates, "limits": np.array([0.0, 0.5])}
    stats = from_formula(f"y ~ x + {term}", pieces(DATA, 70), eval_env=names)
    assert_same_fit(stats, f"y ~ x + {term}", DATA, eval_env=names)


class FromLeast:
    least = np.inf

    def memorize_chunk(self, values):
        self.least = min(self.least, values.min())

    def memorize_finish(self):
        pass

    def transform(self, values):
        return values - self.least


def test_the_callers_stateful_transform_learns_from_every_chunk():
    names = {"above": patsy.stateful_transform(FromLeast)}
    stats = from_formula("y ~ above(z)", pieces(DATA, 30), eval_env=names)
    expected = smf.ols("y ~ I(z - z.min())", DATA.dropna(subset="y")).fit()
    assert_allclose(smb.compare(stats).params, expected.params, rtol=1e-9)


def test_a_source_that_can_be_read_only_once_is_explained():
    with pytest.raises(TypeError, match="only once.*lambda"):
        from_formula("y ~ x", iter(pieces(DATA, 60)))
    with pytest.raises(TypeError, match="must return an iterator of DataFrames"):
        from_formula("y ~ x", lambda: DATA)
    with pytest.raises(TypeError, match="got the path 'panel.csv'.*lambda"):
        from_formula("y ~ x", "panel.csv")
    with pytest.raises(ValueError, match="In chunk 0 .*must be a DataFrame; got tuple"):
        from_formula("y ~ x", lambda: DATA.groupby("year"))
    once = iter(pieces(DATA, 60))
    with pytest.raises(RuntimeError, match="had 240 rows and now have 0.*afresh"):
        from_formula("y ~ region", lambda: once)
    again = iter(pieces(DATA, 60))
    assert_same_fit(from_formula("y ~ x", lambda: again), "y ~ x", DATA)


def test_errors_name_their_chunk():
    def broken():
        yield from pieces(DATA, 60)[:2]
        raise OSError("disk gone")

    with pytest.raises(ValueError, match="In chunk 2 .*OSError: disk gone") as caught:
        from_formula("y ~ x", broken)
    assert isinstance(caught.value.__cause__, OSError)
    infinite = DATA.assign(z=DATA.z.mask(DATA.index == 130, np.inf))
    with pytest.raises(ValueError, match="In chunk 2 .*'z' is infinite .* row 130"):
        from_formula("y ~ z", pieces(infinite, 60))
    with pytest.raises(ValueError, match="In chunk 1 .*'x' is missing .* row 77"):
        from_formula("y ~ x", pieces(DATA.iloc[10:], 60), missing="raise")
    with pytest.raises(ValueError, match="In chunk 1 .*no column 'z'"):
        from_formula("y ~ z", [DATA, DATA.drop(columns="z")])


def test_a_source_without_usable_rows_is_explained():
    with pytest.raises(ValueError, match="no rows to fit"):
        from_formula("y ~ x", [DATA.iloc[:0]])
    for formula in ("y ~ x", "y ~ center(x)"):
        with pytest.raises(ValueError, match="no rows to fit.*x\\)? in 240"):
            from_formula(formula, pieces(DATA.assign(x=np.nan), 60))


def test_a_long_read_shows_progress(monkeypatch, capsys):
    pytest.importorskip("tqdm")
    from_formula("y ~ x", pieces(DATA, 120))
    monkeypatch.setattr("sm_biased.utility.progress.PATIENCE_SECONDS", 0)
    from_formula("y ~ x", pieces(DATA, 120), progress=False)
    assert not capsys.readouterr().err
    from_formula("y ~ x", pieces(DATA, 120))
    assert "Reading" in capsys.readouterr().err


def test_what_needs_rows_says_how_to_get_them():
    stats = from_formula("y ~ x + z", pieces(DATA, 60))
    results = smb.compare(stats)
    two_way = {"groups": ["firm", "year"]}
    for attempt in (
        lambda: results.resid,
        results.predict,
        lambda: smb.compare(stats, {"loo": rules.Ridge("loo")}),
        lambda: smb.compare(stats, cov_type="HAC"),
        lambda: smb.compare(stats, cov_type="cluster", cov_kwds=two_way),
    ):
        with pytest.raises(smb.NeedsRows, match="BiasedRegression"):
            attempt()


@pytest.mark.parametrize(
    ("transform", "options"),
    [
        *[(patsy.center, {}), (patsy.standardize, {}), (standardize, {}), (patsy.bs, {"df": 5})],
        *[(patsy.cr, {"df": 4, "constraints": "center"}), (patsy.cc, {"knots": [2, 3]})],
    ],
)
def test_patsy_keeps_what_it_learns_under_the_names_that_we_merge(transform, options):
    kind, values = stateful.transform_class(transform), DATA.z.to_numpy()
    call, early = stateful.TransformCall(kind, {0: values} | options, 240), np.arange(240) < 70
    state = stateful.merged_states(kind, call.memorize({}, early), call.memorize({}, ~early), "")
    found = call.apply(stateful.finished(kind, state), np.ones(240, dtype=bool))
    assert_allclose(found, transform(values, **options), atol=1e-12)
