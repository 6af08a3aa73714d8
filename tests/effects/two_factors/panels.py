"""Simulated panels of workers and firms, with their true effects."""

import numpy as np
import pandas as pd

from sm_biased.effects.two_factors.matches import Matches


def careers(workers, firms, years=4, mobility=0.15, reach=None, seed=0):
    """Who works where. Firms differ in size, and a ``reach`` keeps moves local on a ring."""
    rng, shape = np.random.default_rng(seed), (workers, years)
    sizes = rng.lognormal(0, 0.8, firms)
    offers, moves = rng.choice(firms, shape, p=sizes / sizes.sum()), rng.random(shape) < mobility
    firm = offers.copy()
    for year in range(1, years):
        if reach:
            steps = rng.choice([-1, 1], workers) * rng.integers(1, reach + 1, workers)
            offers[:, year] = (firm[:, year - 1] + steps) % firms
        firm[:, year] = np.where(moves[:, year], offers[:, year], firm[:, year - 1])
    worker, year = np.indices(shape).reshape(2, -1)
    data = pd.DataFrame({"worker": worker, "firm": firm.ravel(), "year": year})
    return data.assign(
        match=data.groupby(["worker", "firm"]).ngroup(),
        moved=np.repeat(np.ptp(firm, axis=1) > 0, years),
        size=np.bincount(data.firm)[data.firm],
    )


def with_effects(data, rng, spread=0.15):
    """Better workers start at better firms."""
    firm_effect = spread * rng.standard_normal(data.firm.max() + 1)[data.firm]
    start = pd.Series(firm_effect, data.index).groupby(data.worker).transform("first")
    ability = 0.3 * rng.standard_normal(data.worker.max() + 1)[data.worker]
    return data.assign(firm_effect=firm_effect, worker_effect=ability + 0.6 * start)


def with_wages(data, rng, errors="equal"):
    """Errors are "equal"; larger for "movers"; also for "small firms"; or shared in "matches"."""
    scale = 0.2 if errors == "equal" else np.where(data.moved, 0.25, 0.1)
    if errors == "small firms":
        scale = scale * (data["size"] / data["size"].median()) ** -0.3
    noise = scale * rng.standard_normal(len(data))
    if errors == "matches":
        noise += 0.12 * rng.standard_normal(data.match.max() + 1)[data.match]
    return data.assign(wage=3 + data.worker_effect + data.firm_effect + noise)


def panel(workers, firms, errors="equal", seed=0, **options):
    rng = np.random.default_rng([seed, 1])
    return with_wages(with_effects(careers(workers, firms, seed=seed, **options), rng), rng, errors)


def true_components(data):
    moments = np.cov(data.worker_effect, data.firm_effect, ddof=0)
    variances = np.diag(moments)
    return np.array([*variances, moments[0, 1], moments[0, 1] / np.sqrt(variances.prod())])


def pruned(data):
    """The rows of the leave-out set."""
    codes = data.worker.to_numpy(), data.firm.to_numpy()
    matches, of_row = Matches.of_rows(*codes, np.ones(len(data)))
    return data[matches.leave_out_set(matches.weights > 0)[of_row]].reset_index(drop=True)
