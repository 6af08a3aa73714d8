"""Statistics from a Dask DataFrame, in threads and on a real cluster of two processes."""

import os

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose

import sm_biased as smb
from sm_biased.inputs.streams import partitions
from tests.chunk_support import LONGLEY_CERTIFIED, assert_same_fit, panel, pieces
from tests.inputs.test_chunks import FromLeast
from tests.support import LONGLEY

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

from_formula = smb.SufficientStats.from_formula
DATA = panel()
BY_FIRM = {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}}


@pytest.fixture(scope="module")
def cluster():
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    # Even without a dashboard the scheduler serves HTTP, by default on a fixed port.
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **local) as two,
        distributed.Client(two, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request):
    chosen = request.getfixturevalue("cluster") if request.param == "cluster" else "threads"
    with dask.config.set(scheduler=chosen):
        yield chosen


def partitioned(frames, load=lambda frame, number: frame):
    parts = [dask.delayed(load)(frame, number) for number, frame in enumerate(frames)]
    return dd.from_delayed(parts, meta=frames[0].iloc[:0], verify_meta=False)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + np.log(z) + cube(v)",
        "y ~ center(x) + standardize(z) + C(region, Treatment('south')) + C(year, coding)",
        "y ~ bs(z, df=4) + te(cr(x, df=3), cc(v, knots=[0]), constraints='center')",
    ],
)
def test_partitions_give_the_fit_in_memory(scheduler, formula):
    options = {"weights": "w", "eval_env": {"cube": lambda v: v**3, "coding": patsy.Sum(1999)}}
    frames = [DATA.iloc[:0], DATA.iloc[:1], DATA.iloc[3:4], DATA.iloc[1:3], *pieces(DATA[4:], 40)]
    stats = from_formula(formula, partitioned(frames), **options)
    assert_same_fit(stats, formula, DATA, **options)


@pytest.mark.parametrize("fit", [{"cov_type": "HC1"}, BY_FIRM])
def test_the_second_pass_runs_on_the_partitions(scheduler, fit, tmp_path):
    dd.from_pandas(DATA, npartitions=5).to_parquet(tmp_path)
    stats = from_formula("y ~ x + z + region", dd.read_parquet(tmp_path))
    assert_same_fit(stats, "y ~ x + z + region", DATA, fit)
    dd.from_pandas(DATA.assign(z=DATA.z + 1e-3), npartitions=5).to_parquet(tmp_path / "new")
    with pytest.raises(RuntimeError, match="data have changed"):
        smb.compare(stats.with_source(dd.read_parquet(tmp_path / "new")), **fit)


def test_longley_keeps_its_digits(scheduler, longley):
    stats = from_formula(LONGLEY, dd.from_pandas(longley, npartitions=16))
    assert_allclose(smb.compare(stats).params, LONGLEY_CERTIFIED, rtol=1e-10)


def test_errors_name_their_partition(scheduler):
    def load(frame, number):
        if number == 2:
            raise OSError("disk gone")
        return frame

    with pytest.raises(ValueError, match="In partition 2 .*OSError: disk gone"):
        from_formula("y ~ x", partitioned(pieces(DATA, 60), load))
    infinite = DATA.assign(z=DATA.z.mask(DATA.index == 190, np.inf))
    with pytest.raises(ValueError, match=r"^In partition 3 [^:]*: 'z' is infinite .* row 190"):
        from_formula("y ~ z", partitioned(pieces(infinite, 60)))


def test_a_transform_that_cannot_merge_is_refused():
    names = {"above": patsy.stateful_transform(FromLeast)}
    with pytest.raises(ValueError, match=r"above\(z\) uses a stateful transform of your own"):
        from_formula("y ~ above(z)", dd.from_pandas(DATA, npartitions=3), eval_env=names)


def test_a_long_read_shows_progress(scheduler, monkeypatch, capsys):
    pytest.importorskip("tqdm")
    monkeypatch.setattr("sm_biased.utility.progress.PATIENCE_SECONDS", 0)
    from_formula("y ~ x", dd.from_pandas(DATA, npartitions=3))
    assert "/3" in capsys.readouterr().err


def test_the_client_receives_only_summaries(cluster, monkeypatch):
    client_process, received = os.getpid(), []

    def make(seed):
        assert os.getpid() != client_process
        values = np.random.default_rng(seed).normal(size=(20_000, 2))
        return pd.DataFrame(values, columns=["x", "y"]).assign(firm=np.arange(20_000) % 9)

    def watch(*arguments, original=partitions.Partitions._on_cluster):
        count, result = original(*arguments)
        received.append(len(result))
        return count, result

    monkeypatch.setattr(partitions.Partitions, "_on_cluster", watch)
    data = dd.from_map(make, range(4), meta={"x": float, "y": float, "firm": int})
    with dask.config.set(scheduler=cluster):
        results = smb.compare(from_formula("y ~ bs(x, df=4)", data), **BY_FIRM)
    assert results.nobs == 80_000
    assert len(received) == 3 and max(received) < 10_000


def test_a_worker_that_dies_changes_no_result(cluster, tmp_path):
    note, client_process = tmp_path / "died", os.getpid()

    def load(frame, number):
        if number == 6 and not note.exists() and os.getpid() != client_process:
            note.write_text(str(os.getpid()))
            os._exit(1)
        return frame

    cluster.wait_for_workers(2)
    workers = set(cluster.run(os.getpid).values())
    with cluster.as_current():  # A client in Dask's settings would be sent to the new worker.
        stats = from_formula("y ~ x + z + v", partitioned(pieces(DATA, 20), load))
    cluster.wait_for_workers(2, timeout=60)
    assert int(note.read_text()) in workers and len(workers) == 2
    assert_same_fit(stats, "y ~ x + z + v", DATA)
