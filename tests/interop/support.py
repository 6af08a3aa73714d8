"""A panel with responses of every kind, for the tests of other libraries' results."""

import numpy as np
import pandas as pd


def panel(firms=20, years=8, seed=0):
    """``d`` is endogenous, with the instruments ``z1`` and ``z2``; ``g`` has three levels."""
    rng, count = np.random.default_rng(seed), firms * years
    firm, year = np.repeat(np.arange(firms), years), np.tile(np.arange(years), firms)
    x, v, z1, z2, error = rng.standard_normal((5, count))
    x += 0.7 * rng.standard_normal(firms)[firm]
    d = 0.8 * z1 + 0.5 * z2 + 0.4 * x + 0.3 * error + rng.standard_normal(count)
    y = 1 + 0.5 * d + 0.3 * x + error * (1 + 0.4 * abs(x)) + 0.6 * rng.standard_normal(firms)[firm]
    weight = rng.uniform(0.5, 2, count)
    columns = {"firm": firm, "year": year, "x": x, "v": v, "z1": z1, "z2": z2, "d": d, "y": y}
    return pd.DataFrame(columns).assign(
        w=weight,
        g=rng.choice(["a", "b", "c"], count),
        yes=1.0 * (x + rng.logistic(size=count) > 0),
        n=rng.poisson(weight * np.exp(0.3 * x) * rng.gamma(2, 1, count)),
        choice=np.digitize(x + rng.logistic(size=count), [-0.7, 0.7]),
    )


DATA = panel()
