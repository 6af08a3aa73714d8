"""What the repository holds of a reference case, against the copy in ../shared."""

import numpy as np
import pandas as pd
import patsy
from numpy.testing import assert_allclose, assert_array_equal

from tests.packaged_data import LOADERS
from tests.support import reference, reference_file, reference_risks, shared_reference


def assert_same_numbers(ours, theirs, where):
    if isinstance(ours, dict):
        for key, value in ours.items():
            assert_same_numbers(value, theirs[key], f"{where}.{key}")
    elif isinstance(ours, list):
        # R's WALS fails with the Weibull prior on some cases, which then lack that last block.
        assert len(ours) == len(theirs) or (where.endswith("wals") and len(ours) > len(theirs))
        for index, pair in enumerate(zip(ours, theirs)):
            assert_same_numbers(*pair, f"{where}[{index}]")
    elif not isinstance(ours, str):
        # The programs themselves are good to 1e-8, and leave rounding error in place of a zero.
        assert_allclose(ours, theirs, rtol=1e-8, atol=1e-13 * (abs(ours) < 1e-13), err_msg=where)


def test_packaged_data_and_pinned_values_are_those_of_the_original_programs():
    for name in LOADERS:
        cases = shared_reference(name), reference(name)
        theirs, ours = (np.hstack(patsy.dmatrices(v["formula"], data)) for data, v in cases)
        assert_array_equal(ours, theirs, err_msg=name)
        assert_same_numbers(cases[1][1], cases[0][1], name)
    tabulated = pd.read_csv(reference_file("risk_values.csv"))
    pd.testing.assert_frame_equal(reference_risks(), tabulated, rtol=0, atol=1e-10)
