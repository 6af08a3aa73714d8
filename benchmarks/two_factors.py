"""Time and memory for two factors: 1,000,000 rows and 20,000 firms, or a multiple of that.

Run it from the repository's root, with that on PYTHONPATH; pass 10 for 10,000,000 rows. pytwoway
needs an old scipy, so it is timed in an environment of its own, on the file that --csv writes:

    cleaning = dict(connectedness="leave_out_match", collapse_at_connectedness_measure=True)
    panel = bipartitepandas.BipartiteDataFrame(data).clean(bipartitepandas.clean_params(cleaning))
    pytwoway.FEEstimator(panel, pytwoway.fe_params(dict(he=True, ho=False))).fit()
"""

import argparse
import time

import numpy as np
from harness import peak_bytes

import sm_biased as smb
from tests.effects.two_factors.panels import panel

PANELS = {"moves to any firm": None, "moves to one of 20 neighbours": 10}
WORK = {
    "variance_components": lambda result: result.variance_components(),
    "group_effects of firms": lambda result: result.group_effects("firm"),
}


def fit(data):
    return smb.BiasedRegression.from_formula("wage ~ x | worker + firm", data).fit()


def timed(work, argument):
    start = time.process_time()
    return work(argument), time.process_time() - start


def report(data):
    """Each piece of work starts from a fresh fit, which has nothing cached."""
    for name, work in WORK.items():
        result, fitting = timed(fit, data)
        seconds, fresh = timed(work, result)[1], fit(data)
        peak = peak_bytes(lambda work=work, fresh=fresh: work(fresh))
        print(f"  {name:<26}{seconds:6.2f} s{seconds / fitting:6.1f} fits{peak / 1e6:7.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("millions", type=int, nargs="?", default=1)
    parser.add_argument("--csv", help="where to write the first panel for pytwoway")
    options = parser.parse_args()
    for name, reach in PANELS.items():
        sizes = 100_000 * options.millions, 20_000 * options.millions
        data = panel(*sizes, "movers", years=10, mobility=0.1, reach=reach)
        if options.csv and reach is None:
            columns = {"worker": "i", "firm": "j", "year": "t", "wage": "y"}
            data[list(columns)].rename(columns=columns).to_csv(options.csv, index=False)
        print(name, flush=True)
        report(data.assign(x=np.random.default_rng(0).normal(size=len(data))))
