"""Time is read from dates, periods and plain steps, and never guessed from codes."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sm_biased as smb
from sm_biased.inputs.time_steps import time_steps
from tests.inputs.frames import reloaded

N = np.arange(120)
KEPT = np.delete(N, [7, 20, 21, 22, 70])
SERIES = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)).cumsum(0), columns=["y", "x"])
HAC = {"cov_type": "HAC", "cov_kwds": {"maxlags": 6}}
IN_ORDER = smf.ols("y ~ x", SERIES).fit(**HAC).bse
DAYS = pd.date_range("1999-11-20", periods=120)
HOURS = pd.date_range("2021-03-01", periods=800, freq="h")


def hac(data, time=None, **options):
    keywords = HAC["cov_kwds"] | ({} if time is None else {"time": time})
    model = smb.BiasedRegression.from_formula("y ~ x", data, **options)
    return model.fit({}, cov_type="HAC", cov_kwds=keywords).bse


def coded(dates, spelling):
    return dates.strftime(spelling).astype("int64").to_numpy()


@pytest.mark.parametrize(
    "codes",
    [
        *(20001 + N // parts * 10 + N % parts for parts in (2, 3, 4, 6)),
        *(200001 + N // parts * 100 + N % parts for parts in (4, 12, 26)),
        2000.1 + N // 4 + N % 4 / 10,
        (2000.1 + N // 4 + N % 4 / 10).astype(np.float32),
        2000.01 + N // 12 + N % 12 / 100,
        20000 + N // 4 * 10 + N % 4,
        8001 + N // 12 * 100 + N % 12,
        60.1 + N // 4 + N % 4 / 10,
        256001 + N // 12 * 100 + N % 12,
        coded(pd.date_range("2003-06", periods=120, freq="W"), "%G%V"),
        coded(DAYS, "%Y%j"),
        coded(DAYS, "%Y%m%d"),
        coded(DAYS - pd.Timedelta(days=365), "%y%m%d"),
        coded(pd.date_range("2000-01", periods=120, freq="MS"), "%Y%m%d"),
        coded(pd.date_range("2000-01-30", periods=120, freq="h"), "%Y%m%d%H"),
    ],
)
def test_a_code_for_a_date_is_refused_with_the_line_that_converts_it(codes):
    with pytest.raises(ValueError, match="'when' of time jumps from") as caught:
        hac(SERIES.assign(when=codes), "when")
    line = re.search(r"convert it: (.*?)(, for |\. If)", str(caught.value))[1]
    converted = eval(line, {"pd": pd, "time": pd.Series(codes)})
    assert_allclose(hac(SERIES, converted), IN_ORDER)


def timetable(*hours, days="Mon Tue Wed Thu Fri"):
    opened = pd.bdate_range("2021-03-01", periods=120, freq="C", weekmask=days)
    return pd.DatetimeIndex([day + pd.Timedelta(hours=h) for day in opened for h in hours][:120])


@pytest.mark.parametrize(
    "time",
    [
        *(1900 + N, 2000 + N / 4, 2000 + N / 2, 2000 + N / 10, 20_000 + N, N - 60, 2**60 + N),
        *(1.7e9 + 3600 * N, np.round(2000 + N / 12, 2)),
        timetable(0, days="Sun Mon Tue Wed Thu"),
        timetable(0, days="Mon Tue Wed Thu Fri Sat"),
        timetable(0, days="Mon Wed Fri"),
        timetable(*range(9, 17)),
        timetable(9.5, 10, 10.5, 11, 13, 13.5).tz_localize("America/New_York"),
        timetable(*range(24)),
        HOURS[(HOURS.hour < 16) & (HOURS.hour >= np.where(HOURS.day_of_week == 4, 13, 9))][:120],
        pd.date_range("2021-03-20", periods=120, freq="6h", tz="UTC").tz_convert("Europe/Berlin"),
        pd.date_range("2021-10-29", periods=120, freq="h", tz="Europe/Berlin"),
        pd.date_range("2021-01-04 09:00", periods=120, freq="min"),
        pd.date_range("2000", periods=120, freq="BME"),
        pd.date_range("2000", periods=120, freq="28D"),
        DAYS.strftime("%Y-%m-%d"),
    ],
)
def test_only_rows_that_are_missing_are_gaps(time):
    order = np.random.default_rng(1).permutation(KEPT)
    assert time_steps(pd.Index(time)[order]).tolist() == order.tolist()


@given(st.integers(0, 30_000), st.sets(st.integers(1, 58), max_size=20))
def test_plain_steps_with_a_few_gaps_are_never_taken_for_codes(start, missing):
    steps = np.delete(np.arange(60), list(missing))
    assert time_steps(pd.Index(start + steps)).tolist() == steps.tolist()


def test_shuffled_dates_order_the_rows_after_loading_too():
    model = smb.BiasedRegression.from_formula(
        "y ~ x", SERIES.set_axis(DAYS.date).sample(frac=1, random_state=0)
    )
    assert_allclose(reloaded(model).fit({}, **HAC).bse, IN_ORDER)
    assert reloaded(model).fit({}).cross_validate().equals(model.fit({}).cross_validate())


PANEL = SERIES.assign(firm=N // 12, year=2000 + N % 12).set_index(["firm", "year"])


def test_an_index_that_denies_the_order_of_the_rows_asks_for_time():
    options = {"groups": N // 12, "maxlags": 6}
    expected = sm.OLS.from_formula("y ~ x", PANEL).fit(cov_type="hac-panel", cov_kwds=options).bse
    for in_order in (PANEL, PANEL[::-1], PANEL.sort_index(level="year")):
        assert_allclose(hac(in_order, groups="firm"), expected)
    shuffled = PANEL.sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=r"not in the order of their index \(firm, year\).*'time'"):
        hac(shuffled, groups="firm")
    assert_allclose(hac(shuffled, "year", groups="firm"), expected)
    with pytest.raises(ValueError, match="not in the order of their index"):
        hac(SERIES.rename_axis("year").sample(frac=1, random_state=0))
    assert_allclose(hac(SERIES.set_axis(N * 7 % 120)), IN_ORDER)


def test_a_loaded_model_says_why_it_has_no_columns_and_still_has_its_index():
    model = smb.BiasedRegression.from_formula("y ~ x", PANEL.assign(state=N // 24))
    loaded, by = reloaded(model), lambda name: {"cov_type": "cluster", "cov_kwds": {"groups": name}}
    assert_allclose(loaded.fit({}, **by("firm")).bse, model.fit({}, **by("firm")).bse)
    with pytest.raises(ValueError, match="loaded from a file"):
        loaded.fit({}, **by("state"))
