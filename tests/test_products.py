"""Products that skip a triangle equal the plain ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sm_biased.utility.products import symmetric_product, times_triangular


@pytest.mark.parametrize("width", [0, 1, 191, 192, 401])
@pytest.mark.parametrize("shape", [np.triu, np.tril, np.asarray, np.zeros_like])
def test_products_by_panels(width, shape):
    rng = np.random.default_rng(width)
    rows, matrix = rng.standard_normal((9, width + 2)), rng.standard_normal((width + 2, width))
    assert_allclose(times_triangular(rows, shape(matrix)), rows @ shape(matrix), atol=1e-11)
    weighted = matrix * rng.random((width + 2, 1))
    assert_allclose(symmetric_product(weighted, matrix), weighted.T @ matrix, atol=1e-11)
