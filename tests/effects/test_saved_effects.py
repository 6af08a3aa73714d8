"""Effects open again whole, also those that 0.2.0 pickled."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import sm_biased as smb

MEANS = {"Ash": 3.0, "Birch": 2.5, "Cedar": -1.0, "Elm": -2.0, "Fir": 0.5, "Oak": np.nan}
ERRORS = np.array([2.0, 0.5, 0.5, 1.0, 1.0, 1.0])


@pytest.mark.parametrize(
    "options",
    [
        {"std_errs": ERRORS, "nobs": [1, 9, 8, 4, 3, 2]},
        {"std_errs": ERRORS, "prior": "flexible"},
        {"cov": np.diag(ERRORS**2) + 0.5},
    ],
)
def test_a_saved_file_gives_the_same_answers(options, tmp_path):
    found = smb.shrink_effects(MEANS, **options)
    found.table["region"] = list("nnssew")
    found.save(tmp_path / "effects.smb")
    loaded = smb.load(tmp_path / "effects.smb")
    assert_frame_equal(loaded.table, found.table)
    assert_series_equal(loaded.params, found.params)
    assert str(loaded.summary()) == str(found.summary())
    assert_series_equal(loaded.top_probability(0.4), found.top_probability(0.4))
    assert_series_equal(loaded.discoveries(), found.discoveries())


def test_a_pickle_of_0_2_0_opens_and_has_the_new_methods():
    old = pd.read_pickle(Path(__file__).with_name("effects-0.2.0.pickle"))
    today = smb.shrink_effects(MEANS, ERRORS)
    for opened in old, pickle.loads(pickle.dumps(old)):
        assert_frame_equal(
            opened.table, today.table.iloc[:, :6], check_index_type=False, check_column_type=False
        )
        assert opened.variance == pytest.approx(today.variance)
        assert opened.cdf(1.0) == pytest.approx(today.cdf(1.0))
        assert opened.discoveries().tolist() == today.discoveries().tolist()
        assert str(opened.summary()) == str(today.summary())
