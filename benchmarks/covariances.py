"""Robust fits with their intervals: the jackknife and HAC."""

from functools import partial

import numpy as np
import panels
import pyfixest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness import arrays, frame, race

import sm_biased as smb


def intervals(build, *data, groups=None, **options):
    model = build(*data) if groups is None else build(*data, groups=groups)
    return model.fit(**options).conf_int()


def summary(build, *data, **options):
    return str(build(*data).fit(**options).summary())


def main():
    met, build = [], smb.BiasedRegression.from_formula
    for kind in panels.PANELS:
        ours = partial(intervals, build, *panels.panel_frame(kind), groups="worker")
        textbook = partial(ours, cov_type="cluster", calibrate=False)
        met.append(race(f"Jackknife, {kind} panel (our textbook fit)", ours, textbook, 1 / 1.5))
    formula, data = frame(200_000, 10)
    data["state"], data["year"] = np.random.default_rng(0).integers([50, 10], size=(len(data), 2)).T
    formula += " | state + year"
    ours = partial(intervals, build, formula, data, groups="state")
    peer = partial(pyfixest.feols, formula, data, vcov={"CRV3": "state"})
    met.append(race("Jackknife, 200,000 x 10, 50 clusters (pyfixest)", ours, peer, 50))
    series, short = arrays(200_000, 5), frame(200, 6)
    for lags, target in {20: 1 / 1.5, 390: 3}.items():
        hac = {"cov_type": "HAC", "cov_kwds": {"maxlags": lags}}
        sides = (partial(intervals, one, *series, **hac) for one in (smb.BiasedRegression, sm.OLS))
        met.append(race(f"HAC, 200,000 x 5, {lags} lags (statsmodels)", *sides, target))
    hac = {"cov_type": "HAC", "cov_kwds": {"maxlags": 4}}
    sides = (partial(summary, one, *short, **hac) for one in (build, smf.ols))
    return all([*met, race("HAC, formula to summary, 200 x 6 (statsmodels)", *sides, 1 / 10)])


if __name__ == "__main__":
    raise SystemExit(not main())
