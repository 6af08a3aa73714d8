"""Wrote files with labels that 0.2.0 could not open, or opened as others. Only that version can."""

import datetime as dt
from pathlib import Path

import numpy as np
import pandas as pd

import sm_biased as smb

ROW = np.arange(24)
DATA = pd.DataFrame({"x": np.sin(ROW / 3), "y": np.cos(ROW / 2) + ROW % 3})
HOURS = pd.date_range("2021-10-30 22:00", periods=6, freq="h", tz="UTC")[ROW % 6]
DAYS = pd.date_range("2021-10-28", periods=7, tz="Europe/Berlin")
UNITS = {
    "plant": HOURS.tz_convert(dt.timezone(dt.timedelta(hours=5), "Plant time")),
    "seconds": HOURS.tz_convert(dt.timezone(dt.timedelta(hours=5, seconds=30))),
    "bins": pd.cut(DAYS[1 + ROW % 6], DAYS),
    "repeated": pd.array(
        HOURS.tz_convert("Europe/Berlin"), "timestamp[us, tz=Europe/Berlin][pyarrow]"
    ),
}
SHUFFLED = DATA.set_axis(pd.date_range("2020", periods=24).date).iloc[ROW * 7 % 24]

if __name__ == "__main__":
    assert smb.__version__ == "0.2.0"
    from_formula = smb.BiasedRegression.from_formula
    samples = {
        name: from_formula("y ~ x:C(unit) | unit", DATA.assign(unit=units).set_index("unit"))
        for name, units in UNITS.items()
    }
    samples["dates"] = from_formula("y ~ x", SHUFFLED)
    for name, sample in samples.items():
        with (Path(__file__).parent / f"labels-{name}-2.smb").open("xb") as file:
            sample.save(file)
