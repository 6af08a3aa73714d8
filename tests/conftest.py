import os

# Two BLAS thread pools (numpy's and scipy's) only slow these small problems down.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest
import statsmodels.api as sm
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def longley():
    return sm.datasets.longley.load_pandas().data


@pytest.fixture
def grunfeld():
    return sm.datasets.grunfeld.load_pandas().data
