"""Panels of workers, each seen for ten years, whose second factor is easy or hard to absorb.

Run it to time them against pyfixest.
"""

import contextlib
import io

import numpy as np
import pandas as pd
import pyfixest
from harness import race, seconds

import sm_biased as smb

YEARS = 10
ROWS_PER_FIRM = 200
PANELS = {
    "years": "10 years",
    "mixed": "firms; 10% move each year, to any firm",
    "local": "firms; 2% move each year, to one of ten neighbours",
}


def panel_codes(kind, nobs=1_000_000, seed=0):
    """Each row's worker, and its year or firm, for one of `PANELS`. Rows are sorted by worker."""
    rng = np.random.default_rng(seed)
    workers, firms = nobs // YEARS, max(nobs // ROWS_PER_FIRM, 2)
    shape = (workers, YEARS)
    if kind == "years":
        second = np.broadcast_to(np.arange(YEARS), shape)
    else:
        # Firms stand in a ring, and a move is a step along it.
        if kind == "mixed":
            steps = rng.integers(firms, size=shape) * (rng.random(shape) < 0.10)
        elif kind == "local":
            steps = rng.choice(np.r_[-5:0, 1:6], shape) * (rng.random(shape) < 0.02)
        else:
            raise ValueError(f"kind must be one of {', '.join(PANELS)}; got {kind!r}.")
        steps[:, 0] = rng.integers(firms, size=workers)
        second = steps.cumsum(axis=1) % firms
    return [np.repeat(np.arange(workers), YEARS), second.ravel()]


def panel_arrays(kind, nobs=1_000_000, slopes=10, seed=0):
    """The codes, regressors that are correlated with both sets of effects, and a response."""
    codes, rng = panel_codes(kind, nobs, seed), np.random.default_rng([seed, 1])
    effects = sum(rng.standard_normal(column.max() + 1)[column] for column in codes)
    exog = rng.standard_normal((len(effects), slopes))
    exog += 0.5 * effects[:, None]
    return codes, exog, exog @ rng.normal(0, 0.3, slopes) + effects + rng.normal(size=len(effects))


def panel_frame(kind, nobs=1_000_000, slopes=10, seed=0):
    """The same data as a formula and a DataFrame."""
    (worker, second), exog, endog = panel_arrays(kind, nobs, slopes, seed)
    names, factor = [f"x{n + 1}" for n in range(slopes)], "year" if kind == "years" else "firm"
    data = pd.DataFrame(exog, columns=names).assign(y=endog, worker=worker, **{factor: second})
    return f"y ~ {' + '.join(names)} | worker + {factor}", data


def fit(formula, data):
    return smb.BiasedRegression.from_formula(formula, data, groups="worker").fit()


def peer(formula, data, demeaner=None):
    return pyfixest.feols(formula, data, vcov={"CRV1": "worker"}, demeaner=demeaner)


def faster_demeaner(formula, data):
    """Of pyfixest's default and LSMR, the quicker that converges."""
    times = {}
    for demeaner in (None, pyfixest.LsmrDemeaner()):
        with contextlib.suppress(ValueError):
            times[seconds(lambda: peer(formula, data, demeaner), 1e-9)] = demeaner  # noqa: B023
    return times[min(times)]


def race_panel(kind):
    panel = panel_frame(kind)
    demeaner, label = faster_demeaner(*panel), f"Two factors, 1,000,000 x 10, {kind} (pyfixest)"
    return race(label, lambda: fit(*panel).conf_int(), lambda: peer(*panel, demeaner), 4, min)


def printed(result):
    with contextlib.redirect_stdout(io.StringIO()):
        print(result.summary())


def main():
    small, large = panel_frame("years", 20_000), panel_frame("years")
    label = "Panel of 2,000 x 10, formula to summary (pyfixest)"
    met = [race(label, lambda: printed(fit(*small)), lambda: printed(peer(*small)), 1, min)]
    met += [race_panel(kind) for kind in PANELS]
    result = fit(*large)

    def effects():
        result._fit.stats.effects._variances.clear()  # Or only the first call would find them.
        return result.group_effects("worker")

    return all(
        [*met, race("100,000 group effects (their own fit)", effects, lambda: fit(*large), 1)]
    )


if __name__ == "__main__":
    raise SystemExit(not main())
