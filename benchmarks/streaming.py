"""Statistics of data beyond memory: memory, growth with the rows, overhead, and a second worker.

    python benchmarks/streaming.py [ROWS]

The rows are a few Parquet files read in turn as often as needed, so the disk holds little and the
reading is from the page cache. That is the hard case for the overhead: a real disk is slower.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import pyarrow.parquet as parquet
from harness import frame

import sm_biased as smb

SLOPES, CHUNK_ROWS, FILES = 20, 250_000, 4


def read(path):
    return parquet.read_table(path, use_threads=False).to_pandas(use_threads=False)


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def cross_products(paths):
    """The floor: read each chunk and form X'X, with no checks and no care for digits."""
    total = 0.0
    for path in paths:
        values = read(path).to_numpy()
        total += values.T @ values
    return total


def stream(formula, paths):
    return smb.SufficientStats.from_formula(formula, lambda: map(read, paths), progress=False)


def on_cluster(formula, paths, workers):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    meta = read(paths[0]).iloc[:0]

    def fit(some):
        data = dd.from_map(lambda number: read(some[number]), range(len(some)), meta=meta)
        return smb.SufficientStats.from_formula(formula, data, progress=False)

    with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster):
        fit(paths[:1] * 4 * workers)  # The workers import their libraries.
        return timed(lambda: fit(paths))


def report(label, value, target="", met=True):
    print(f"{label:<46}{value:>16}  {target}{'' if met else '  MISSED'}", flush=True)
    return met


def main(rows, folder):
    files = [folder / f"{seed}.parquet" for seed in range(FILES)]
    for seed, path in enumerate(files):
        formula, data = frame(CHUNK_ROWS, SLOPES, seed)
        data.to_parquet(path, use_dictionary=False)
    del data
    paths = [files[number % FILES] for number in range(max(rows // CHUNK_ROWS, 4))]
    quarter = paths[: len(paths) // 4]
    print(f"{len(paths) * CHUNK_ROWS:,} x {SLOPES} in chunks of {CHUNK_ROWS:,} rows, one thread")

    stream(formula, files)
    short, _ = timed(lambda: stream(formula, quarter))
    ours, stats = timed(lambda: stream(formula, paths))
    floor, _ = timed(lambda: cross_products(paths))
    robust, _ = timed(lambda: smb.compare(stats, cov_type="HC1"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    growth = ours / len(paths) / (short / len(quarter))
    met = [
        report("Streamed statistics", f"{ours:.1f} s"),
        report("Reading and X.T @ X", f"{floor:.1f} s"),
        report("Ratio", f"{ours / floor:.2f}x", "target 2x at most", ours <= 2 * floor),
        report("Time per row, against a quarter of the rows", f"{growth:.2f}x", "", growth < 1.25),
        report("Second pass for HC1", f"{robust:.1f} s"),
        report("Peak memory of the process", f"{peak / 1e6:.0f} MB", "target 1 GB", peak < 1e9),
    ]
    (one, _), (two, spread) = (on_cluster(formula, paths, workers) for workers in (1, 2))
    gap = np.abs(smb.compare(spread).params / smb.compare(stats).params - 1).max()
    report("Dask, one worker", f"{one:.1f} s")
    report("Dask, two workers", f"{two:.1f} s")
    report("Speed-up", f"{one / two:.2f}x")
    met.append(
        report("Coefficients, Dask against streamed", f"{gap:.0e}", "target 1e-9", gap < 1e-9)
    )
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("rows", nargs="?", type=int, default=100_000_000)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(parser.parse_args().rows, Path(scratch)))
