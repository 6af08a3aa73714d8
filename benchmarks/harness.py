"""Timing, memory and data shared by the benchmarks."""

import time
import tracemalloc

import numpy as np
import pandas as pd


def seconds(work, budget=3.0):
    """Median time of ``work()``, repeated for about ``budget`` seconds; slow work runs once."""
    times = []
    while sum(times) < budget and len(times) < 200:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:] or times))


def peak_bytes(work):
    """The most memory that ``work()`` holds at once, beyond what existed before."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def race(label, ours, peer, target, pick=np.median):
    """Warm both, time them in turn, print the ratio by its target, and return whether it is met.

    ``pick`` chooses among the ratios of three rounds. A very slow peer is timed only once.
    """
    ours()
    first = seconds(peer, 1e-9)
    rounds = [(seconds(ours, 0.7), first if first > 5 else seconds(peer, 0.7)) for _ in range(3)]
    mine, theirs = np.median(rounds, axis=0)
    ratio = pick([their / my for my, their in rounds])
    print(
        f"{label:<58}{mine:>9.4f} s{theirs:>9.4f} s{ratio:>8.2f}x"
        f"  target {target:.3g}x{'' if ratio >= target else '  MISSED'}",
        flush=True,
    )
    return ratio >= target


def arrays(nobs, slopes, condition=None, seed=0):
    """A response and a design with a constant; ``condition`` sets its centred condition index."""
    rng = np.random.default_rng(seed)
    exog = rng.standard_normal((nobs, slopes + 1))
    if condition:
        exog[:, 2] = exog[:, 1] + 2 / condition * exog[:, 2]
    exog += rng.uniform(-5, 5, slopes + 1)
    exog[:, 0] = 1.0
    return exog @ rng.normal(0, 0.3, slopes + 1) + rng.standard_normal(nobs), exog


def frame(nobs, slopes, seed=0):
    """The same data as a formula and a DataFrame."""
    endog, exog = arrays(nobs, slopes, seed=seed)
    names = [f"x{column}" for column in range(1, slopes + 1)]
    return "y ~ " + " + ".join(names), pd.DataFrame(exog[:, 1:], columns=names).assign(y=endog)
