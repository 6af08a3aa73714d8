"""Writes sample files in the current format: python -m tests.saved.write

Run it once for each new format. Files of earlier formats stand for what users have saved, and are
never written again.
"""

from pathlib import Path

import numpy as np  # noqa: F401 (the formulas use it)
import statsmodels.api as sm
import statsmodels.formula.api as smf

import sm_biased as smb
from sm_biased.storage.archive import FORMAT_VERSION
from tests.core.test_rule_contract import FORMULA, FRAME, KINDS, example

PANEL = sm.datasets.grunfeld.load_pandas().data.query("year < 1945")
PANEL_FORMULA = "invest ~ center(np.log(value)) + bs(capital, 4) + C(firm, Sum)"


def samples():
    panel = smb.BiasedRegression.from_formula(PANEL_FORMULA, PANEL, weights="value")
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": "year"}}
    every_rule = {kind.__name__: example(kind) for kind in KINDS}
    ridge = smb.RidgeRegression(FRAME["y"].to_numpy(), FRAME.to_numpy()[:, 1:]).fit("loo")
    ridge.remove_data()
    return {
        "comparison": panel.fit(restriction="bs(capital, 4) = 0", **clustered),
        "rules": smb.BiasedRegression.from_formula(FORMULA, FRAME).fit(every_rule),
        "ridge": ridge,
        "statistics": smb.SufficientStats.from_formula(PANEL_FORMULA, PANEL, weights="value"),
        "model": panel,
    }


def later_samples():
    """What format 1 could not hold."""
    counted = PANEL.assign(n=PANEL["year"] % 3 + 1)
    formula = "invest ~ value + capital + np.log(value) + np.log(capital) | firm + year"
    absorbed = smb.BiasedRegression.from_formula(formula, counted, groups="firm", freq_weights="n")
    rowless = absorbed.fit(focus="value", cov_type="CR2")
    rowless.remove_data()
    robust = smf.rlm("invest ~ value + capital + C(firm)", PANEL).fit()
    return {
        "absorbed": absorbed.fit(cov_type="cluster"),
        "focus": rowless,
        "shrunk": smb.shrink(robust, restriction="C(firm) = 0"),
    }


def latest_samples():
    """What formats 1 and 2 could not hold."""
    build = smb.BiasedRegression.from_formula
    long, short = (
        build(formula, PANEL, groups="year").fit()
        for formula in ("invest ~ value + capital", "invest ~ value")
    )
    return {
        "effects": build("invest ~ value | firm", PANEL).fit().group_effects("firm"),
        "adapt": smb.adapt(long, short, term="value"),
        "calibrated": smb.shrink(
            smf.poisson("invest ~ np.log(value)", PANEL).fit(disp=0, cov_type="HC0")
        ),
    }


if __name__ == "__main__":
    for name, sample in (samples() | later_samples() | latest_samples()).items():
        with (Path(__file__).parent / f"{name}-{FORMAT_VERSION}.smb").open("xb") as file:
            sample.save(file)
