"""Panels of workers, each seen for ten years, whose second factor is easy or hard to absorb."""

import numpy as np
import pandas as pd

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
